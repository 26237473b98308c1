"""Migrations of many tables, on the code that all SQL platforms share."""

import csv
import random
import sqlite3
from contextlib import closing

import pytest

import graphferry
from graph_core.errors import ConfigError
from graphferry.migrations.platforms.shared.sql.tables.catalog import needed_first
from tests.support.mysql_server import mysql  # noqa: F401
from tests.support.postgres_server import PASSWORD, postgres  # noqa: F401
from tests.support.whole_databases import Database, move, pagila_in

SHOP = """
create table orders (id integer primary key, customer text not null references people, n int);
create table people (name text primary key, best int references orders on delete cascade);
create table lines (n int, id int references orders, primary key (id, n));
insert into orders values (1, 'a', null), (2, 'A', 5); insert into lines values (1, 2);
insert into people values ('a', 2), ('A', 1), ('a ', null);
"""


class Sqlite:
    def __init__(self, path, setup=""):
        self.path = path
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(setup)

    def keys(self, **more):
        return {"platform": "sqlite", "path": str(self.path)} | more

    def sql(self, statement):
        with closing(sqlite3.connect(self.path, isolation_level=None)) as connection:
            return connection.execute(statement).fetchall()

    def rows(self):
        names = self.sql("select name from sqlite_master where type = 'table'")
        return {name: set(self.sql(f'select * from "{name}"')) for (name,) in names}


@pytest.fixture
def shop(tmp_path):
    return Sqlite(tmp_path / "shop.sqlite", SHOP)


@pytest.fixture
def empty(tmp_path):
    return Sqlite(tmp_path / "empty.sqlite")


def test_all_tables_arrive_with_their_keys_and_parents_first(shop, empty):
    report = move(shop.keys(), empty.keys(), verifymigration=True)
    assert empty.rows() == shop.rows()
    assert report.migrations[-1].destination.endswith("/lines")
    assert "Not carried: 3 foreign keys (lines.id, orders.customer, people.best)." in report.notes
    shape = """select name, "notnull", pk from pragma_table_info('{}')"""
    assert empty.sql(shape.format("lines")) == [("n", 1, 2), ("id", 1, 1)]
    assert empty.sql(shape.format("orders")) == [("id", 1, 1), ("customer", 1, 0), ("n", 0, 0)]


@pytest.mark.parametrize(
    ("tables", "expected"), [("*e?s, lines", {"orders", "lines"}), (["PEOPLE"], {"people"})]
)
def test_tables_are_picked_by_pattern(shop, empty, tables, expected):
    move(shop.keys(tables=tables), empty.keys())
    assert empty.rows().keys() == expected


def test_a_name_that_matches_nothing_fails_the_job(shop, empty):
    report = move(shop.keys(tables="lines, ordrs"), empty.keys(), fails=True)
    assert "no table matches ordrs. Did you mean orders?" in report.cause
    assert empty.rows() == {}


def test_a_database_is_not_appended_to_itself(shop):
    assert "are the same table" in move(shop.keys(), shop.keys(), fails=True).cause


@pytest.mark.parametrize(
    ("source", "destination", "reason"),
    [
        ({"tables": "a", "table": "b"}, {"table": "b"}, "either tables, or one table"),
        ({}, {"table": "b"}, "in the source table is required"),
        ({"table": "a"}, {}, "in the destination, table is required"),
    ],
)
def test_one_table_and_many_do_not_mix(shop, empty, source, destination, reason):
    with pytest.raises(ConfigError, match=reason):
        move(shop.keys(**source), empty.keys(**destination))


def test_a_failure_leaves_no_table_and_the_rerun_has_each_row_once(shop, tmp_path):
    copy = Sqlite(tmp_path / "copy.sqlite", "create table lines (n int check (n > 5), id int)")
    report = move(shop.keys(), copy.keys(), fails=True)
    assert copy.rows() == {"lines": set()}
    assert [(result.status, result.rows) for result in report.migrations] == [("failed", 0)]
    copy.sql("drop table lines")
    move(shop.keys(), copy.keys())
    assert copy.rows() == shop.rows()


def test_overwrite_needs_all_the_tables_that_refer_to_one(shop, tmp_path):
    copy = Sqlite(tmp_path / "copy.sqlite", SHOP + "insert into orders values (3, 'a', 1)")
    report = move(shop.keys(tables="orders, people"), copy.keys(savemode="Overwrite"), fails=True)
    assert "rows of main.lines, which refer to this table" in report.cause
    move(shop.keys(), copy.keys(savemode="Overwrite"))
    assert copy.rows() == shop.rows()


def test_commands_run_once_and_ignore_leaves_tables_alone(shop, tmp_path):
    copy = Sqlite(tmp_path / "copy.sqlite", "create table lines (said text)")
    commands = {
        f"{s}_migrate_command": f"insert into lines values ('{s}')" for s in ("pre", "post")
    }
    move(shop.keys(), copy.keys(savemode="Ignore", **commands))
    assert copy.sql("select * from lines") == [("pre",), ("post",)]
    assert copy.rows()["people"] == shop.rows()["people"]


def test_a_name_stays_inside_the_folder(tmp_path):
    source = Sqlite(tmp_path / "a.sqlite", 'create table "../x=*" as select 1 as n')
    move(source.keys(), {"platform": "filesystem", "path": f"{tmp_path}/out", "fileformat": "csv"})
    (file,) = tmp_path.rglob("*.csv")
    assert file.parent == tmp_path / "out/%2E.%2Fx%3D%2A"
    assert list(csv.reader(file.read_text().splitlines())) == [["n"], ["1"]]


@pytest.mark.parametrize("seed", range(5))
def test_each_node_follows_what_it_needs(seed):
    rng = random.Random(seed)
    needs = {n: [n - 1, *rng.sample(range(n), min(n, 2))] for n in range(1, 3000)} | {0: []}
    assert needed_first(rng.sample(sorted(needs), 3000), needs.get) == sorted(needs)


@pytest.fixture(scope="module")
def pagila(postgres):  # noqa: F811
    return pagila_in(postgres)


@pytest.fixture
def maria(mysql):  # noqa: F811
    name = f"d{random.getrandbits(48)}"
    mysql.sql(f"create database {name}")
    yield name, mysql.keys(database=name) | {"table": None}
    mysql.sql(f"drop database {name}")


@pytest.mark.outside
def test_pagila_goes_into_an_empty_postgres_in_one_line(pagila, postgres, monkeypatch):  # noqa: F811
    copy, server = Database(postgres), f"postgres://postgres@127.0.0.1:{postgres.port}"
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    report = graphferry.migrate(f"{server}/{pagila.name}", f"{server}/{copy.name}")
    assert copy.rows() == pagila.rows()
    theirs = pagila.definitions({"VIEW", "MATERIALIZED VIEW", "TRIGGER", "FUNCTION", "AGGREGATE"})
    del theirs["INDEX", "public", "rental_category"]  # That of a materialized view.
    del theirs["DOMAIN", "public", "bıgınt"]  # noqa: RUF001 (no table uses it)
    assert copy.definitions() == {key: sql for key, sql in theirs.items() if "DATA" not in key[0]}
    kinds = [note.partition(" (")[0].split(" ", 3)[3] for note in report.notes]
    assert kinds == ["aggregate", "functions", "materialized view", "triggers", "type", "views"]
    added = "insert into actor (first_name, last_name) values ('A', 'B') returning actor_id"
    assert copy.sql(added) == [(201,)]


TOTALS = """
select count(*), count(distinct payment_id), sum(round(amount * 100)),
  (select count(*) from rental where return_date is null) from payment
"""


@pytest.mark.outside
def test_pagila_goes_to_sqlite(pagila, empty):
    report = move(pagila.keys(), empty.keys())
    assert empty.sql(TOTALS) == pagila.sql(TOTALS)
    assert len(empty.rows()) == len(report.migrations) == 15
    assert {
        "sqlite lacks mpaa_rating, which became text (film.rating).",
        "sqlite lacks text[], which became JSON text (film.special_features).",
        "sqlite lacks tsvector, which became text (film.fulltext).",
        "sqlite lacks date, which became ISO 8601 text (customer.create_date).",
    } < set(report.notes)


@pytest.mark.outside
def test_arrays_of_arrays_go_to_sqlite_as_nested_json(postgres, empty):  # noqa: F811
    setup = r"""
    create table t (id int, n int[], s varchar(3)[], at timestamp[]);
    insert into t values (1, '{{1,2},{3,NULL}}', '{{{"a\"\\"}},{{é}}}', '{2024-01-31}'),
      (2, '{5}', '{}', null), (3, null, '{NULL}', null)
    """
    move(Database(postgres, setup).keys(), empty.keys(), verifymigration=True)
    assert empty.sql("select * from t order by id") == [
        (1, "[[1,2],[3,null]]", r'[[["a\"\\"]],[["é"]]]', '["2024-01-31T00:00:00.000000"]'),
        (2, "[5]", "[]", None),
        (3, None, "[null]", None),
    ]


@pytest.mark.outside
def test_pagila_goes_to_mariadb(pagila, mysql, maria):  # noqa: F811
    name, keys = maria
    report = move(pagila.keys(), keys, verifymigration=True)
    total = f"select count(*), sum(amount) from {name}.payment"
    assert mysql.sql(total) == pagila.sql(total.replace(name, "public"))
    keyed = f"select 1 from information_schema.table_constraints where table_schema = '{name}'"
    assert len(mysql.sql(keyed)) == len(mysql.sql(f"show tables from {name}")) == 15
    assert "mysql lacks mpaa_rating, which became text (film.rating)." in report.notes
    assert any("time zone, which became datetime(6), in UTC" in note for note in report.notes)


@pytest.mark.outside
def test_mariadb_takes_a_cycle_whole_or_not_at_all(shop, mysql, maria, postgres):  # noqa: F811
    name, keys = maria

    def rows():
        tables = [table for (table,) in mysql.sql(f"show tables from {name}")]
        return {table: set(mysql.sql(f"select * from {name}.{table}")) for table in tables}

    mysql.sql(f"create table {name}.lines (n int check (n > 5), id int)")
    move(shop.keys(), keys, fails=True)
    assert rows() == {"lines": set()}
    mysql.sql(f"drop table {name}.lines")
    move(shop.keys(), keys)
    collation = mysql.sql(f"show full columns from {name}.people")[0][2]
    mysql.sql(f"alter table {name}.orders modify customer varchar(9) collate {collation}")
    mysql.sql(f"alter table {name}.orders add foreign key (customer) references people (name)")
    cascading = "foreign key (best) references orders (id) on delete cascade"
    mysql.sql(f"alter table {name}.people modify best bigint, add {cascading}")
    shop.sql("update people set best = 1")
    move(shop.keys(), keys | {"savemode": "Overwrite"}, verifymigration=True)
    assert rows() == (before := shop.rows())
    shop.sql("update people set best = 9")
    assert (
        "refer to no row" in move(shop.keys(), keys | {"savemode": "Overwrite"}, fails=True).cause
    )
    assert rows() == before

    copy = Database(postgres)
    notes = move(keys, copy.keys(), verifymigration=True).notes
    assert any("2 foreign keys" in note for note in notes)
    key = "select pg_get_constraintdef(oid) from pg_constraint where conname = 'lines_pkey'"
    assert copy.sql(key) == [("PRIMARY KEY (id, n)",)]
