"""Upsert and addcolumns, on SQLite, PostgreSQL and MariaDB."""

import re
from random import Random

import pyarrow as pa
import pytest

from tests.graphferry.migrations.platforms.shared.test_sql_databases import db, new_name  # noqa: F401
from tests.support.migrations import AWKWARD, assert_holds, memory, migrate, spread_write
from tests.support.mysql_server import mysql  # noqa: F401
from tests.support.postgres_server import postgres  # noqa: F401

# ruff: noqa: F811
CASELESS = {"sqlite": "text collate nocase", "mysql": "varchar(9)", "postgres": "citext"}


def table_with(db, columns, *rows, **keys):
    keys = db.keys(savemode="Upsert", **keys)
    db.sql(f"create table {keys['table']} ({columns})")
    for row in rows:
        db.sql(f"insert into {keys['table']} values ({row})")
    return keys


def rows_of(db, keys):
    return sorted(db.sql(f"select * from {keys['table']}"))


def given(names, *rows):
    return memory([dict(zip(names.split(), row, strict=True)) for row in rows])


def test_rows_replace_those_with_their_key_and_other_columns_stay(db):
    columns = "id integer primary key, name text, own varchar(9) default 'new'"
    keys = table_with(db, columns, "1, 'a', 'x'", "2, 'b', 'y'")
    result = migrate(given("name ID", (None, 2), ("c", 3)), keys, verifymigration=True)
    assert (result.rows, result.verification) == (2, "passed")
    assert rows_of(db, keys) == [(1, "a", "x"), (2, None, "y"), (3, "c", "new")]


def test_awkward_values_are_updated_and_inserted_here_and_from_a_cluster(db):
    keys = db.keys(savemode="Upsert", primarykey="id")
    swapped = AWKWARD.set_column(0, "id", pa.array(range(8, 0, -1)))
    migrate(memory(swapped.slice(0, 5)), keys)
    migrate(memory(AWKWARD), keys, verifymigration=True)
    assert_holds(keys, AWKWARD)
    spread_write(keys, swapped)
    assert_holds(keys, swapped)


def test_random_upserts_by_two_columns_with_no_index_act_as_a_dict(db):
    random, expected = Random(22), {}
    keys = table_with(db, "s text, t integer, v integer", primarykey="s, t")
    for _ in range(6):
        rows = {(random.choice("abc"), random.randrange(6)): random.randrange(3) for _ in range(8)}
        migrate(given("s t v", *((*key, v) for key, v in rows.items())), keys)
        expected |= rows
        assert rows_of(db, keys) == sorted((*key, v) for key, v in expected.items())


def test_a_table_may_have_only_key_columns(db):
    keys = table_with(db, "a integer, b integer, primary key (a, b)", "1, 1")
    migrate(given("a b", (1, 1), (1, 2)), keys)
    assert rows_of(db, keys) == [(1, 1), (1, 2)]


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        ([(1, 7), (1, 8)], "two rows have the same key"),
        ([(1, 7), (3, 8), (3, 9)], "two rows have the same key"),
        ([(1, 7), (None, 8)], "null"),
        ([(1, 7), (3, 20)], "unique|duplicate"),  # ON DUPLICATE KEY would change row 2.
    ],
)
def test_a_refused_upsert_changes_nothing(db, rows, reason):
    keys = table_with(db, "id integer primary key, u integer unique", "1, 10", "2, 20")
    error = migrate(given("id u", *rows), keys, fails=True).error
    assert re.search(reason, error, re.IGNORECASE)
    assert "No rows were written" in error
    assert rows_of(db, keys) == [(1, 10), (2, 20)]


def test_a_new_row_may_take_a_unique_value_that_an_update_frees(db):
    keys = table_with(db, "id integer primary key, u integer unique", "1, 10")
    migrate(given("id u", (2, 10), (1, 11)), keys)
    assert rows_of(db, keys) == [(1, 11), (2, 10)]


def test_keys_that_only_the_collation_makes_equal_are_refused(db):
    if (platform := db.keys()["platform"]) == "postgres":
        db.sql("create extension if not exists citext")
    keys = table_with(db, f"k {CASELESS[platform]}, v integer", "'a', 1", primarykey="k")
    assert "Two rows" in migrate(given("k v", ("b", 1), ("B", 2)), keys, fails=True).error
    assert "only in case" in migrate(given("k v", ("A", 2)), keys, fails=True).error
    assert rows_of(db, keys) == [("a", 1)]


def test_a_key_is_needed_and_must_tell_stored_rows_apart(db):
    keys, row = table_with(db, "id integer, v integer", "1, 1", "1, 2"), given("id v", (1, 3))
    assert "Upsert needs a key" in migrate(row, keys, fails=True).error
    assert "Upsert needs a key" in migrate(row, db.keys(savemode="Upsert"), fails=True).error
    assert "lack the key's column x" in migrate(row, keys | {"primarykey": "x"}, fails=True).error
    assert "Several of the table's" in migrate(row, keys | {"primarykey": "id"}, fails=True).error
    assert rows_of(db, keys) == [(1, 1), (1, 2)]


def test_a_new_table_gets_the_sources_key_and_refuses_repeats(db):
    source, keys = table_with(db, "id integer primary key", "1"), db.keys(savemode="Upsert")
    migrate(source, keys, mappings=[{"source": "id", "destination": "n"}])
    migrate(given("n", (1,), (2,)), keys)
    assert rows_of(db, keys) == [(1,), (2,)]
    for bad in ([(1,), (1,)], [(1,), (None,)]):
        migrate(given("n", *bad), db.keys(savemode="Upsert", primarykey="n"), fails=True)


@pytest.mark.parametrize("mode", ["Append", "Overwrite", "Upsert"])
def test_new_columns_are_added_only_on_request(db, mode):
    keys = table_with(db, "id integer primary key", "1") | {"savemode": mode}
    rows = memory([{"id": 2, "Odd name": "é"}])
    assert "set addcolumns" in migrate(rows, keys, fails=True).error
    migrate(rows, keys | {"addcolumns": True}, verifymigration=True)
    assert rows_of(db, keys) == [(1, None), (2, "é")][mode == "Overwrite" :]


@pytest.mark.outside
def test_postgres_moves_rows_between_partitions_and_advances_an_identity(postgres):
    table = new_name()
    postgres.sql(f"""
        create table {table} (id int generated always as identity, code int, part int)
          partition by list (part);
        create table {table}_1 partition of {table} for values in (1);
        create table {table}_2 partition of {table} default;
        insert into {table} (code, part) values (10, 1)""")
    keys = postgres.keys(table, savemode="Upsert", primarykey="code")
    assert "an identity" in migrate(given("id code part", (5, 10, 1)), keys, fails=True).error
    migrate(given("id code part", (1, 10, 2), (7, 11, 2)), keys)
    postgres.sql(f"insert into {table} (code, part) values (12, 2)")
    assert rows_of(postgres, {"table": f"{table}_2"}) == [(1, 10, 2), (7, 11, 2), (8, 12, 2)]


@pytest.mark.outside
def test_postgres_rewrites_only_rows_that_differ_and_lets_them_refer_to_new_ones(postgres):
    keys = table_with(postgres, "id int primary key, boss int, n numeric, j json default '[]'")
    table = keys["table"]
    postgres.sql(f"""alter table {table} add foreign key (boss) references {table};
        insert into {table} values (1, null, 1.0), (2, null, 1.0), (3, null, 1)""")
    first = postgres.sql(version := f"select ctid from {table} where id = 1")
    rows = "(1, null, 1.0), (2, null, 1.00), (3, 4, 1), (4, null, 1)"
    query = f"(select *, '[]'::json as j from (values {rows}) v (id, boss, n)) x"
    migrate(postgres.keys(query), keys)
    assert postgres.sql(version) == first
    stored = postgres.sql(f"select boss, n::text from {table} order by id")
    assert stored == [(None, "1.0"), (None, "1.00"), (4, "1"), (None, "1")]


@pytest.mark.outside
@pytest.mark.parametrize(
    ("kind", "stored_as"), [("int", "int"), ("int[]", "int[]"), ("int", "int8")]
)
def test_between_postgres_tables_rows_arrive_as_they_are(postgres, kind, stored_as):
    """In binary, as text for an array, and through Arrow where the types differ."""
    columns = "id int primary key, n numeric, t text, at timestamptz, j json, a "
    rows = "1, 1.50, e'a\\t\\\\N', 'infinity', '{\"a\":  1}'", "2, 'NaN', '', null, 'null'"
    source = table_with(postgres, columns + kind, *rows)["table"]
    keys = table_with(postgres, columns + stored_as, "1, 1.5")
    assert migrate(postgres.keys(source), keys).rows == 2
    text = "select r::text from {} r order by id".format
    assert postgres.sql(text(keys["table"])) == postgres.sql(text(source))


@pytest.mark.outside
@pytest.mark.parametrize(
    ("kind", "old", "new"),
    [
        ("numeric", "1.5", "1.50"),
        ("float8", "'0'", "'-0'"),
        ("interval", "'1 day'", "'24 hours'"),
        ("text collate {}", "'a'", "'A'"),
        ("integer", "null", "1"),
        ("json", "'1'", "null"),
    ],
)
def test_postgres_updates_a_value_that_only_compares_as_equal(postgres, kind, old, new):
    caseless = "(provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
    postgres.sql(f"create collation {(collation := new_name())} {caseless}")
    columns = f"id int primary key, v {kind.format(collation)}"
    source, keys = (table_with(postgres, columns, f"1, {value}") for value in (new, old))
    migrate(postgres.keys(source["table"]), keys)
    text = "select v::text from {table}".format_map
    assert postgres.sql(text(keys)) == postgres.sql(text(source))
