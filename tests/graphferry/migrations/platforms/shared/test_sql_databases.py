"""What SQLite, PostgreSQL and MariaDB all do."""

import json
import re
import sqlite3
from contextlib import closing
from datetime import date, time, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pytest

from graphferry.migrations.arrow import values
from graphferry.migrations.platform_api import RetryableError
from tests.support.migrations import (
    AWKWARD,
    NESTED,
    assert_holds,
    end,
    memory,
    migrate,
    round_trip,
    spread_write,
    table_of,
)
from tests.support.mysql_server import VERSION, mysql  # noqa: F401
from tests.support.postgres_server import postgres  # noqa: F401

PAGE = Path(__file__).parents[5] / "docs/migrate/platforms/databases.md"
OUTSIDE = [pytest.param(name, marks=pytest.mark.outside) for name in ("postgres", "mysql")]
OTHER_TYPES = pa.table(
    {
        "id": pa.array([1, 2], pa.int8()),
        "unsigned": pa.array([2**64 - 1, None], pa.uint64()),
        "small": pa.array([2**32 - 1, 0], pa.uint32()),
        "wide": pa.array([Decimal("9" * 66 + "." + "1" * 10), None], pa.decimal256(76, 10)),
        "single": pa.array([1234567.9, 0.1], pa.float32()),
        "nothing": pa.nulls(2),
        "label": pa.array(["a", None]).dictionary_encode(),
        "clock": pa.array([time(23, 59, 59, 999999), None]),
        "span": pa.array([timedelta(days=-400, microseconds=1), None]),
        "fine": pa.array([1_000, None], pa.timestamp("ns", "Europe/Oslo")),
        "json": pa.array(["[12345678901234567890.5]", '"a"'], values.JSON),
        "uuid": pa.array([uuid4().bytes, None], pa.uuid()),
        'a "b" `c` %s :d {0} ?': ["\ufeffx", "\\."],
    }
)


class Sqlite:
    def __init__(self, path):
        self.path = str(path)

    def keys(self, table=None, **more):
        return {"platform": "sqlite", "path": self.path, "table": table or new_name()} | more

    def sql(self, statement):
        with closing(sqlite3.connect(self.path, isolation_level=None)) as connection:
            return connection.execute(statement).fetchall()


@pytest.fixture(params=["sqlite", *OUTSIDE])
def db(request, tmp_path, monkeypatch):
    monkeypatch.setattr("graphferry.migrations.platforms.sqlite.LOCK_SECONDS", 1)
    is_local = request.param == "sqlite"
    return Sqlite(tmp_path / "a.db") if is_local else request.getfixturevalue(request.param)


@pytest.fixture
def staged(monkeypatch):
    """The names of the tables that this test's loads stage in."""
    names = []

    def token(_):
        names.append(f"graphferry_{new_name()}")
        return names[-1].removeprefix("graphferry_")

    monkeypatch.setattr("graphferry.migrations.platforms.shared.sql.load.token_hex", token)
    return names


def new_name():
    return f"t{uuid4().hex[:12]}"


def made(db, columns, *rows):
    db.sql(f"create table {(name := new_name())} ({columns})")
    if rows:
        db.sql(f"insert into {name} values {', '.join(f'({row})' for row in rows)}")
    return name


def ids(db, table):
    return [row[0] for row in db.sql(f"select id from {table} order by id")]


def numbered(*numbers, **keys):
    return memory([{"id": number} for number in numbers], **keys)


def is_there(db, table):
    error = migrate(db.keys(table), memory(), fails=True).error
    assert "There is no table" in error
    return False


@pytest.mark.parametrize(
    "table", [AWKWARD, NESTED, OTHER_TYPES], ids=["awkward", "nested", "other"]
)
def test_values_survive(db, table):
    first, second = db.keys(), db.keys()
    round_trip(first, table=table)
    migrate(first, second, verifymigration=True)
    assert_holds(second, table)


def test_the_database_itself_shows_what_was_written(db):
    keys = db.keys()
    migrate(memory(AWKWARD), keys)
    found = db.sql(f"select big, text, bytes, ratio, money from {keys['table']} order by id")
    expected = AWKWARD.select(["big", "text", "bytes", "ratio", "money"]).to_pylist()
    assert [(*row[:4], row[4] and Decimal(str(row[4]))) for row in found] == [
        tuple(row.values()) for row in expected
    ]


def test_an_empty_table_keeps_its_columns(db):
    migrate(memory(AWKWARD[:0]), keys := db.keys())
    found = table_of(keys).schema
    assert found.names == AWKWARD.schema.names
    assert found.field("money").type == pa.decimal128(32, 10)


def test_a_spread_load_commits_only_confirmed_attempts(db, staged):
    keys = db.keys()
    spread_write(keys)
    assert_holds(keys, AWKWARD)
    spread_write(keys)
    assert len(ids(db, keys["table"])) == 16
    spread_write(keys | {"savemode": "Overwrite"})
    assert_holds(keys, AWKWARD)
    assert staged
    assert not any(is_there(db, name) for name in staged)


def test_columns_are_matched_by_name_in_any_case(db):
    table = made(db, "note varchar(9) default 'none', name varchar(9), id integer")
    migrate(memory([{"ID": "7", "Name": "a"}]), db.keys(table), verifymigration=True)
    assert db.sql(f"select * from {table}") == [("none", "a", 7)]
    error = migrate(memory([{"nmae": "b"}]), db.keys(table), fails=True).error
    assert "has no column nmae. Did you mean name?" in error


def test_a_generated_column_is_computed_and_compared(db):
    keys = db.keys(
        table := made(db, "id integer, twice integer generated always as (id * 2) stored")
    )
    rows = memory([{"Twice": 2, "id": 1}])
    assert "twice is generated. Set verifymigration" in migrate(rows, keys, fails=True).error
    migrate(rows, keys, verifymigration=True)
    spread_write(keys, pa.table({"twice": [4, 6], "id": [2, 3]}))
    assert db.sql(f"select * from {table} order by id") == [(1, 2), (2, 4), (3, 6)]
    other = migrate(memory([{"id": 4, "twice": 9}]), keys, verifymigration=True, fails=True)
    assert "The values differ in twice" in other.error


def test_save_modes(db):
    table = made(db, "id integer", 1)
    assert migrate(numbered(2), db.keys(table, savemode="ignore")).rows == 0
    assert (
        "exists" in migrate(numbered(2), db.keys(table, savemode="ErrorIfExists"), fails=True).error
    )
    migrate(numbered(3), db.keys(table))
    assert ids(db, table) == [1, 3]
    migrate(numbered(4), db.keys(table, savemode="Overwrite"))
    assert ids(db, table) == [4]


@pytest.mark.parametrize("mode", ["Append", "Overwrite"])
@pytest.mark.parametrize("columns", ["id integer", "id integer primary key", None])
def test_a_source_that_fails_midway_changes_nothing(db, mode, columns, staged):
    keys = db.keys(columns and made(db, columns, 1), savemode=mode)
    result = migrate(numbered(*range(2, 3000), then_raise=OSError("gone")), keys, fails=True)
    assert result.error.endswith("gone. No rows were written.")
    assert ids(db, keys["table"]) == [1] if columns else not is_there(db, keys["table"])
    assert not any(is_there(db, name) for name in staged)


def test_a_refused_row_undoes_the_load_and_is_not_quoted(db):
    table = made(db, "id varchar(30) primary key", "'o''private'")
    rows = numbered(*map(str, range(2000)), "o'private")
    result = migrate(rows, db.keys(table), fails=True, no_of_retries=2)
    assert "private" not in result.error
    assert result.error.endswith("No rows were written.")
    assert (ids(db, table), result.attempts) == (["o'private"], 1)


@pytest.mark.parametrize(
    ("declared", "bad", "reason"),
    [
        ("integer", "007.5", "The column v has a value"),
        ("integer not null", None, r"\bv\b"),
        ("integer unique", "7", "unique|duplicate"),
    ],
)
def test_a_refused_value_is_named_by_its_row(db, declared, bad, reason):
    numbers = [*map(str, range(2344)), bad, "-1", bad]
    batches = pa.table({"id": range(len(numbers)), "v": numbers}).to_batches(1200)
    keys = db.keys(made(db, f"id integer, v {declared}"))
    error = migrate(memory(pa.Table.from_batches(batches)), keys, fails=True).error
    assert re.search(f": Row 2,345: .*(?:{reason})", error, re.IGNORECASE), error


JSONS = ["null", None, '"null"', '"123"', '"true"', "123", '{"a": null}']


def with_json(db, *texts):
    declared = {"sqlite": "json_text", "postgres": "jsonb", "mysql": "json"}[db.keys()["platform"]]
    rows = (f"{n}, {'null' if text is None else repr(text)}" for n, text in enumerate(texts))
    return db.keys(made(db, f"id integer, v {declared}", *rows))


def json_in(db, keys):
    text = "v::text" if keys["platform"] == "postgres" else "v"
    return [row[0] for row in db.sql(f"select {text} from {keys['table']} order by id")]


@pytest.mark.parametrize("way", [{}, {"mappings": ["id", "v"]}])
def test_json_null_stays_apart_from_sql_null(db, way):
    for copy in (with_json(db), db.keys()):
        migrate(with_json(db, *JSONS), copy, verifymigration=True, **way)
        assert json_in(db, copy) == JSONS


@pytest.mark.outside
def test_json_outlives_a_query(db):
    source, query = with_json(db, *JSONS) | {"alias": "t"}, {"query": "select * from t"}
    migrate(source, copy := with_json(db), sql=query, verifymigration=True)
    assert json_in(db, copy) == JSONS


@pytest.mark.parametrize(
    "way", [{}, pytest.param({"sql": {"query": "select * from t"}}, marks=pytest.mark.outside)]
)
@pytest.mark.parametrize("texts", [JSONS[1:5], JSONS[1:6]], ids=["strings", "mixed"])
def test_json_strings_outlive_a_json_file(db, texts, way):
    files = {"platform": "filesystem", "path": "out", "fileformat": "json"}
    rows = pa.table({"id": range(len(texts)), "v": pa.array(texts, values.JSON)})
    migrate(memory(rows, alias="t"), files, verifymigration=True, **way)
    migrate(files | {"alias": "t"}, copy := with_json(db), verifymigration=True, **way)
    assert json_in(db, copy) == texts


def test_json_objects_gain_no_members_through_a_json_file(db):
    texts = ['{"a": 1}', '{"b": [{"c": null}, {"d": 2}]}', "{}", None]
    files = {"platform": "filesystem", "path": "out", "fileformat": "json"}
    migrate(with_json(db, *texts), files, verifymigration=True)
    migrate(files, copy := with_json(db), verifymigration=True)
    found, wanted = ([text and json.loads(text) for text in t] for t in (json_in(db, copy), texts))
    assert found == wanted


def test_jsons_null_does_not_become_sqls_in_a_json_file(db):
    files = {"platform": "filesystem", "path": "out", "fileformat": "json"}
    source = with_json(db, "1", "null")
    error = migrate(source, files, fails=True).error
    is_mysql_itself = VERSION and source["platform"] == "mysql"
    advice = "nullif(v, cast('null' as json))" if is_mysql_itself else "nullif(v, 'null')"
    assert "Row 2: The column v has JSON's null" in error
    assert advice in error
    query = f"(select id, {advice} as v from {source['table']}) x"
    assert migrate(source | {"table": query}, files, verifymigration=True).rows == 2


def test_negative_zero_arrives_or_is_refused_before_the_commit(db):
    keys, rows = db.keys(made(db, "v float8")), memory([{"v": 1.0}, {"v": -0.0}])
    keeps_it = keys["platform"] == "postgres" or (keys["platform"] == "mysql" and VERSION)
    result = migrate(rows, keys, verifymigration=True, fails=not keeps_it)
    assert keeps_it or "Row 2: The column v has a value" in result.error
    assert sorted(map(str, table_of(keys)["v"].to_pylist())) == ["-0.0", "1.0"] * bool(keeps_it)


def test_overwrite_keeps_indexes_and_views(db):
    table, view = made(db, "id integer", 1), new_name()
    db.sql(f"create unique index {new_name()} on {table} (id)")
    db.sql(f"create view {view} as select id from {table}")
    keys = db.keys(table, savemode="Overwrite")
    migrate(numbered(2, 3), keys, verifymigration=True)
    migrate(numbered(4, 4), keys, fails=True)
    assert "set addcolumns" in migrate(memory([{"x": 1}]), keys, fails=True).error
    assert ids(db, view) == [2, 3]


def test_overwrite_keeps_the_definition(db):
    table = made(db, "id integer\tcheck(id > 0), other text", "1, 'a'")
    migrate(numbered("2"), keys := db.keys(table, savemode="Overwrite"))
    migrate(numbered(-1), keys, fails=True)
    assert db.sql(f"select * from {table}") == [(2, None)]


def on_delete(db, table, statement):
    trigger = f"create trigger {(name := new_name())} after delete on {table} for each row"
    if db.keys()["platform"] == "postgres":
        body = f"$$ begin {statement}; return null; end $$"
        db.sql(f"create function {name}() returns trigger language plpgsql as {body}")
        db.sql(f"{trigger} execute function {name}()")
    else:
        db.sql(f"{trigger} begin {statement}; end")


@pytest.mark.parametrize("statement", ["delete from {}", "update {} set id = 0"])
def test_overwrite_fires_no_trigger_that_destroys_other_rows(db, statement):
    table, other = made(db, "id integer", 1), made(db, "id integer", 7)
    on_delete(db, table, statement.format(other))
    assert "trigger" in migrate(numbered(2), db.keys(table, savemode="Overwrite"), fails=True).error
    assert (ids(db, table), ids(db, other)) == ([1], [7])


def test_overwrite_fires_a_trigger_that_keeps_a_log(db):
    table, log = made(db, "id integer primary key", 1), made(db, "id integer")
    on_delete(db, table, f"insert into {log} values (old.id)")
    migrate(numbered(2), db.keys(table, savemode="Overwrite"))
    assert (ids(db, table), ids(db, log)) == ([2], [1])


@pytest.mark.parametrize("rule", ["cascade", "set null", "restrict"])
def test_overwrite_leaves_the_rows_that_refer_to_it(db, rule):
    parent = made(db, "id integer primary key", 1)
    child = made(db, f"id integer, foreign key (id) references {parent} (id) on delete {rule}", 1)
    error = migrate(numbered(1), db.keys(parent, savemode="Overwrite"), fails=True).error
    assert "foreign key" in error
    assert ids(db, child) == [1]


@pytest.mark.parametrize("columns", ["id integer", "id integer primary key"])
def test_a_table_can_be_its_own_source(db, columns):
    keys = db.keys(table := made(db, columns, 1, 2, 3))
    migrate(keys, keys | {"savemode": "Overwrite"})
    migrate(db.keys(f"(select id + 3 as id from {table}) x"), keys)
    migrate(db.keys(f"(select * from {table} where id > 2) as x"), keys | {"savemode": "Overwrite"})
    assert ids(db, table) == [3, 4, 5, 6]


def test_many_rows_go_from_table_to_table_in_one_database(db):
    first, second = db.keys(), db.keys()
    migrate(memory(pa.table({"id": range(40_000)})), first)
    migrate(first | {"jdbcoptions": {"FetchSize": "5000"}}, second)
    assert ids(db, second["table"]) == list(range(40_000))


def test_a_table_that_appears_meanwhile_is_not_replaced(db):
    keys, rows = db.keys(savemode="Overwrite"), pa.table({"id": [2]})
    load = end("destination", keys).load(rows.schema, is_distributed=True)
    with closing(load):
        receipt = load.write(rows.to_batches())
        migrate(numbered(1), keys)
        with pytest.raises(RetryableError, match="Another process created"):
            load.commit([receipt])
    assert ids(db, keys["table"]) == [1]


@pytest.mark.parametrize(
    ("key", "low", "high"), [("N", "0", "10"), ("n", "5", "5"), ("day", "2024-01-02", "2024-01-08")]
)
def test_partitions_split_and_do_not_filter(db, key, low, high):
    rows = [{"id": n, "n": n * 2 - 4, "day": date(2024, 1, n)} for n in range(1, 12)]
    table = pa.Table.from_pylist([*rows, {"id": 12}])
    migrate(memory(table), keys := db.keys())
    split = keys | {"primarykey": key, "lowerBound": low, "upperBound": high, "numPartitions": "3"}
    assert_holds(split, table)
    sizes = [sum(map(len, read())) for read in end("source", split).scan().partitions]
    assert len(sizes) == (2 if low == high else 3)
    assert all(sizes)


def test_the_documented_watermark_copies_each_row_once(db):
    events, marks = made(db, "id integer"), made(db, "low integer, high integer", "0, 0")
    example = re.search(r"(?s)```json(.*?)```", PAGE.read_text())[1]
    given = json.loads(example.replace("orders", events).replace("marks", marks))
    source = db.keys(
        given["table"],
        pre_migrate_commands=[{"query": given["pre_migrate_command"]}],
        post_migrate_command=given["post_migrate_command"],
    )
    copy = db.keys(made(db, "id integer check (id != 4)"))
    assert migrate(source, copy).rows == 0
    db.sql(f"insert into {events} values (1), (2)")
    assert migrate(source, copy).rows == 2
    db.sql(f"insert into {events} values (3), (4)")
    migrate(source, copy, fails=True)
    db.sql(f"update {events} set id = 5 where id = 4")
    assert [migrate(source, copy).rows for _ in range(2)] == [2, 0]
    assert ids(db, copy["table"]) == [1, 2, 3, 5]


def test_commands_pass_untouched_and_a_late_error_counts(db):
    table = made(db, "id text")
    insert = f"insert into {table} values ('100% :x %s ? {{y}}')"
    migrate(numbered(1), db.keys(post_migrate_command=f"{insert}; {insert};"))
    assert ids(db, table) == ["100% :x %s ? {y}"] * 2
    result = migrate(numbered(1), db.keys(pre_migrate_command="select 1; drop table z"), fails=True)
    assert result.error.startswith("In pre command 1")


def inline(sql, kind="long"):
    return f'inlineexprforjdbc{{{{"sql": "{sql}", "coltype": "{kind}"}}}}'


def test_inline_expressions_are_filled_after_the_pre_commands(db, monkeypatch):
    table = made(db, "id integer, name text", "1, 'a'", "2, 'o''b'", "3, 'o''b'")
    monkeypatch.setenv("TABLE", table)
    last, name = (
        inline("select max(id) from ${TABLE}"),
        inline(f"select max(name) from {table}", "string"),
    )
    source = db.keys(
        f"(select id from {table} where id < {last} and name = '{name}' and name not like '%:x') x",
        pre_migrate_command=f"insert into {table} values ({last} + 1, 'b')",
        **{"primarykey": "id", "lowerBound": 1, "upperBound": last, "numPartitions": 2},
    )
    assert sorted(table_of(source)["id"].to_pylist()) == [2, 3]
    for expression, reason in (
        (name, "between single quotes"),
        (inline("select null"), "coalesce"),
        (inline(f"select id from {table}"), "more than one row"),
    ):
        keys = db.keys(f"(select {expression} as a) x")
        assert reason in migrate(keys, memory(), fails=True).error


def test_a_query_can_come_from_a_file(db, tmp_path):
    table = made(db, "id integer", 1, 2)
    path = tmp_path / "query.sql"
    path.write_text(f"\ufeff-- Don't.\r\nselect id from {table}\r\nwhere id in (2);\r\n")
    assert table_of(db.keys(querys3sqlfile={"path": str(path)})).to_pylist() == [{"id": 2}]


def test_a_new_table_takes_the_chosen_types(db):
    types = {"createTableColumnTypes": "Price decimal(9, 2) not null, at date"}
    keys = db.keys(jdbcoptions=types)
    migrate(memory([{"price": "1.5", "at": date(2024, 1, 1)}]), keys)
    assert table_of(keys)["price"].type == pa.decimal128(9, 2)
    migrate(memory([{"price": None, "at": None}]), keys, fails=True)


@pytest.mark.outside
def test_json_that_a_query_works_on_is_text():
    source = memory(pa.table({"v": pa.array(['"a"'], values.JSON)}), alias="t")
    found = table_of(source, sql={"query": "select v as w, upper(v) x, string(v) y from t"})
    assert found.schema.types == [values.JSON, pa.string(), pa.string()]
    union = {"query": "select v from t union all select 'a'"}
    assert "The column v has a value" in migrate(source, memory(), sql=union, fails=True).error
