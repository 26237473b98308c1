from decimal import Decimal

import pytest

from graph_core.errors import RowError
from graph_core.model.schema import Field, Model
from tests.support.faults import WRITE, user, user_record
from tests.support.hasura.copying import counted
from tests.support.programs import write
from tests.support.schema import schema_of

SUCCESS = {"type": "STATE", "state": {"data": {}}, "sourceStatus": {"status": "SUCCESS"}}
READING = {"takenAt": "2024-01-01T00:00:00+00:00", "probe": {"a": 1}, "serial": 7, "lat": 1}


def mirrored(dst, *records):
    """Inserted, updated, deleted, unchanged."""
    said = write(dst, *records, SUCCESS, overwrite=True, mirror=True)
    return tuple(counted(said, what) for what in ("inserted", "updated", "deleted", "unchanged"))


@pytest.mark.parametrize(
    ("given", "is_same"),
    [
        ({"takenAt": "2024-01-01T01:00:00+01:00", "serial": "7", "lat": Decimal("1.0")}, True),
        ({"raw": {"b": 1, "a": 1}}, True),
        ({"raw": {"a": True, "b": 1}}, False),
        ({"raw": None}, False),
        ({"amount": Decimal("1.5")}, False),
        ({"origin": "other"}, False),
    ],
)
def test_a_row_is_written_only_if_that_would_change_it(dst, proxy_to, given, is_same):
    stored = READING | {"amount": Decimal("1.50"), "raw": {"a": 1, "b": 1}, "origin": "feed"}
    dst.insert("lab_Reading", stored)
    proxy = proxy_to(dst)

    counts = mirrored(proxy.graph, {"lab_Reading": stored | given})

    assert counts == ((0, 0, 0, 1) if is_same else (0, 1, 0, 0))
    assert bool(proxy.sent(WRITE)) != is_same


def test_the_last_of_several_rows_for_a_key_wins_though_it_is_the_stored_one(dst):
    dst.insert("vcs_User", user("ann", name="old"))
    [stored] = dst.rows("vcs_User")
    mirrored(dst, {"vcs_User": [stored, stored | {"name": "new"}, stored]})
    assert dst.rows("vcs_User") == [stored]


def test_a_row_is_written_again_after_its_deletion(dst):
    dst.insert("vcs_User", user("ann"), user("bob"))
    ann, bob = dst.rows("vcs_User")
    deletion = {"vcs_User__Deletion": {"where": user("ann")}}
    mirrored(dst, {"vcs_User": bob}, deletion, {"vcs_User": ann})
    assert dst.rows("vcs_User") == [ann, bob]


def test_an_unknown_field_is_refused_though_the_rest_is_stored(dst):
    dst.insert("vcs_User", user("ann"))
    [stored] = dst.rows("vcs_User")
    with pytest.raises(RowError, match="nickname"):
        mirrored(dst, {"vcs_User": stored | {"nickname": "A"}})


def test_what_an_unchanged_row_refers_to_is_not_stale(dst, caplog):
    dst.insert("org_Team", {"uid": "t", "lead": {"uid": "e"}})
    [team] = dst.rows("org_Team")
    new = {"org_Employee": {"uid": "new"}}
    assert mirrored(dst, {"org_Team": team}, new, user_record("ann")) == (2, 0, 0, 1)
    assert dst.column("org_Employee", "uid") == ["e", "new"]
    assert "stale" not in caplog.text


def test_a_row_whose_key_is_respelt_is_not_then_deleted_as_stale(new_graph):
    fields = {"email": Field("email", "citext", folding="case")}
    dst = new_graph(schema_of(Model("member", ("email",), fields, is_plain=True)))
    write(dst, {"member": {"email": "Bob@x.example"}}, {"member": {"email": "gone@x.example"}})
    mirrored(dst, {"member": {"email": "bob@x.example"}})
    assert dst.graphql("{ member { email } }") == {"member": [{"email": "bob@x.example"}]}
