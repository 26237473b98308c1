from decimal import Decimal

import pytest

from graph_core.dialects.faros_v1 import revisions
from graph_core.errors import GraphferryError
from tests.support.programs import read, state, write
from tests.support.v1.sample import ACME, ANN, API, GHOST, TIME, commit, counted, fill, users

PHANTOM = {"vcs_User": GHOST | {"isPhantom": True, "origin": None}}


def user(origin, **values):
    return {"vcs_User": ANN | {"origin": origin} | values}


def test_each_origin_has_one_revision(server, v1):
    rows = [{"vcs_User": row | {"origin": "ab"[n % 2]}} for n, row in enumerate(users(4))]
    commit(v1, *rows, {"vcs_User": ANN}, origin="ours", endpoint={"expiration": "1 minute"})
    assert v1.committed == ["a", "b", "ours"]
    assert v1.revisions[0].lock == {"name": "a", "expiration": "1 minute"}
    assert v1.rows("vcs_User", "uid", "origin")[:3] == [("ann", "ours"), ("u00", "a"), ("u01", "b")]
    assert not server.sent("POST /graphs/.*/models")


def test_the_last_write_wins_whatever_the_order_of_revisions(v1):
    first = {"vcs_User": GHOST | {"origin": "a"}}
    commit(v1, first, user("b", name="B", email="e"), user("a", name="A"))
    assert v1.rows("vcs_User", "name", "email", "origin")[0] == ("A", "e", "a")


def test_an_absent_field_is_kept_and_a_null_clears(v1):
    fill(v1)
    commit(v1, {"vcs_Organization": ACME | {"name": None, "htmlUrl": ""}}, origin="ours")
    assert v1.rows("vcs_Organization", "name", "htmlUrl", "type", "createdAt", "origin") == [
        (None, "", {"category": "Group", "detail": None}, TIME, "ours")
    ]


def test_an_update_keeps_the_origin_or_makes_the_row(v1):
    v1.put("vcs_User", ANN | {"email": "e"})
    patch = {"mask": ["name"], "patch": {"name": "N", "email": "not masked"}}
    commit(v1, *({"vcs_User__Update": patch | {"where": key}} for key in (ANN, GHOST)), origin="us")
    assert v1.rows("vcs_User", "uid", "name", "email", "origin") == [
        ("ann", "N", "e", "feed"),
        ("ghost", "N", None, "us"),
    ]


def test_a_reference_leaves_its_target_alone(v1):
    before = fill(v1).dump()
    commit(v1, {"vcs_PullRequest": {"number": 3, "repository": API, "author": ANN}})
    assert len(v1.nodes) == len(before) + 1
    assert before.items() <= v1.dump().items()


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"mergedAt": "2024-01-01T00:00:00.000001Z"}, "Field mergedAt: the time has microseconds"),
        ({"mergedAt": "infinity"}, "years 1 to 9999"),
        ({"points": Decimal("0.123456789")}, "32-bit float"),
        ({"points": Decimal("1e39")}, "32-bit float"),
        ({"points": "NaN"}, "cannot hold the number"),
        ({"depth": Decimal("0.1234567890123456789")}, "64-bit float"),
        ({"priority": "Urgent"}, "one of Low, High"),
        ({"statusChangelog": {"a": 1}}, "expected a list"),
        ({"statusChangelog": [{"status": {"why": 1}}]}, "statusChangelog.status.why: .*no such"),
        ({"statusChangelog": [{"changedAt": Decimal("1.5")}]}, "changedAt: .*microseconds"),
        ({"origin": "o" * 65}, f"limit of 64 .* would make it {'o' * 47}-[0-9a-f]{{16}}\\."),
    ],
)
@pytest.mark.parametrize("dry_run", [False, True])
def test_what_v1_cannot_hold_is_refused_and_nothing_is_committed(v1, row, message, dry_run):
    model, key = {
        "mergedAt": ("vcs_PullRequest", {"number": 1, "repository": API}),
        "depth": ("lab_field_Reading", {"lat": 0, "serial": 1, "takenAt": 0}),
    }.get(next(iter(row)), ("tms_Task", {"uid": "T"}))
    with pytest.raises(GraphferryError, match=message):
        commit(v1, {"vcs_User": ANN}, {model: key | row}, dry_run=dry_run)
    assert v1.revisions == []


def test_a_phantom_arrives_through_the_row_that_refers_to_it(v1):
    commit(v1, PHANTOM, {"vcs_PullRequest": {"number": 1, "repository": API, "author": GHOST}})
    assert v1.rows("vcs_User", "uid", "origin") == [("ghost", None)]


def test_a_phantom_never_overwrites_a_row(v1):
    v1.put("vcs_User", GHOST | {"name": "Real"})
    commit(v1, PHANTOM)
    assert v1.rows("vcs_User", "name", "origin") == [("Real", "feed")]


def test_a_phantom_that_v1_cannot_make_is_refused_and_both_ways_out_work(v1):
    records = PHANTOM, {"vcs_User": ANN}
    with pytest.raises(GraphferryError, match=r"ghost.* no copied row refers to") as caught:
        commit(v1, *records)
    assert v1.revisions == []
    skipped = commit(v1, *records, invalid_record_strategy="SKIP")
    assert (skipped.code, counted(skipped, "written"), counted(skipped, "rejected")) == (3, 1, 1)
    advice = str(caught.value).split("`")[1]
    assert commit(v1, *records, jsonata_expression=advice, jsonata_mode="OVERRIDE").code == 0
    assert v1.rows("vcs_User", "uid") == [("ann",)]


def test_a_phantom_with_values_is_refused(v1):
    with pytest.raises(GraphferryError, match="phantom with a value in name"):
        commit(v1, {"vcs_User": PHANTOM["vcs_User"] | {"name": "G"}})


def test_only_the_last_state_is_confirmed(v1):
    output = commit(v1, user("a"), state({"n": 1}), user("b"))
    assert output.states == [{"data": {"n": 9}}]


@pytest.mark.parametrize("fail_on_source_error", [True, False])
@pytest.mark.parametrize(
    "end", [[], [state({}, sourceStatus={"status": "ERRORED"})]], ids=["silence", "error"]
)
def test_nothing_is_committed_unless_the_source_succeeds(v1, end, fail_on_source_error):
    with pytest.raises(GraphferryError, match=r"source (did not report success|reported an error)"):
        write(v1, user("a"), state({"n": 1}), *end, fail_on_source_error=fail_on_source_error)
    assert v1.revisions == []


def test_nothing_is_committed_from_a_read_that_was_cut_short(server, v1):
    messages = read(fill(server.graph())).messages
    with pytest.raises(GraphferryError, match="ended before the source had finished"):
        write(v1, *messages[:-2])
    assert v1.revisions == []


def test_a_second_writer_is_told_to_wait(server, v1, waits):
    server.on("PATCH", 400)
    with pytest.raises(GraphferryError, match="Could not commit the origin a"):
        commit(v1, user("a"))
    v1.lock_lapses = False
    with pytest.raises(GraphferryError, match="Another writer has a revision open"):
        commit(v1, user("b"))
    assert v1.nodes == {}


def test_large_runs_take_several_uploads(server, v1, monkeypatch):
    monkeypatch.setattr(revisions, "UPLOAD_ENTRIES", 4)
    commit(v1, *({"vcs_User": row} for row in users(11)))
    assert (len(v1.nodes), len(v1.revisions), len(server.sent("POST .*/entries"))) == (11, 1, 3)


@pytest.mark.parametrize("fault", [502, 413, lambda work: work() and None])
def test_a_failed_upload_is_not_repeated_but_its_revision_is(server, v1, waits, fault):
    server.on("POST .*/entries", fault)
    commit(v1, user("a"))
    assert [revision.status for revision in v1.revisions] == ["lapsed", "active"]
    assert len(server.sent("revisions/0/entries")) == 1
    assert v1.rows("vcs_User", "uid") == [("ann",)]


@pytest.mark.parametrize(
    "fault", [503, lambda work: work() and (504, {}), lambda work: work() and None]
)
def test_a_commit_is_confirmed_through_faults(server, v1, waits, polls, fault):
    server.on("PATCH", fault)
    assert commit(v1, user("a")).states
    assert v1.committed == ["a"]


def test_an_unconfirmed_commit_is_a_failure_and_a_second_run_mends_it(server, v1, waits, polls):
    records = user("a"), {"vcs_User": GHOST | {"origin": "b"}}
    server.on("PATCH", 504, after=1)
    with pytest.raises(GraphferryError, match=r"origin b.*unconfirmed 90 s.*1 of 2 origins"):
        commit(v1, *records)
    assert sum(polls) == 90
    commit(v1, *records)
    assert v1.rows("vcs_User", "uid", "origin") == [("ann", "a"), ("ghost", "b")]


def test_a_field_that_the_revision_lacks_is_not_passed_over(server, v1):
    def without_email(work):
        status, body = work()
        schema = [
            branch | {"fields": [f for f in branch["fields"] if f["name"] != "email"]}
            for branch in body["entrySchema"]
        ]
        return status, body | {"entrySchema": schema}

    server.on("POST .*/revisions{", without_email)
    with pytest.raises(GraphferryError, match="schema for vcs_User has changed"):
        commit(v1, user("a", email="e"))
    assert v1.committed == []
