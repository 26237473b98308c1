import pytest

from graph_core.errors import GraphferryError
from tests.support.programs import read, write
from tests.support.v1.sample import ACME, ANN, API, GHOST, commit, copy, counted, fill, users

PULL = {"number": 1, "repository": API}


def deletion(model, **where):
    return {f"{model}__Deletion": {"where": where}}


def test_by_key_and_by_node_id(v1):
    v1.put("vcs_User", *users(3))
    by_id = deletion("vcs_User", id=v1.avro.node_id("vcs_User", users(2)[1]))
    output = commit(v1, deletion("vcs_User", **users(1)[0]), by_id, by_id)
    assert v1.rows("vcs_User", "uid") == [("u02",)]
    assert counted(output, "deleted") == 2


def test_by_a_key_with_a_reference_in_any_form(v1):
    repository = fill(v1).avro.node_id("vcs_Repository", API)
    v1.put("vcs_PullRequest", {"number": 3, "repository": None}, PULL | {"number": 4})
    commit(
        v1,
        deletion("vcs_PullRequest", **PULL),
        deletion("vcs_PullRequest", number=2, repository={"id": repository}),
        deletion("vcs_PullRequest", number=3, repository=None),
    )
    assert v1.rows("vcs_PullRequest", "number") == [(4,)]


@pytest.mark.parametrize(
    "where", [ANN | {"name": "Other"}, ANN | {"name": None}, ANN | {"origin": "x"}, {"id": "9f2c"}]
)
def test_no_condition_is_dropped(v1, where):
    v1.put("vcs_User", ANN | {"name": "Ann"})
    commit(v1, deletion("vcs_User", **where))
    assert (len(v1.nodes), v1.revisions) == (1, [])


def test_part_of_a_key_is_refused(v1):
    with pytest.raises(GraphferryError, match="whole key, which for vcs_User is source, uid"):
        commit(v1, deletion("vcs_User", uid="ann"))


def test_by_origin_within_the_limit(v1):
    v1.put("vcs_User", *users(3), origin="old")
    records = [
        {"vcs_User": users(1)[0] | {"origin": "new"}},
        {"vcs_User": ANN | {"origin": "old"}},
        deletion("vcs_User", origin="old"),
    ]
    with pytest.raises(GraphferryError, match="more than 2 rows"):
        commit(v1, *records, max_delete=2)
    commit(v1, *records, max_delete=3)
    assert v1.rows("vcs_User", "uid", "origin") == [("u00", "new")]


def test_a_row_that_is_referred_to_stays(v1):
    with pytest.raises(GraphferryError, match="Rows of vcs_PullRequest refer to it"):
        commit(fill(v1), deletion("vcs_User", **ANN))


def test_so_does_one_inside_the_key_of_a_phantom(v1):
    v1.put("vcs_Organization", ACME)
    v1.put("vcs_PullRequest", PULL)
    with pytest.raises(GraphferryError, match="refer to it"):
        commit(v1, deletion("vcs_Organization", **ACME))


@pytest.mark.parametrize(
    "first", [deletion("vcs_PullRequest", **PULL), {"vcs_PullRequest": PULL | {"author": None}}]
)
def test_it_goes_once_the_run_has_removed_the_reference(v1, first):
    commit(fill(v1), first, deletion("vcs_User", **ANN))
    assert v1.rows("vcs_User", "uid") == [("ghost",)]


def test_a_later_reference_to_a_deleted_row_stops_the_commit(v1):
    v1.put("vcs_User", ANN)
    with pytest.raises(GraphferryError, match="nothing was committed"):
        commit(v1, deletion("vcs_User", **ANN), {"vcs_PullRequest": PULL | {"author": ANN}})
    assert v1.revisions == []


def test_writes_and_deletions_keep_their_order(v1):
    v1.put("vcs_User", ANN | {"email": "old"})
    commit(
        v1,
        deletion("vcs_User", **ANN),
        {"vcs_User": ANN | {"name": "New"}},
        {"vcs_User": GHOST},
        deletion("vcs_User", **GHOST),
    )
    assert v1.rows("vcs_User", "uid", "name", "email") == [("ann", "New", None)]


def test_a_deletion_that_the_server_ignores_is_a_failure(server, v1):
    v1.put("vcs_User", ANN)
    server.on("POST .*/entries", 200)
    with pytest.raises(GraphferryError, match="kept rows of vcs_User"):
        commit(v1, deletion("vcs_User", **ANN))


@pytest.fixture
def stale(server, v1):
    """A source with one user, for a destination with stale rows, one of them referred to."""
    v1.put("vcs_User", ANN, *users(2), origin="ours")
    v1.put("vcs_User", GHOST, origin="theirs")
    v1.put("vcs_PullRequest", PULL | {"author": ANN}, origin="theirs")
    v1.put("tms_Task", *({"uid": a, "parent": {"uid": b}} for a, b in ("AB", "BA")), origin="ours")
    source = server.graph()
    source.put("vcs_User", users(1)[0], origin="ours")
    return source


def test_an_overwrite_removes_only_stale_rows_of_its_origin(stale, v1):
    copy(stale, v1, overwrite=True, origin="ours")
    assert v1.rows("vcs_User", "uid") == [("ann",), ("ghost",), ("u00",)]
    assert (v1.of("tms_Task"), v1.committed) == ([], ["ours"])


def test_an_overwrite_removes_nothing_after_a_failed_read(stale, v1):
    with pytest.raises(GraphferryError, match="incomplete"):
        write(v1, *read(stale, overwrite=True).messages[:-2], overwrite=True, origin="ours")
    assert v1.revisions == []


def test_a_mirror_removes_stale_rows_of_every_origin_in_one_commit(stale, v1):
    v1.put("vcs_Repository", API)
    copy(stale, v1, overwrite=True, mirror=True)
    assert v1.rows("vcs_User", "uid") == [("u00",)]
    assert [node.model for node in v1.nodes.values() if node.origin] == ["vcs_User"]
    assert v1.committed == ["ours"]
