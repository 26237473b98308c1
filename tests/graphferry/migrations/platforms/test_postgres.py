import random
from decimal import Decimal
from uuid import uuid4

import pyarrow as pa
import pytest

from graphferry.migrations.arrow import values
from graphferry.migrations.platforms.postgres.ends import PostgresSource
from tests.support.migrations import (
    AWKWARD,
    assert_holds,
    memory,
    migrate,
    round_trip,
    spread_write,
    table_of,
)
from tests.support.postgres_server import postgres  # noqa: F401

pytestmark = pytest.mark.outside
NATIVE = """
gen_random_uuid() as a, '{"n": 1.10}'::jsonb as b, '{ "n":1, "n":2 }'::json as c,
'[0:1][1:2]={{1,2},{3,NULL}}'::int[] as d, '-1 mon 2 days -00:00:00.000001'::interval as e,
1e-100 + 1e100 as f, 'NaN'::numeric(9, 2) as g, 'infinity'::timestamptz as h,
'0044-03-15 BC'::date as i, '24:00'::time as j, '-Infinity'::float4 as k, '[1,5)'::int4range as l,
'::1/64'::inet as m, 'a'::char(3) as n, '\\x00ff'::bytea as o, '1:00+05:45'::timetz as p,
12.34::money as q, B'101' as r, ''::varchar(5) as s, null::point as t
"""


@pytest.fixture
def db(postgres):  # noqa: F811
    return postgres


def shown(db, keys):
    """The rows and the types, as the server spells them."""
    types = (
        "select format_type(atttypid, atttypmod) from pg_attribute where attnum > 0 and attrelid"
    )
    rows = db.sql(f"select whole::text from {keys['table']} whole")
    return rows, db.sql(f"{types} = '{keys['table']}'::regclass order by attnum")


def selected(db, columns):
    keys = db.keys()
    db.sql(f"create table {keys['table']} as select {columns}")
    return keys


def test_types_come_back(db):
    round_trip(db.keys(), keeps_types=AWKWARD.schema.names)


def test_native_types_pass_between_two_tables(db):
    source, copy = selected(db, NATIVE), db.keys()
    for mode in ("Append", "Overwrite"):
        migrate(source, copy | {"savemode": mode}, verifymigration=True)
        assert shown(db, copy) == shown(db, source)


def test_native_types_outlive_mappings(db):
    source = selected(db, "gen_random_uuid() a, '1 day'::interval b, '{x,NULL}'::varchar(3)[] c")
    migrate(source, copy := db.keys(), mappings=["a", "b", "c"], verifymigration=True)
    assert shown(db, copy) == shown(db, source)


def test_an_enum_is_kept_where_it_exists_and_is_text_elsewhere(db):
    mood = f"e{uuid4().hex[:12]}"
    db.sql(f"create type {mood} as enum ('glad')")
    source = selected(db, f"'glad'::{mood} as a")
    migrate(source, copy := db.keys())
    assert shown(db, copy) == shown(db, source)
    elsewhere = db.keys(
        database="template1", post_migrate_command="drop table there", table="there"
    )
    migrate(source, elsewhere, verifymigration=True)


def test_paired_columns_of_other_types_are_still_checked(db):
    source = selected(db, "1.25::numeric(9, 3) as a, true as b, 'infinity'::date as c")
    copy = selected(db, "0::numeric(9, 2) as a, '' as b, current_date as c limit 0")
    migrate(source, copy, verifymigration=True)
    assert shown(db, copy)[0] == [("(1.25,true,infinity)",)]
    db.sql(f"update {source['table']} set a = 1.255")
    assert "The column a has a value" in migrate(source, copy, fails=True).error
    migrate(source, db.keys(jdbcoptions={"createTableColumnTypes": "a decimal(9,2)"}), fails=True)


@pytest.mark.parametrize(
    ("numbers", "kind", "expected"),
    [
        ("1.5, -100.125, null", pa.decimal128(38, 3), [Decimal("1.5"), Decimal("-100.125"), None]),
        ("1e50, 0.5", pa.decimal256(52, 1), [10**50, Decimal("0.5")]),
        ("1e80", pa.string(), [str(10**80)]),
        ("1.5, 'NaN'", pa.string(), ["1.5", "NaN"]),
    ],
)
def test_a_numeric_with_no_size_arrives_exactly(db, numbers, kind, expected):
    found = table_of(db.keys(f"(select unnest(array[{numbers}]::numeric[]) as n) x"))["n"]
    assert (found.type, found.to_pylist()) == (kind, expected)


@pytest.mark.parametrize(
    "value",
    [
        "'infinity'::timestamptz",
        "'0044-03-15 BC'::date",
        "'0044-03-15 BC'::timestamp",
        "'12024-01-01'::date",
        "'24:00'::time",
        "'NaN'::numeric(9, 2)",
        "'{{1},{2}}'::int[]",
        "'{{a},{b}}'::text[]",
        "'{infinity}'::date[]",
    ],
)
def test_what_arrow_cannot_hold_is_refused_by_name(db, value):
    error = migrate(db.keys(f"(select 1 as id, {value} as odd) x"), memory(), fails=True).error
    assert "The column odd has a value" in error


def test_a_value_that_cannot_be_read_is_named_by_its_row(db, monkeypatch):
    monkeypatch.setattr("graphferry.migrations.platforms.postgres.copy._CHUNK_BYTES", 500)
    odd = "case n when 77 then 'infinity' else current_date end as odd"
    source = db.keys(f"(select e'a\\r\\nb' as t, {odd} from generate_series(1, 99) n) x")
    assert "Row 77: The column odd" in migrate(source, memory(), fails=True).error


def test_other_types_arrive_as_lists_json_and_text(db):
    columns = """'{1,NULL}'::int[] a, '{"n": 1.10}'::jsonb b, '1 mon'::interval c, 1.5::money d"""
    found = table_of(db.keys(f"(select {columns}) x"))
    assert found.schema.types[:3] == [pa.list_(pa.int32()), values.JSON, pa.string()]
    assert found.to_pylist() == [{"a": [1, None], "b": '{"n": 1.10}', "c": "P1M", "d": 1.5}]


def test_a_lone_column_keeps_null_apart_from_empty(db):
    texts = ["\ufeffa", None, "", "\\.", None]
    migrate(memory(pa.table({"a": texts})), keys := db.keys())
    assert table_of(keys)["a"].to_pylist() == texts


def test_random_text_and_bytes_survive_any_chunking(db, monkeypatch):
    monkeypatch.setattr("graphferry.migrations.platforms.postgres.copy._CHUNK_BYTES", 300)
    pick = random.Random(1)
    pieces = [*'"\\,{}\n\r\t\b\f\v .Nnt\ufeffé', "NULL"]
    texts = [None if n % 7 == 0 else "".join(pick.choices(pieces, k=n % 5)) for n in range(400)]
    blobs = [(text and pick.randbytes(len(text))) or None for text in texts]
    table = pa.table({"t": texts, "id": range(400), "b": blobs, "l": [[t, ""] for t in texts]})
    migrate(memory(pa.Table.from_batches(table.to_batches(33))), keys := db.keys())
    assert_holds(keys, table)


def test_names_fold_unless_quoted(db):
    schema = f"s{uuid4().hex[:12]}"
    db.sql(f"create schema {schema}")
    migrate(memory([{"Id": 1}]), db.keys(f"{schema.upper()}.Orders"))
    migrate(memory([{"Id": 2}]), db.keys('"Old ""a.b"""', currentschema=schema))
    assert db.sql(f'select * from {schema}.orders, {schema}."Old ""a.b"""') == [(1, 2)]
    migrate(memory([{"Id": 3}]), db.keys(f'{schema}."Items"'))
    error = migrate(db.keys(f"{schema}.Items"), memory(), fails=True).error
    assert f'write "{schema}"."Items"' in error


def test_a_name_that_postgres_would_cut_is_refused(db):
    longest = uuid4().hex.rjust(61, "t") + "é"
    migrate(memory([{longest: 1}]), db.keys(longest))
    for source, keys in (
        (memory([{longest: 2}]), db.keys(longest + "b", savemode="Overwrite")),
        (db.keys(longest + "b"), db.keys()),
        (memory([{longest + "b": 2}]), db.keys()),
    ):
        assert "over 63 bytes" in migrate(source, keys, fails=True).error
    assert db.sql(f"table {longest}") == [(1,)]


def test_only_the_named_table_is_read_and_overwritten(db, caplog):
    vehicle, truck = selected(db, "1 as id"), db.keys(savemode="Overwrite")
    db.sql(f"create table {truck['table']} () inherits ({vehicle['table']})")
    migrate(memory([{"id": 2}]), truck, verifymigration=True)
    migrate(memory([{"id": 3}]), vehicle | {"savemode": "Overwrite"}, verifymigration=True)
    found = db.sql(f"select tableoid::regclass::text, id from {vehicle['table']} order by id")
    assert found == [(truck["table"], 2), (vehicle["table"], 3)]
    assert table_of(vehicle).to_pylist() == [{"id": 3}]
    assert "tables that inherit" in caplog.text


def test_overwrite_does_not_double_rows_that_a_trigger_routes(db):
    parent = (keys := selected(db, "1 as id"))["table"]
    db.sql(f"""
        create table {parent}_1 () inherits ({parent});
        create function {parent}() returns trigger language plpgsql
          as $$ begin insert into {parent}_1 values (new.id); return null; end $$;
        create trigger route before insert on {parent} for each row execute function {parent}()
    """)
    assert "would double" in migrate(keys, keys | {"savemode": "Overwrite"}, fails=True).error


def test_the_rows_in_partitions_are_the_tables_own(db):
    table = (keys := db.keys(savemode="Overwrite"))["table"]
    db.sql(f"""
        create table {table} (id int primary key) partition by range (id);
        create table {table}_1 partition of {table} default;
        insert into {table} values (1)
    """)
    migrate(memory([{"id": 2}]), keys, verifymigration=True)
    assert table_of(keys).to_pylist() == [{"id": 2}]
    db.sql(f"create table {table}_child (id int references {table}_1 on delete cascade)")
    assert "foreign key" in migrate(memory([{"id": 3}]), keys, fails=True).error


def test_a_refusal_names_the_column_and_not_the_value(db):
    error = migrate(memory([{"a": "private"}]), selected(db, "null::uuid as a"), fails=True).error
    assert "invalid input syntax for type uuid: …, in the column a." in error


def test_a_commit_that_is_refused_leaves_no_doubt(db):
    keys = db.keys()
    db.sql(f"create table {keys['table']} (id int unique deferrable initially deferred)")
    assert migrate(memory([{"id": 1}] * 2), keys, fails=True).error.endswith(
        "No rows were written."
    )


def test_a_type_noted_in_a_file_cannot_run_sql(db):
    mark = {"postgres": "text); create table planted (a int", "arrow": "string"}
    table = pa.table({"a": ["x"]}, pa.schema([pa.field("a", pa.string(), metadata=mark)]))
    migrate(memory(table), keys := db.keys())
    assert shown(db, keys) == ([("(x)",)], [("text",)])


def test_a_key_that_json_has_twice_passes_to_json_and_not_to_jsonb(db):
    source = selected(db, """'{"n":1, "n":2}'::json as a""")
    migrate(source, copy := db.keys(), mappings=["a"])
    assert shown(db, copy) == shown(db, source)
    error = migrate(source, selected(db, "null::jsonb as a"), fails=True).error
    assert "Row 1: The column a has a value" in error


def test_a_domain_is_checked_as_its_base_type(db):
    db.sql(f"create domain {(price := f'd{uuid4().hex[:12]}')} as numeric(9, 2)")
    keys = selected(db, f"1::{price} as a")
    assert "The column a has a value" in migrate(memory([{"a": 1.255}]), keys, fails=True).error


def limited(db, keys):
    """The keys of a login that has rights to this table alone."""
    user = f"u{uuid4().hex[:12]}"
    db.sql(f"create user {user} password 'plain-one'; grant all on {keys['table']} to {user}")
    return keys | {"login": user, "password": "plain-one"}


@pytest.mark.parametrize(
    ("declared", "loaded", "following"),
    [
        ("serial", [1], 2),
        ("bigint generated always as identity", [7, 3], 8),
        ("int generated by default as identity (start 50)", [7], 50),
        ("int generated by default as identity (increment 2 maxvalue 99)", [8, 100], 9),
        ("int generated by default as identity (increment -1)", [-4, -2], -5),
    ],
)
def test_the_next_insert_gets_a_free_key(db, declared, loaded, following):
    rows = pa.table({"Id": loaded})
    for write in (lambda keys: migrate(memory(rows), keys), lambda keys: spread_write(keys, rows)):
        table = (keys := db.keys())["table"]
        db.sql(f'create table {table} ("Id" {declared} primary key)')
        write(keys)
        assert db.sql(f'insert into {table} default values returning "Id"') == [(following,)]


def test_a_sequence_that_may_not_be_moved_is_refused(db):
    table = (keys := db.keys())["table"]
    db.sql(f"create table {table} (id serial)")
    error = migrate(memory([{"id": 5}]), keys := limited(db, keys), fails=True).error
    assert f"The column id takes its values from the sequence {table}_id_seq" in error
    db.sql(f"grant select, update on {table}_id_seq to {keys['login']}")
    migrate(memory([{"id": 5}]), keys)
    assert db.sql(f"insert into {table} default values returning id") == [(6,)]


def test_rows_that_a_policy_hides_are_not_passed_over(db):
    table = (keys := selected(db, "generate_series(1, 2) as id"))["table"]
    db.sql(f"alter table {table} enable row level security")
    db.sql(f"create policy few on {table} using (id = 1)")
    tenant = limited(db, keys)
    assert "Row-level security" in migrate(tenant, memory(), fails=True).error
    error = migrate(memory([{"id": 1}]), tenant | {"savemode": "Overwrite"}, fails=True).error
    assert "Overwrite would leave" in error
    assert len(table_of(tenant | {"table": f"(select * from {table}) x"})) == 1
    assert len(table_of(keys)) == 2


def test_ranges_see_one_moment(db, monkeypatch):
    keys, read = selected(db, "n as id, n from generate_series(1, 2) n"), PostgresSource.read

    def read_after_a_change(self, select, columns):
        db.sql(f"update {keys['table']} set n = {2 if 'is null' in select else 1}")
        return read(self, select, columns)

    monkeypatch.setattr(PostgresSource, "read", read_after_a_change)
    split = keys | {"primarykey": "n", "lowerBound": 1, "upperBound": 3, "numPartitions": 2}
    assert table_of(split).sort_by("id").to_pydict() == {"id": [1, 2], "n": [1, 2]}


def test_overwrite_keeps_how_a_table_is_stored(db):
    table = (keys := selected(db, "1 as id"))["table"]
    db.sql(f"alter table {table} set unlogged")
    migrate(memory([{"id": 2}]), keys | {"savemode": "Overwrite"})
    assert db.sql(f"select relpersistence from pg_class where relname = '{table}'") == [("u",)]
