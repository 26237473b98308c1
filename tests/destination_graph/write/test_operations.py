import pytest

from graph_core.errors import GraphferryError
from tests.support.programs import state, write

KEY = {"uid": "ann"}


def row(title):
    return {"org_Employee": KEY | {"title": title}}


def upsert(title, **more):
    return {"org_Employee__Upsert": {"data": KEY | {"title": title}} | more}


def update(patch, **more):
    return {"org_Employee__Update": {"where": KEY, "mask": list(patch), "patch": patch} | more}


def deletion(**more):
    return {"org_Employee__Deletion": {"where": KEY} | more}


def test_operations_run_after_the_rows_and_in_the_order_of_at(dst):
    for records, titles in [
        ([upsert("deferred", at=1), row("plain")], ["deferred"]),
        ([upsert("later", at=10), upsert("sooner", at=9)], ["later"]),
        ([upsert("first", at=1), upsert("second", at=1)], ["second"]),
        ([upsert("no time"), upsert("timed", at=2**50)], ["no time"]),
        ([update({"title": "patched"}, at=2), upsert("made", at=1)], ["patched"]),
        ([upsert("again", at=2), deletion(at=1), row("plain")], ["again"]),
        ([deletion(at=2), upsert("made", at=1), row("plain")], []),
        ([row("before"), deletion()], []),
        ([row("before"), deletion(at=0, flushRequired=False), row("after")], ["after"]),
        ([upsert("deferred", at=1), {"org_Employee__Flush": {}}, deletion()], ["deferred"]),
    ]:
        write(dst, *records)
        assert dst.column("org_Employee", "title") == titles, records


def test_a_flush_stores_the_rows_before_it(dst):
    with pytest.raises(GraphferryError, match="is refused"):
        write(dst, row("stored"), {"org_Employee__Flush": {}}, row(1))
    assert dst.column("org_Employee", "title") == ["stored"]


def test_waiting_operations_hold_states_back_and_do_not_run_after_a_failure(dst):
    failure = {"type": "TRACE", "trace": {"type": "ERROR", "error": {"message": "cut"}}}
    inputs = [state({"n": 1}), upsert("late", at=1), state({"n": 2}), state({"n": 3})]
    with pytest.raises(GraphferryError, match="incomplete"):
        write(dst, *inputs, failure)
    assert dst.dump() == {}
    assert write(dst, *inputs).states == [{"data": {"n": 1}}, {"data": {"n": 3}}]
    assert dst.column("org_Employee", "title") == ["late"]


def test_an_upsert_converts_times_and_has_its_origin_beside_at(dst):
    data = {"number": 1, "repository": None, "createdAt": "1700000000000"}
    write(dst, {"vcs_PullRequest__Upsert": {"at": 1, "origin": "git", "data": data}})
    assert dst.rows("vcs_PullRequest", "createdAt origin") == [
        {"createdAt": "2023-11-14T22:13:20+00:00", "origin": "git"}
    ]


def test_an_update_sets_the_masked_fields_even_to_null_and_moves_refreshed_at(dst):
    stored = {"title": "x", "level": 1, "manager": {"uid": "zoe"}, "team": {"uid": "t"}}
    dst.insert("org_Employee", KEY | stored | {"refreshedAt": "2020-01-01T00:00:00Z"})
    patch = {"title": None, "manager": None, "level": 2}
    write(dst, update(patch, mask=["title", "manager", "team"], origin="other"))
    assert dst.rows("org_Employee")[0] == (
        KEY | stored | {"title": None, "manager": None, "origin": "feed"}
    )
    assert min(dst.column("org_Employee", "refreshedAt")) > "2021"


def test_an_update_creates_a_missing_row(dst):
    write(dst, update({"level": 3}), origin="mine")
    assert dst.rows("org_Employee", "uid level origin") == [KEY | {"level": 3, "origin": "mine"}]


def test_a_malformed_operation_is_refused(dst):
    for record, reason in [
        (update({"title": "x"}, where={}), "Field uid: it is missing"),
        (update({"title": "x"}, where=KEY | {"level": 1}), "level is not part of it"),
        (update({"title": "x"}, where=KEY | {"isPhantom": True}), "isPhantom is not part of it"),
        (update({"title": "x"}, mask="title"), "list of field names in `mask`"),
        (update({"title": "x"}, mask=["titel"]), "Did you mean title"),
        (update({"titel": "x"}, mask=["title"]), "`patch` has an unknown field, titel"),
        (update({"uid": "bob"}), "cannot change the key"),
        (upsert("x", at="soon"), "`at` must be a number"),
        ({"org_Employee__Upsert": KEY}, "needs an object in `data`"),
    ]:
        with pytest.raises(GraphferryError, match=reason):
            write(dst, record)
    assert dst.dump() == {}
