"""Hasura with a JWT or a role, in place of the admin secret."""

from types import SimpleNamespace

import pytest

import graphferry
from graph_core.errors import ConfigError, GraphferryError
from tests.support.hasura.copying import command, copy, mirror
from tests.support.hasura.roles import Permission, token
from tests.support.hasura.server import SECRET
from tests.support.programs import read, write

TABLES = """
create table team (id int primary key, name text not null, budget numeric(6, 1));
create table person (
  id int primary key, team_id int references team, boss int references person,
  kind text not null default 'staff', salary int, notes jsonb);
create table audit (id int primary key)"""
ROWS = """
insert into team select n, 'team ' || n, n * 1.5 from generate_series(1, 7) n;
insert into person select n, n % 7 + 1, nullif(n + 1, 41),
  case when n % 4 = 0 then 'secret' else 'staff' end, n * 1000, '{"a": [1]}'
  from generate_series(1, 40) n;
insert into audit values (1)"""
_WRITES = Permission(inserts=True, updates=True, limit=5)
ROLES = {
    "reader": {
        "team": Permission(limit=3),
        "person": Permission(where={"kind": "staff"}, hidden=("salary", "boss"), limit=4),
    },
    "keyless": {"team": Permission(hidden=("id",))},
    "writer": {"team": _WRITES, "person": _WRITES, "audit": Permission()},
    "adder": {"team": Permission(inserts=True)},
    "stamper": {"team": Permission(inserts=True, presets={"name": "preset"})},
}


def as_role(server, headers):
    return SimpleNamespace(endpoint={"hasura_url": server.url, "headers": headers})


def with_jwt(server, *roles):
    return as_role(server, {"Authorization": token(*roles)})


@pytest.fixture
def ends(pair):
    return pair(TABLES, ROWS, roles=ROLES)


@pytest.mark.parametrize(
    "headers",
    [
        {"Authorization": token("reader")},
        {"Authorization": token("keyless", "reader"), "X-Hasura-Role": "reader"},
        {"X-Hasura-Admin-Secret": SECRET, "x-hasura-role": "reader"},
    ],
    ids=["jwt", "jwt and role", "secret and role"],
)
def test_all_that_a_role_shows_is_copied_in_spite_of_its_row_limit(ends, headers, caplog):
    source, target = ends
    copy(as_role(source, headers), target)
    staff = [row for row in source.rows("person") if row["kind"] == "staff"]
    assert target.rows("person") == [row | {"salary": None, "boss": None} for row in staff]
    assert target.rows("team") == source.rows("team")
    assert target.rows("audit") == []
    assert "Only the admin secret can ensure that everything is read" in caplog.text


def test_a_jwt_of_the_role_admin_is_as_good_as_the_secret(ends, caplog):
    source, target = ends
    mirror(with_jwt(source, "admin"), with_jwt(target, "admin"))
    assert target.dump() == source.dump()
    assert "admin secret" not in caplog.text


@pytest.mark.parametrize(
    ("headers", "message"),
    [
        ({"Authorization": token("reader", exp=1)}, "Could not verify JWT"),
        ({"Authorization": token("reader"), "X-Hasura-Role": "writer"}, "not in allowed roles"),
        ({"Authorization": token("keyless")}, "only if it may select all its columns"),
        # Hasura would answer as the role of those who have not logged in.
        ({"X-Trace": "abcd"}, "needs its admin secret"),
    ],
)
def test_what_stops_a_role_is_named(hasura, headers, message):
    source = hasura(f"{TABLES}; {ROWS}", roles=ROLES, unauthorized_role="reader")
    with pytest.raises(ConfigError, match=message):
        read(as_role(source, headers))


def test_a_value_that_only_sql_reads_exactly_is_refused(ends):
    source, _ = ends
    source.database.execute("update person set notes = 'null' where id = 1")
    with pytest.raises(ConfigError, match=r"person\.notes.* takes the admin secret"):
        read(with_jwt(source, "reader"))


def test_a_mirror_deletes_what_a_role_hides_only_if_the_role_is_trusted(pair):
    source, target = pair(TABLES, ROWS, f"{ROWS}; update person set boss = null", roles=ROLES)
    before = target.dump()
    with pytest.raises(GraphferryError, match="removed no stale rows"):
        mirror(with_jwt(source, "reader"), target)
    # HASURA_ADMIN_SECRET is set, for the destination.
    flags = ("--mirror", "--src.headers.Authorization", token("reader"))
    assert "--src.trust_role true" in command("copy", source, target, *flags, expect=1)
    assert target.dump() == before
    command("copy", source, target, *flags, "--src.trust_role", "true", "--verify")
    assert target.rows("person", "kind") == [("staff",)] * 30
    assert not any("x-hasura-admin-secret" in headers for _, headers, _ in source.requests)


def test_nor_does_a_mirror_of_a_backup_that_a_role_made(pair):
    source, target = pair(TABLES, ROWS, ROWS, roles=ROLES)
    command("copy", source, "part.db", "--src.headers.Authorization", token("reader"))
    assert "Hasura hid from the role" in command("copy", "part.db", target, "--mirror", expect=1)
    assert target.dump() == source.dump()


def test_check_and_diff_say_that_a_role_sees_a_part(ends, caplog):
    source, target = ends
    config = {"headers": {"Authorization": token("reader")}}
    found = graphferry.check(source.address, src_config=config)
    assert found.models == ("team", "person")
    assert "admin secret" in found.restriction
    assert graphferry.check(source.address, api_key=SECRET).restriction is None
    report = graphferry.diff(source.address, target.address, src_config=config, dst_config=config)
    assert report.missing == 37
    assert found.restriction in caplog.text


def test_a_role_writes_children_that_come_before_their_parents_and_then_only_changes(ends):
    source, target = ends
    writer = with_jwt(target, "writer")
    records = [{name: row} for name in ("person", "team") for row in source.rows(name)]
    small = {"community_graphql_batch_size": 10}
    write(writer, *records, fire_triggers=True, endpoint=small)
    assert target.dump() == {name: source.dump()[name] for name in ("person", "team")}

    source.database.execute("update team set budget = null where id = 2")
    target.requests.clear()
    copy(source, writer, reading={"exclude_models": ["audit"]}, fire_triggers=True)
    assert target.rows("team") == source.rows("team")
    sent = [
        r["variables"]["rows"] for *_, r in target.requests if "mutation w" in r.get("query", "")
    ]
    assert sent == [[{"id": 2, "name": "team 2", "budget": None}]]

    write(writer, {"team": {"id": 1, "budget": 7}}, fire_triggers=True)
    assert target.rows("team", "name", "budget")[0] == ("team 1", 7)


TEAM = {"team": {"id": 9, "name": "new"}}


@pytest.mark.parametrize(
    ("role", "record", "message"),
    [
        ("reader", TEAM, "no insert mutation for team"),
        ("stamper", TEAM, r"may not insert team\.name"),
        ("adder", {"team": {"id": 1, "name": "other"}}, r"may not update team\.name"),
        ("writer", {"person": {"id": 99, "team_id": 99}}, "Copy the row that it refers to"),
        ("writer", {"person": {"id": 99, "notes": {"$graphferry": "null"}}}, "admin secret"),
        ("writer", {"team__Deletion": {"where": {"id": 1}}}, "Deleting needs the admin secret"),
    ],
)
def test_what_a_role_cannot_write_is_named_and_changes_nothing(ends, role, record, message):
    server, _ = ends
    before = server.dump()
    with pytest.raises(GraphferryError, match=message):
        write(with_jwt(server, role), record, fire_triggers=True)
    assert server.dump() == before


def test_a_value_that_the_destination_rounds_fails_the_run(ends):
    rounded = {"team": {"id": 9, "name": "new", "budget": "1.25"}}
    with pytest.raises(GraphferryError, match="another value in budget"):
        write(with_jwt(ends[1], "adder"), rounded, fire_triggers=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exclude_models": "audit"}, "triggers and webhooks fire"),
        ({"fire_triggers": True}, "no insert mutation for audit"),
        ({"fire_triggers": True, "mirror": True}, "Deleting needs the admin secret"),
    ],
)
def test_the_guarantees_that_a_role_lacks_stop_a_copy_before_it_writes(ends, options, message):
    source, target = ends
    config = {"headers": {"Authorization": token("writer")}}
    with pytest.raises(ConfigError, match=message):
        graphferry.copy(
            source.address, target.address, src_api_key=SECRET, dst_config=config, **options
        )
    assert target.dump() == {}
