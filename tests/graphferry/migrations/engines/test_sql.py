"""SQL on the local Spark that all tests share."""

import json
from contextlib import ExitStack
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from threading import Event

import pyarrow as pa
import pytest

from graph_core.errors import ConfigError
from graphferry.migrations.platform_api import Scan
from tests.support import queries
from tests.support.migrations import memory, migrate, run, table_of
from tests.support.spark_server import SharedEngine

pytestmark = pytest.mark.outside


@pytest.fixture
def engine():
    with SharedEngine() as engine:
        yield engine


def folder(path, **keys):
    return {"platform": "filesystem", "path": path, "fileformat": "json", **keys}


def ids_in(path):
    lines = [line for part in Path(path).glob("*.json") for line in part.read_text().splitlines()]
    return sorted(json.loads(line)["id"] for line in lines)


@pytest.mark.parametrize("query", queries.CASES)
def test_a_query_gives_the_rows_or_the_error_of_spark(engine, query):
    queries.check(engine, query, queries.CASES[query])


def test_decimal_shares_add_up_and_a_sum_that_overflows_fails():
    totals = pa.array([Decimal(n) for n in range(1, 1001)], pa.decimal128(12, 2))
    sql = {"query": "select total / sum(total) over () share from a"}
    shares = table_of(memory(pa.table({"total": totals}), alias="a"), sql=sql)["share"].to_pylist()
    assert abs(sum(shares) - 1) < Decimal("1e-20")

    large = pa.array([Decimal("9e19")] * 3, pa.decimal128(38, 18))
    source, sql = memory(pa.table({"n": large}), alias="a"), {"query": "select sum(n) n from a"}
    assert "OVERFLOW" in migrate(source, folder("out"), sql=sql, fails=True).error


@pytest.mark.parametrize(
    ("expression", "bad"), [("cast(v as int)", "it's private"), ("cast(v as tinyint)", 7654)]
)
def test_a_value_that_a_query_cannot_cast_is_named_by_row_and_column(expression, bad):
    source = memory(pa.table({"other": [bad] * 3, "v": [None, None, bad]}), alias="a")
    sql = {"query": f"select {expression} n from a"}
    error = migrate(source, folder("out"), sql=sql, fails=True).error
    assert "Row 3 of a has that value in v." in error
    assert str(bad)[-4:] not in error


def test_a_blank_file_replaces_nothing_through_a_query():
    migrate(memory([{"id": 1}]), out := folder("out", savemode="Overwrite"))
    Path("in.json").touch()
    source, sql = folder("in.json", alias="a", schema="id INT"), {"query": "select id from a"}
    assert "no rows and no columns" in migrate(source, out, sql=sql, fails=True).error
    assert ids_in("out") == [1]


def test_a_property_for_old_parquet_files_shifts_no_date():
    source, sql = memory(old := pa.table({"day": [date(1000, 1, 1)]}), alias="a"), "from a"
    legacy = {"spark.sql.parquet.datetimeRebaseModeInRead": "LEGACY"}
    assert table_of(source, sql={"query": sql}, properties=legacy).to_pylist() == old.to_pylist()


def test_rows_keep_the_order_of_order_by_across_the_parts_of_a_result():
    settings = {"spark.sql.shuffle.partitions": 12, "spark.sql.adaptive.enabled": False}
    source, sql = memory(pa.table({"id": range(999)}), alias="a"), "select * from a order by -id"
    found = table_of(source, sql={"query": sql}, properties=settings)
    assert found["id"].to_pylist() == list(reversed(range(999)))


def test_the_delta_of_the_guide_starts_from_nothing_and_adds_only_what_is_new():
    query = "select source.* from source LEFT JOIN destination on source.id= destination.id "
    for ids, added in (([1, 2], 2), ([2, 3, 1], 1), ([3], 0)):
        sources = [
            memory([{"id": n, "name": "x"} for n in ids], alias="source"),
            folder("./out/", alias="destination"),
        ]
        sql = {"query": query + "where destination.id is null"}
        assert migrate(sources, folder("out"), sql=sql).rows == added
    assert ids_in("out") == [1, 2, 3]


def test_only_the_destination_may_be_missing():
    sql = {"query": "select * from a"}
    result = migrate(folder("typo", alias="a"), folder("out"), sql=sql, fails=True)
    assert "typo" in result.error
    assert not Path("out").exists()


def test_a_query_may_replace_its_own_source_and_a_failure_leaves_it():
    migrate(memory([{"id": 1}, {"id": 2}]), folder("out"))
    ends = folder("out", alias="a"), folder("out", savemode="Overwrite")
    migrate(*ends, sql={"query": "select id * 10 id from a"}, verifymigration=True)
    migrate(*ends, sql={"query": "select 1 / (id - 20) id from a"}, fails=True)
    assert ids_in("out") == [10, 20]


def test_a_source_that_fails_midway_fails_the_query():
    sources = [
        memory([{"id": 1}], alias="a"),
        memory([{"id": 1}], alias="b", then_raise=OSError("cut")),
    ]
    sql = {"query": "select a.id from a join b on a.id = b.id"}
    result = migrate(sources, folder("out"), sql=sql, fails=True)
    assert result.error.endswith(": cut. No rows were written.")


def test_a_silent_source_does_not_hold_up_the_failure_of_another(engine):
    released, waits = Event(), []
    schema = pa.schema({"id": pa.int64()})

    def silent():
        waits.append(released.wait(30))
        return []

    scans = {"a": Scan(schema, [silent]), "b": Scan(schema, [lambda: 1 / 0])}
    with ExitStack() as stack, pytest.raises(ZeroDivisionError):
        list(engine.query("select a.id from a, b", scans, {}, stack).batches())
    assert waits == []
    released.set()


def test_a_column_that_spark_cannot_hold_is_refused_if_the_query_may_use_it():
    wide = pa.array([Decimal(10**50)], pa.decimal256(60, 0))
    fine = pa.array([1], pa.timestamp("ns"))
    source = memory(pa.table({"id": pa.array([2**64 - 1], pa.uint64()), "wide": wide}), alias="a")
    found = table_of(source, sql={"query": "select count(*) * id n from a group by id"})
    assert found.to_pylist() == [{"n": 2**64 - 1}]
    counted = {"query": "select count(*) n from a"}
    assert table_of(memory(pa.table({"w": wide}), alias="a"), sql=counted)["n"].to_pylist() == [1]
    for source, name in ((source, "wide"), (memory(pa.table({"fine": fine}), alias="a"), "fine")):  # noqa: B020
        result = migrate(source, folder("o"), sql={"query": "select * from a"}, fails=True)
        assert f"The column {name} " in result.error
    assert result.error.startswith("Row 1: ")


def test_two_columns_of_one_name_are_refused():
    sources = [memory([{"id": 1}], alias=alias) for alias in "ab"]
    sql = {"query": "select a.*, b.* from a join b on a.id = b.id"}
    result = migrate(sources, folder("out"), sql=sql, fails=True)
    assert "more than one column named id" in result.error


def test_many_rows_pass_through_a_python_function():
    source = memory(pa.table({"id": range(50_000)}), alias="a")
    sql = {"query": "select id, validateUUID(cast(id as string)) v from a"}
    assert sorted(table_of(source, sql=sql)["id"].to_pylist()) == list(range(50_000))


def test_the_query_may_be_in_a_file_and_is_checked_too():
    source, sql = memory([{"id": 1}], alias="a"), {"query": "", "inputfile": {"path": "q.sql"}}
    Path("q.sql").write_bytes("\ufeff-- Zoë's\r\nselect id + 1 n\r\nfrom a;\r\n".encode())
    assert table_of(source, sql=sql).to_pylist() == [{"n": 2}]
    Path("q.sql").write_text("select * from a where id = null")
    assert "IS NULL" in migrate(source, folder("o"), sql=sql, fails=True).error


def test_inline_expressions_are_filled_before_the_run(engine):
    path = (
        "inlineexpr{{select year(current_date())}}/inlineexpr{{select 'a', 1.50, date'2020-01-02'}}"
    )
    migrate(memory([{"id": 1}]), folder(path))
    assert ids_in(f"{datetime.now(UTC).year}/a,1.50,2020-01-02") == [1]
    assert engine.evaluate("select timestamp'2020-01-02 03:04:05'") == "2020-01-02 03:04:05"
    job = {"source": memory([{"id": 1}]), "destination": folder("a/inlineexpr{{select null}}")}
    with pytest.raises(ConfigError, match="gave null"):
        run(job, engine)
