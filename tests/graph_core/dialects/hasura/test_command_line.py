from datetime import UTC, datetime
from decimal import Decimal

from tests.support.hasura.copying import command
from tests.support.hasura.samples import COMMUNITY, chinook, random_rows
from tests.support.hasura.server import SECRET
from tests.support.hasura.tables import table
from tests.support.programs import dst_flags, graphferry, src_flags, write

ENV = {"HASURA_ADMIN_SECRET": SECRET}
EXTRAS = [
    table(
        "event",
        "id",
        id="uuid",
        origin="text",
        refreshedAt="timestamptz",
        isPhantom="bool",
        cause="uuid > event.id",
        tags="text[]",
        amount="numeric",
        detail="jsonb",
        kind="text = detail ->> 'kind'",
    ),
    table("log", "", line="text"),
]
EVENTS = [
    {
        "id": f"00000000-0000-4000-8000-00000000000{n}",
        "origin": [None, "", "web"][n % 3],
        "refreshedAt": "2001-02-03T04:05:06.000007+00:00",
        "isPhantom": n % 2 == 0,
        "cause": f"00000000-0000-4000-8000-00000000000{(n + 1) % 6}",
        "tags": ["a,b", 'x"y', "NULL"][:n],
        "amount": Decimal("123456789012345678.10"),
        "detail": {"kind": "click"},
    }
    for n in range(6)
]


def test_a_backup_restores_exactly(hasura):
    tables = [*chinook(), *EXTRAS, *COMMUNITY]
    source = hasura(tables).seed(**random_rows(chinook(), 12), event=EVENTS)
    write(source, {"vcs_Repository": {"name": "api", "organization": {"source": "G", "uid": "o"}}})
    target = hasura(tables, version=(2, 1))
    graphferry("copy", source.address, "backup.db", env=ENV)
    done = graphferry("copy", "backup.db", f"{target.address}/v1/graphql", env=ENV)
    assert SECRET not in done.stdout + done.stderr

    for name in "vcs_Repository", "vcs_Organization":
        assert target.rows(name, "id", "origin") == source.rows(name, "id", "origin") != []
    plain = [one.name for one in (*chinook(), *EXTRAS)]
    restored, original = target.dump(), source.dump()
    assert [restored.get(name) for name in plain] == [original.get(name) for name in plain]


def test_an_incremental_copy_notices_a_table_that_was_emptied(hasura):
    tables = [table("item", "id", id="int4", at="timestamptz"), table("tag", "id", id="int4")]
    source = hasura(tables).seed(
        item=[{"id": 1, "at": "2020-01-01T00:00:00+00:00"}], tag=[{"id": 1}]
    )
    target = hasura(tables, secret="another-secret")
    words = (
        "copy",
        source.address,
        target.address,
        "--state",
        "s.json",
        "--src.cursor_field",
        "at",
    )
    graphferry(*words, env=ENV | {"DST_API_KEY": target.secret})
    target.graphql("mutation { delete_item(where: {}) { affected_rows } }")
    source.seed(item=[{"id": 2, "at": datetime.now(UTC).isoformat()}])
    done = graphferry(*words, env=ENV | {"DST_API_KEY": target.secret})
    assert "no longer there" in done.stderr
    assert target.dump() == source.dump()


def test_columns_that_the_destination_lacks_are_listed_before_any_write(hasura):
    source = hasura(EXTRAS).seed(event=EVENTS)
    target = hasura([table("event", "id", id="uuid", cause="uuid", kind="text")])
    done = graphferry("copy", source.address, target.address, env=ENV, expect=1)
    assert "event.isPhantom, event.origin, event.refreshedAt, event.tags" in " ".join(
        done.stderr.split()
    )
    assert target.dump() == {}


def test_the_flags_of_airbyte_local_write_to_community_edition(src, hasura):
    src.insert("vcs_User", {"source": "Git", "uid": "ann"})
    target = hasura(COMMUNITY, version=(2, 1))
    graphferry(*src_flags(src), *dst_flags(target))
    assert target.rows("vcs_User", "id", "origin") == [("Git|ann", "feed")]


def test_state_with_no_cursor_says_that_all_is_copied_and_names_columns_that_could_serve(hasura):
    tables = [
        table("item", "id", id="int4", updated_at="timestamptz"),
        table("tag", "id", id="int4"),
    ]
    source, target = hasura(tables).seed(item=[{"id": 1}], tag=[{"id": 1}]), hasura(tables)
    said = command("copy", source, target, "--state", "s.json")
    assert "Every run copies all of item, tag" in said
    assert "--src.cursor_field" in said
    assert "updated_at" in said
    said = command("copy", source, target, "--state", "t.json", "--src.cursor_field", "updated_at")
    assert "Every run copies all of tag," in said
    assert "Every run" not in command("copy", source, target)
