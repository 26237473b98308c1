import json
from datetime import UTC, datetime, time
from uuid import uuid4

import pyarrow as pa
import pytest

from graphferry.migrations.arrow import values
from graphferry.migrations.arrow.casting import InexactError
from graphferry.migrations.platforms.mysql.types import VECTOR, column
from tests.support.migrations import memory, migrate, spread_write, table_of
from tests.support.mysql_server import VERSION, mysql  # noqa: F401

outside = pytest.mark.outside
mysql_9 = pytest.mark.skipif(not VERSION, reason="needs MySQL itself: make test-mysql")


@pytest.fixture
def db(mysql):  # noqa: F811
    return mysql


def holding(db, declared, *literals):
    keys = db.keys()
    db.sql(f"create table {keys['table']} (v {declared})")
    for literal in literals:
        db.sql(f"insert into {keys['table']} values ({literal})")
    return keys


@outside
@pytest.mark.parametrize(
    ("declared", "literal", "expected"),
    [
        ("float", "16777216", 16777216),
        ("double(20, 2)", "1.25", 1.25),
        ("bigint unsigned", "18446744073709551615", 2**64 - 1),
        ("decimal(65, 0) unsigned", "9" * 65, 10**65 - 1),
        ("bit(64)", "~0", 2**64 - 1),
        ("bit(1)", "1", True),
        ("boolean", "1", True),
        ("boolean", "2", 2),
        ("time(6)", "'01:02:03.5'", time(1, 2, 3, 500_000)),
        ("time", "'-838:59:59'", "-838:59:59"),
        ("varchar(3) collate utf8mb4_bin", "'é'", "é"),
        ("varbinary(3)", "'a'", b"a"),
        ("timestamp(6)", "'2024-01-01 05:45:00.000001'", datetime(2024, 1, 1, 0, 0, 0, 1, UTC)),
    ],
)
def test_values_are_read_and_written_back_in_full(db, declared, literal, expected):
    keys = holding(db, declared, literal)
    (found,) = table_of(keys)["v"].to_pylist()
    assert (found, type(found) is bool) == (expected, type(expected) is bool)
    migrate(keys, keys, verifymigration=True)
    assert db.sql(f"select count(*), count(distinct v) from {keys['table']}") == [(2, 1)]


@outside
@pytest.mark.parametrize("declared", ["date", "datetime", "timestamp"])
def test_a_zero_date_is_refused_by_name(db, declared):
    keys = holding(db, declared, "'0000-00-00'")
    error = migrate(keys, memory(), fails=True).error
    assert "Row 1: The column v has a value" in error
    assert "zero date" in error
    advised = db.keys(f"(select nullif(v, 0) as v from {keys['table']}) x")
    assert table_of(advised).to_pylist() == [{"v": None}]


@outside
def test_invisible_columns_are_read(db):
    keys = holding(db, "int, unseen int invisible default 2", "1")
    assert table_of(keys).to_pylist() == [{"v": 1, "unseen": 2}]


@outside
def test_overwrite_does_not_cascade_to_a_namesake_in_another_database(db):
    table = (keys := holding(db, "int primary key", "1"))["table"]
    refers = f"foreign key (v) references shop.{table} (v) on delete cascade"
    db.sql(f"create database {table}")
    db.sql(f"create table {table}.{table} (v int, {refers}) select 1 as v")
    migrate(memory([{"v": 1}]), keys | {"savemode": "Overwrite"}, fails=True)
    assert db.sql(f"select v from {table}.{table}") == [(1,)]


def login(db, *grants):
    user = f"u{uuid4().hex[:12]}"
    db.sql(f"create user {user} identified by 'plain-one'")
    for grant in grants:
        db.sql(f"grant {grant} to {user}")
    return {"login": user, "password": "plain-one", "savemode": "Overwrite"}


def referring(db, parent, database, rule):
    db.sql(f"create database if not exists {database}")
    refers = f"foreign key (v) references shop.{parent} (v) on delete {rule}"
    db.sql(f"create table {(child := f'{database}.{parent}_child')} (v int, {refers})")
    db.sql(f"insert into {child} values (1)")
    return child


@outside
@pytest.mark.parametrize(
    ("more", "database", "rule", "error"),
    [
        ([], "shop", "cascade", "Grant it REFERENCES on `shop`.*"),
        (["references on shop.*"], "shop", "cascade", "by a foreign key"),
        (["select on shop.*"], "shop", "cascade", "Overwrite"),
        (["references on shop.*"], "other", "restrict", "foreign key constraint fails"),
        (["references on shop.*"], "other", "cascade", None),
    ],
)
def test_overwrite_spares_a_table_that_the_login_cannot_see(db, more, database, rule, error):
    table = (keys := holding(db, "int primary key", "1"))["table"]
    child = referring(db, table, database, rule)
    keys |= login(db, f"all on shop.{table}", *more)
    result = migrate(memory([{"v": 1}, {"v": 2}]), keys, fails=bool(error))
    assert not error or error in result.error
    assert db.sql(f"select v from {child}") == [(1,)]
    assert db.sql(f"select count(*) from {table}") == [(1 if error else 2,)]


@outside
def test_overwrite_still_checks_the_new_rows_foreign_keys(db):
    child = referring(db, holding(db, "int primary key", "1")["table"], "shop", "cascade")
    error = migrate(memory([{"v": 2}]), db.keys(child, savemode="Overwrite"), fails=True).error
    assert "foreign key constraint fails" in error


@outside
def test_overwrite_keeps_and_heeds_triggers_that_the_login_cannot_see(db):
    table, other = (keys := holding(db, "int", "1"))["table"], holding(db, "int", "7")["table"]
    db.sql(f"create trigger {table} before insert on {table} for each row set new.v = -new.v")
    keys |= login(db, "select, insert, delete, create, drop, alter on shop.*")
    migrate(memory([{"v": 2}]), keys)
    assert db.sql(f"select v from {table}") == [(-2,)]
    db.sql(f"create trigger {other} after delete on {table} for each row delete from {other}")
    assert "trigger" in migrate(memory([{"v": 3}]), keys, fails=True).error
    assert db.sql(f"select v from {other}") == [(7,)]


@outside
@mysql_9
@pytest.mark.parametrize("setting", ["require_primary_key", "generate_invisible_primary_key"])
def test_a_server_that_wants_a_key_gets_an_invisible_one(db, setting):
    options = {"sessionInitStatement": f"set sql_{setting} = on"}
    first, second = db.keys(jdbcoptions=options), db.keys(jdbcoptions=options)
    migrate(memory([{"v": 7}]), first, verifymigration=True)
    spread_write(first, pa.table({"v": [8, 9]}))
    migrate(first, second, verifymigration=True)
    spread_write(second | {"savemode": "Overwrite"}, table_of(first))
    assert db.sql(f"select * from {second['table']} order by v") == [(7,), (8,), (9,)]
    shown = "select my_row_id, v from {table} order by v"
    assert db.sql(shown.format(**second)) == db.sql(shown.format(**first))


@outside
@mysql_9
def test_a_vector_is_a_list_of_floats(db):
    keys, copy = holding(db, "vector(3)", "string_to_vector('[0.1, -2, 3e38]')", "null"), db.keys()
    assert table_of(keys)["v"].to_pylist() == pa.array([[0.1, -2, 3e38], None], VECTOR).to_pylist()
    migrate(keys, copy, verifymigration=True)
    migrate(memory([{"v": [1, 2, 3]}]), copy, verifymigration=True)
    spelt = db.sql(f"select vector_to_string(v) from {copy['table']}")
    assert [text and json.loads(text) for (text,) in spelt] == [[0.1, -2, 3e38], None, [1, 2, 3]]
    for changed in ([1 / 3], [1.0, None]):
        assert "The column v has" in migrate(memory([{"v": changed}]), copy, fails=True).error


@outside
@pytest.mark.skipif(VERSION, reason="only MariaDB has such tables")
def test_a_table_that_keeps_its_history_can_be_overwritten(db):
    keys = holding(db, "int primary key", "1") | {"savemode": "Overwrite"}
    db.sql(f"alter table {keys['table']} add system versioning")
    migrate(memory([{"v": 1}, {"v": 2}]), keys, verifymigration=True)


@outside
def test_a_spread_load_keeps_instants(db):
    keys = holding(db, "timestamp null")
    spread_write(keys, pa.table({"v": [datetime.fromtimestamp(5, UTC), None]}))
    assert db.sql(f"select unix_timestamp(v) from {keys['table']}") == [(5,), (None,)]


@outside
def test_a_key_of_zero_stays_zero(db):
    keys = holding(db, "int auto_increment primary key")
    migrate(memory([{"v": 0}]), keys, verifymigration=True)


@outside
def test_an_engine_that_cannot_roll_back_is_refused(db):
    keys = holding(db, "int")
    db.sql(f"alter table {keys['table']} engine = MyISAM")
    assert "MyISAM" in migrate(memory([{"v": 1}]), keys, fails=True).error


@outside
def test_large_rows_are_split_among_statements(db):
    migrate(memory([{"v": "x" * 900_000}] * 20), keys := db.keys())
    assert db.sql(f"select sum(length(v)) from {keys['table']}") == [(18_000_000,)]


def test_mysqls_own_json_takes_no_number_that_it_would_round():
    fit = column("v", "json").fit
    fit(pa.array(['[0.1, 18446744073709551615, "0.12345678901234567891"]'], values.JSON))
    with pytest.raises(InexactError):
        fit(pa.array(["[0.12345678901234567891]"], values.JSON))
