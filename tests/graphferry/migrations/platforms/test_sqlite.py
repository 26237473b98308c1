import sqlite3
from contextlib import closing
from datetime import datetime
from decimal import Decimal
from math import inf, isnan, nan

import pyarrow as pa
import pytest

from graphferry.migrations.arrow import values
from tests.support.migrations import AWKWARD, end, memory, migrate, round_trip, table_of


@pytest.fixture
def keys(tmp_path):
    return {"platform": "sqlite", "path": str(tmp_path / "new folder?" / "a.db"), "table": "t"}


@pytest.fixture
def sql(keys, tmp_path):
    (tmp_path / "new folder?").mkdir()
    with closing(sqlite3.connect(keys["path"], isolation_level=None)) as connection:
        yield lambda statement, *given: connection.execute(statement, given).fetchall()


def test_types_come_back(keys):
    round_trip(keys, keeps_types=AWKWARD.schema.names)


def test_a_source_does_not_make_its_file(keys, tmp_path):
    assert "There is no such file" in migrate(keys, memory(), fails=True).error
    assert not list(tmp_path.iterdir())


def test_a_file_of_another_kind_is_left_alone(keys, tmp_path):
    (path := tmp_path / "notes.txt").write_text("Not a database. " * 20)
    error = migrate(memory(AWKWARD), keys | {"path": str(path)}, fails=True).error
    assert "not a database" in error
    assert path.read_text() == "Not a database. " * 20


@pytest.mark.parametrize(
    ("declared", "value"),
    [
        ("integer", "007"),
        ("numeric", " 7"),
        ("string", "1e5"),
        ("string", "1.50"),
        ("decimal(30, 10)", Decimal("12345678901234567890.5")),
        ("integer", "9223372036854775809"),
        ("real", 2**53 + 1),
    ],
)
def test_what_affinity_would_change_is_refused(keys, sql, declared, value):
    sql(f"create table t (v {declared})")
    assert "The column v has a value" in migrate(memory([{"v": value}]), keys, fails=True).error


def test_numbers_that_affinity_keeps_are_stored(keys, sql):
    sql("create table t (a integer, b decimal(9, 2), c text, d, e string)")
    row = {"a": "7", "b": Decimal("1.10"), "c": 0.1 + 0.2, "d": "007", "e": "x1"}
    migrate(memory([row]), keys, verifymigration=True)
    assert sql("select * from t") == [(7, 1.1, "0.30000000000000004", "007", "x1")]


def test_times_sort_among_sqlites_own(keys, sql):
    migrate(
        memory([{"at": datetime.fromisoformat("2024-01-01T09:00")}]), keys, verifymigration=True
    )
    assert sql("select at < datetime('2024-01-01T10:00') from t") == [(1,)]


def test_nan_does_not_become_null(keys):
    migrate(memory(pa.table({"v": [nan, inf, None]})), keys, verifymigration=True)
    first, *rest = table_of(keys)["v"].to_pylist()
    assert (isnan(first), rest) == (True, [inf, None])


def test_values_decide_where_they_belie_the_declaration(keys, sql):
    sql("create table t (n integer, day date, flag boolean, b blob)")
    sql("insert into t values (1, '2024-01-01', 1, 'YQ=='), ('n/a', 'soon', 2, null)")
    found = table_of(keys)
    assert found.schema.types == [values.JSON, pa.string(), pa.int64(), pa.string()]
    assert found["n"].to_pylist() == ["1", '"n/a"']
    sql("insert into t (b) values (x'00')")
    assert "The column b mixes binary" in migrate(keys, memory(), fails=True).error


def test_between_two_files_values_stay_as_they_are_stored(keys, sql):
    sql("create table t (at datetime, any, n decimal(9, 2))")
    sql("insert into t values ('2024-01-01 10:00:00', '1', 1), (null, 1, 0.1), ('x', 1.5, 1e300)")
    migrate(keys, keys | {"table": "u"}, verifymigration=True)
    shown = "select quote(at), quote(any), quote(n) from "
    assert sql(shown + "u") == sql(shown + "t")
    assert sql("pragma table_info(u)") == sql("pragma table_info(t)")


def test_a_paired_load_can_be_spread(keys, sql):
    sql("create table t as select 7 as id")
    source, destination = end("destination", keys | {"table": "u"}).paired(end("source", keys))
    scan = source.scan()
    with closing(destination.load(scan.schema, is_distributed=True)) as load:
        load.commit([load.write(scan.partitions[0]())])
    assert sql("select * from u") == [(7,)]


def test_a_conflict_clause_drops_no_row(keys, sql):
    sql("create table t (id integer unique on conflict ignore)")
    assert "UNIQUE" in migrate(memory([{"id": 1}] * 2), keys, fails=True).error


def test_a_locked_file_is_tried_again(keys, sql, monkeypatch):
    monkeypatch.setattr("graphferry.migrations.migration.FIRST_WAIT_SECONDS", 0)
    monkeypatch.setattr("graphferry.migrations.platforms.sqlite.LOCK_SECONDS", 0)
    sql("begin immediate")
    assert migrate(memory([{"id": 1}]), keys, fails=True, no_of_retries=1).attempts == 2


@pytest.mark.parametrize("digits", [12, 38])
def test_decimals_are_numbers(keys, sql, digits):
    prices = pa.array(map(Decimal, ["999.00", "3330.00", "0.10"]), pa.decimal128(digits, 2))
    migrate(memory(pa.table({"v": prices})), keys, verifymigration=True)
    assert sql("select max(v), min(v), count(*) filter (where v > 1000) from t") == [(3330, 0.1, 1)]
    assert table_of(keys)["v"].combine_chunks() == prices


def test_only_a_decimal_that_no_number_holds_is_text(keys, sql):
    numbers = ["1234567890123456.78", "9223372036854775807", "9223372036854775808", "1e30"]
    migrate(memory(pa.table({"v": pa.array(map(Decimal, numbers), pa.decimal128(38, 2))})), keys)
    migrate(keys, keys | {"table": "u"}, verifymigration=True)
    expected = [(numbers[0],), (2**63 - 1,), (f"{2**63}.00",), (1e30,)]
    assert sql("select v from t") == sql("select v from u") == expected


def test_a_column_of_decimals_as_text_still_takes_and_gives_them(keys, sql):
    sql("create table t (v decimal_text(12, 2))")
    migrate(memory([{"v": Decimal("999.00")}]), keys, verifymigration=True)
    assert sql("select v from t") == [("999.00",)]
    assert table_of(keys).schema.types == [pa.decimal128(12, 2)]
