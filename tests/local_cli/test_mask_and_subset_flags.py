import json
import sys
from pathlib import Path

import pytest

from graphferry import demo_graph
from tests.support.faults import WRITE
from tests.support.programs import ROOT, dst_flags, graphferry, write

SECRET = "a-long-random-mask-key"
KEYED = {"GRAPHFERRY_MASK_KEY": SECRET}
USER = {"source": "Git", "uid": "zebedee", "email": "zebedee@corp.test"}


@pytest.fixture(autouse=True)
def mask_file():
    Path("mask.yaml").write_text("vcs_User:\n  uid: hash\n  email: email\n")


def test_the_example_files_give_a_strictly_masked_slice(new_graph):
    src, dst = new_graph(demo_graph.SCHEMA), new_graph(demo_graph.SCHEMA)
    write(src, *list(demo_graph.records())[:60])
    files = [
        f"--subset={ROOT}/examples/api.subset.yaml",
        f"--mask={ROOT}/examples/people.mask.yaml",
    ]
    graphferry("copy", src.address, dst.address, *files, "--mask-strict", env=KEYED)
    assert dst.column("vcs_Repository", "name") == ["api"]
    assert dst.column("vcs_PullRequest", "title") == ["A pull request"] * 3
    assert "dev" not in str(dst.dump())


def test_a_strict_mask_names_every_unlisted_field_before_the_first_write(src):
    author = {name: USER[name] for name in ("source", "uid")}
    pull = {"number": 1, "repository": None, "title": "t", "author": author}
    write(src, {"org_Team": {"uid": "t"}}, {"vcs_PullRequest": pull})
    flags = ["--mask", "mask.yaml", "--mask-strict", "--models", "vcs_PullRequest"]
    done = graphferry("copy", src.address, "new.db", *flags, env=KEYED, expect=1)
    assert "mask.yaml does not list" in done.stderr
    assert "fields: vcs_PullRequest.title, vcs_User.source." in done.stderr
    assert not Path("new.db").exists()


def test_another_key_makes_an_incremental_copy_read_everything_again(src, dst):
    src.insert("vcs_User", USER)
    copy = ["copy", src.address, dst.address, "--mask", "mask.yaml", "--state", "state.json"]
    graphferry(*copy, "--report", "report.json", env=KEYED)
    assert SECRET not in Path("state.json").read_text() + Path("report.json").read_text()
    done = graphferry(*copy, env={"GRAPHFERRY_MASK_KEY": "another-long-random-key"})
    assert "read again" in done.stderr
    assert len(dst.rows("vcs_User")) == 2


def test_a_diff_with_an_unmasked_copy_shows_no_original(src, dst):
    for graph in (src, dst):
        graph.insert("vcs_User", USER)
    flags = ["--mask", "mask.yaml", "--json"]
    done = graphferry("diff", src.address, dst.address, *flags, env=KEYED, expect=1)
    assert [json.loads(done.stdout)[count] for count in ("missing", "extra")] == [1, 1]
    assert "zebedee" not in done.stdout + done.stderr


SOURCE = """
import json, os, sys
open("seen", "a").write(f"{os.environ} {[open(a).read() for a in sys.argv[3::2]]}")
stream = {"name": "faros_graph", "json_schema": {}, "supported_sync_modes": ["full_refresh"]}
print(json.dumps({
    "spec": {"type": "SPEC", "spec": {"connectionSpecification": {}}},
    "discover": {"type": "CATALOG", "catalog": {"streams": [stream]}},
    "read": {"type": "RECORD", "record": {"stream": "faros_graph", "data": {"vcs_User": %r}}},
}[sys.argv[1]]))
"""


def test_the_key_reaches_the_destination_and_not_the_source(dst):
    Path("source.py").write_text(SOURCE % USER)
    source = ["--src", f"exec:{sys.executable} source.py"]
    graphferry(*source, *dst_flags(dst), "--dst.mask", "@mask.yaml", env=KEYED)
    assert dst.column("vcs_User", "email")[0].endswith("@masked.example")
    seen = Path("seen").read_text()
    assert "GRAPHFERRY_RUNNER" in seen
    assert SECRET not in seen


def test_verify_passes_a_row_that_a_change_drew_into_the_subset_but_not_a_lost_one(
    src, dst, proxy_to
):
    def meanwhile(request):
        reply = request.forward()
        src.insert("org_Team", {"uid": "a", "leadId": src.column("org_Employee", "id")[0]})
        dst.delete("org_Team", {"uid": {"_eq": "b"}})
        return reply

    old = {"refreshedAt": "2020-01-01T00:00:00Z"}
    src.insert("org_Team", {"uid": "a"} | old, {"uid": "b"} | old)
    src.insert("org_Employee", {"uid": "veteran"} | old)
    Path("teams.yaml").write_text("org_Team: {}")
    proxy = proxy_to(dst)
    proxy.on(WRITE, meanwhile)
    flags = ["--subset", "teams.yaml", "--verify", "--report", "report.json"]
    graphferry("copy", src.address, proxy.graph.address, *flags, expect=1)
    found = json.loads(Path("report.json").read_text())["verify"]
    assert [found[what] for what in ("missing", "different", "changed")] == [1, 0, 2]
    assert found["models"]["org_Team"]["missing"] == 1
