"""What the runner makes of other people's connectors when they fail, aloud or not."""

import json
import re
import shlex
from pathlib import Path

import pytest

from tests.support.faults import add_old_users, user_record
from tests.support.programs import as_lines, dst_flags, graphferry, record, state

STATE = Path("state.json")
STREAM = {"name": "faros_graph", "json_schema": {}, "supported_sync_modes": ["incremental"]}
SUCCESS = state({"at": 9}, sourceStatus={"status": "SUCCESS"})
FAILED = {"status": "RUNNING", "message": {"summary": "vcs_User failed", "type": "ERROR"}}
GOOD_START = [record(user_record("a")), state({"at": 1})]


def connector(flag, work):
    """A shell script that answers `spec` and `discover`, and otherwise does `work`."""
    spec = {"type": "SPEC", "spec": {"connectionSpecification": {}}}
    streams = {"type": "CATALOG", "catalog": {"streams": [STREAM]}}
    answer = shlex.quote(as_lines([spec, streams]).decode())
    script = f"case $1 in spec|discover) printf %s {answer};; *) {work};; esac"
    Path(f"{flag}.sh").write_text(script)
    return [f"--{flag}", f"exec:sh {flag}.sh"]


def source(messages, then="true"):
    Path("messages").write_bytes(as_lines(messages))
    return connector("src", f"cat messages; {then}")


def saved():
    return json.loads(STATE.read_text())["state"] if STATE.exists() else None


def test_a_source_that_reports_an_error_and_exits_0_fails_and_keeps_no_later_state(dst):
    messages = [*GOOD_START, state({"at": 2}, sourceStatus=FAILED), SUCCESS]

    failed = graphferry(*source(messages), *dst_flags(dst), "--state", STATE, expect=1)

    assert "vcs_User failed" in failed.stderr
    assert saved() in (None, {"at": 1})
    assert dst.column("vcs_User", "uid") == ["a"]


@pytest.mark.parametrize(
    ("then", "cause"), [("exit 7", "exited with code 7"), ("echo oops", "Line 4 .*not an Airbyte")]
)
def test_a_source_that_breaks_after_claiming_success_deletes_nothing(dst, then, cause):
    old = add_old_users(dst, 3)
    flags = ("--dst.origin", "feed", "--full-refresh", "--state", STATE)

    failed = graphferry(*source([*GOOD_START, SUCCESS], then), *dst_flags(dst), *flags, expect=1)

    assert re.search(cause, failed.stderr)
    assert dst.column("vcs_User", "uid") == ["a", *old]
    assert saved() == {"at": 9}


@pytest.mark.parametrize(
    ("work", "cause"),
    [
        ("exit 4", "destination exited with code 4"),
        ("exit 0", "before it had read its input"),
        ("""echo '{"type":"LOG","log":{"level":"ERROR","message":"lost"}}'; head -2""", "lost"),
    ],
)
def test_a_destination_that_confirms_nothing_true_leaves_the_state_file_as_it_was(work, cause):
    STATE.write_text('{ "at": 0 }')
    ends = (*source(GOOD_START, "exec sleep 60"), *connector("dst", work))

    assert cause in graphferry(*ends, "--state", STATE, expect=1).stderr
    assert STATE.read_text() == '{ "at": 0 }'


def test_a_foreign_source_gets_its_state_back_until_the_origin_changes():
    ends = (*source(GOOD_START, 'cat "${7:-/dev/null}" >given'), *connector("dst", "cat"))

    def state_given(prefix):
        graphferry(*ends, "--state", STATE, "--dst-stream-prefix", prefix)
        return Path("given").read_text()

    assert [state_given(prefix) for prefix in ("a__", "a__", "b__")] == ["", '{"at":1}', ""]


def test_a_foreign_destination_never_sees_a_failed_source_as_the_end_of_its_input():
    ends = (*source(GOOD_START, "exit 1"), *connector("dst", "cat >got; touch committed"))

    assert "source exited with code 1" in graphferry(*ends, expect=1).stderr
    assert not Path("committed").exists()
