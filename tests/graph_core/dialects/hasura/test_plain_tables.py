from decimal import Decimal

import pytest

from graph_core.errors import GraphferryError
from tests.support.hasura.copying import copy
from tests.support.hasura.samples import chinook, random_rows
from tests.support.hasura.tables import table
from tests.support.programs import read, write

NOTES = [table("note", "id", id="serial", title="text!", body="text")]
AWKWARD = ["a,b", 'x"y', "c\\d", "", "NULL", "{}", " padded "]


def test_a_database_in_the_shape_of_chinook_copies_exactly(hasura):
    source, target = hasura(chinook()).seed(**random_rows(chinook(), 25)), hasura(chinook())
    assert copy(source, target, page_size=7, batch=10).code == 0
    assert target.dump() == source.dump()
    assert len(target.dump()) == 11


def test_a_second_copy_brings_changes_and_adds_nothing(hasura):
    source = hasura(NOTES).seed(note=[{"id": 1, "title": "a", "body": "old"}])
    target = hasura(NOTES)
    copy(source, target)
    source.graphql("mutation { update_note(where: {}, _set: {body: null}) { affected_rows } }")
    copy(source, target)
    assert target.rows("note") == [{"id": 1, "title": "a", "body": None}]


def test_the_next_insert_gets_a_free_id(hasura):
    target = hasura(NOTES)
    write(target, *({"note": {"id": number, "title": "t"}} for number in (1, 70, 2)))
    write(target, {"note": {"id": 5, "title": "t"}})
    made = target.graphql('mutation { insert_note(objects: {title: "n"}) { returning { id } } }')
    assert made == {"data": {"insert_note": {"returning": [{"id": 71}]}}}


def test_names_that_faros_keeps_for_itself_are_data(hasura):
    columns = {"origin": "text", "isPhantom": "bool", "metadata": "jsonb"}
    names = ("state", "record", "log__Deletion")
    tables = [table(name, "id", id="text", refreshedAt="timestamptz", **columns) for name in names]
    stamp = {"refreshedAt": "2001-02-03T04:05:06+00:00"}
    rows = [
        {"id": "a", "origin": None, "isPhantom": True, "metadata": {"k": 1}} | stamp,
        {"id": "b", "origin": "", "isPhantom": False, "metadata": None} | stamp,
    ]
    source, target = hasura(tables).seed(**dict.fromkeys(names, rows)), hasura(tables)
    copy(source, target, origin="mine", accept_input_records_origin=False)
    assert [target.rows(name) for name in names] == [rows] * 3


@pytest.mark.parametrize("name", ["origin", "metadata", "refreshedAt"])
def test_a_column_that_the_destination_lacks_is_refused_whatever_its_name(hasura, name):
    with pytest.raises(GraphferryError, match=f"Field {name}: the destination's note has no such"):
        write(hasura(NOTES), {"note": {"id": 1, "title": "t", name: "x"}})


def test_pages_follow_a_composite_key_past_a_row_cap(hasura):
    tables = [table("cell", "z a m", z="text", a="int8", m="timestamptz")]
    rows = [
        {"z": z, "a": a, "m": f"2024-01-0{day}T00:00:00+00:00"}
        for z in ("", "x")
        for a in (-1, 2, 10, 2**62 + 1)
        for day in (1, 2, 3)
    ]
    source = hasura(tables, row_cap=5, stringifies_numbers=True).seed(cell=rows[::-1])
    assert [r["cell"] for r in read(source).records] == [row | {"a": str(row["a"])} for row in rows]


@pytest.mark.parametrize("key", ["role who", "role"])
def test_pages_follow_a_key_with_an_enum_in_it(hasura, key):
    tables = [
        table("role", "value", value="text"),
        table("held", key, role="text > role.value", who="int4"),
    ]
    roles = ("admin", "editor", "reader", "writer")
    rows = [{"role": role, "who": who} for role in roles for who in range(len(key.split()))]
    source, target = (hasura(tables).seed(role=[{"value": r} for r in roles]) for _ in range(2))
    for server in source.seed(held=rows), target:
        server.entries["role"]["is_enum"] = True
        server.reload()
    assert len(read(source, page_size=3, models_filter=["held"]).records) == len(rows)
    copy(source, target, page_size=1)
    assert target.dump() == source.dump()


@pytest.mark.parametrize("stringifies_numbers", [False, True])
def test_every_digit_arrives(hasura, stringifies_numbers):
    tables = [table("reading", "id", id="int8", amount="numeric", raw="jsonb")]
    amounts = ("123456789012345678.123456", "1.50", "100")
    rows = [
        {"id": 384622082018771969 + n, "amount": Decimal(amount), "raw": {"a-b": [2**70]}}
        for n, amount in enumerate(amounts)
    ]
    source = hasura(tables, stringifies_numbers=stringifies_numbers).seed(reading=rows)
    copy(source, target := hasura(tables))
    assert target.dump() == source.dump()


@pytest.mark.parametrize(
    ("version", "tags"), [((2, 1), [*AWKWARD, None, "a\nb"]), ((2, 29), AWKWARD), ((2, 29), [])]
)
def test_arrays_are_sent_as_the_destinations_version_takes_them(hasura, version, tags):
    tables = [table("post", "id", id="int4", tags="text[]", scores="int4[]")]
    rows = [{"id": 1, "tags": tags, "scores": [3, -1]}]
    target = hasura(tables, version=version)
    copy(hasura(tables).seed(post=rows), target)
    assert target.rows("post") == rows


def test_a_value_that_the_destination_rounds_stops_the_run(hasura):
    target = hasura([table("price", "id", id="int4", net="numeric(10,2)")])
    write(target, {"price": {"id": 1, "net": Decimal("1.5")}})
    with pytest.raises(GraphferryError, match=r'\{"id":2\}.*price.net is numeric\(10,2\)'):
        write(target, {"price": {"id": 2, "net": Decimal("1.005")}})


def test_some_columns_of_a_row_can_be_written_without_its_required_ones(hasura):
    target = hasura(NOTES).seed(note=[{"id": 1, "title": "a"}, {"id": 2, "title": "b"}])
    update = {"at": 1, "where": {"id": 2}, "mask": ["body"], "patch": {"body": "y"}}
    write(target, {"note": {"id": 1, "body": "x"}}, {"note__Update": update})
    assert target.rows("note", "title", "body") == [("a", "x"), ("b", "y")]
    with pytest.raises(GraphferryError, match=r'note \{"id":3\}.*not-null constraint'):
        write(target, {"note": {"id": 3, "body": "new"}})


def test_only_the_row_that_breaks_a_constraint_is_skipped(hasura):
    target = hasura([table("user", "id", id="int4", email="text unique")])
    rows = ({"user": {"id": n, "email": email}} for n, email in enumerate("abac"))
    assert write(target, *rows, invalid_record_strategy="SKIP").code == 3
    assert target.rows("user", "id") == [(0,), (1,), (3,)]


def test_a_large_batch_is_not_compressed(hasura, monkeypatch):
    monkeypatch.setattr("graph_core.http.client.LOOPBACK", ())
    rows = [{"id": 1, "title": "x" * 50_000, "body": None}]
    write(target := hasura(NOTES), {"note": rows})
    assert target.rows("note") == rows
