from pathlib import Path

from tests.support.programs import FAROS_SOURCE, Output, as_lines, dst_flags, record, src_flags
from tests.support.toys import TOY

ADA = {"source": "GitHub", "uid": "ada", "name": "Ada ✓\u2028"}
FLAT = ("--src.result_model", "Flat")


def test_what_src_only_prints_replays_even_as_powershell_saves_it(cli, src, dst):
    src.insert("vcs_User", ADA)
    printed = cli(*src_flags(src), *FLAT, "--src-only", "--state", "state.json").stdout
    assert list(Path().iterdir()) == []
    Path("capture").write_bytes(printed.replace("\n", "\r\n").encode("utf-16"))
    cli("--dst-only", "capture", *dst_flags(dst))
    assert dst.dump() == src.dump()


def test_an_output_file_beside_a_destination_replays_with_one_prefix(cli):
    prefix = ("--dst", TOY, "--dst-stream-prefix", "p__")
    direct = cli("--src", TOY, *prefix, "--src-output-file", "capture").told["input"]
    assert cli("--dst-only", "capture", *prefix).told["input"] == direct
    assert direct[0]["record"]["stream"] == "p__a"
    assert Path("capture").stat().st_mode & 0o077 == 0


def test_a_capture_of_the_old_tools_is_not_prefixed_twice(cli, dst):
    stream = "myfarosgraphqlsrc__faros_graphql__faros_graph"
    Path("capture").write_bytes(as_lines([record({"vcs_User": ADA}, stream)]))
    done = cli("--dst-only", "capture", "--dst", TOY, "--dst-stream-prefix", stream[:-11])
    assert done.told["input"][0]["record"]["stream"] == stream
    cli("--src", FAROS_SOURCE, "--dst-only", "capture", *dst_flags(dst))
    assert dst.column("vcs_User", "origin") == ["myfarosgraphqlsrc"]


def test_an_output_file_alone_runs_no_destination_and_saves_no_state(cli):
    state = {"type": "STATE", "state": {"data": {"at": 1}}}
    done = cli("--src", TOY, "--src.say", [state], "--src-output-file", "capture")
    assert not done.stdout
    assert Output.parse(Path("capture").read_text()).states == [state["state"]]
    assert [path.name for path in Path().iterdir()] == ["capture"]


def test_the_capture_of_a_failed_source_fails_its_replay(cli):
    cli("--src", TOY, "--src.exit", 7, "--src-output-file", "capture", expect=1)
    assert "exited with code 7" in cli("--dst-only", "capture", "--dst", TOY, expect=1).stderr


def test_a_full_disk_fails_the_capture(cli):
    done = cli("--src", TOY, "--dst", TOY, "--src-output-file", "/dev/full", expect=1)
    assert "No space left" in done.stderr
