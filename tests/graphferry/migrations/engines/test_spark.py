"""On a real standalone master with one worker."""

import json
import os
import pickle
import signal
from decimal import Decimal
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from graph_core.errors import GraphferryError
from graphferry.migrations.engines.spark.engine import ClusterEngine
from graphferry.migrations.platform_api import Load, Scan
from graphferry.migrations.rows import scan_of
from graphferry.runner.spark.session import connected
from tests.support import migrations, queries
from tests.support.engine import until
from tests.support.migrations import AWKWARD, assert_holds, migrate
from tests.support.mongodb_server import mongodb  # noqa: F401
from tests.support.postgres_server import PASSWORD, postgres  # noqa: F401
from tests.support.programs import start
from tests.support.spark_server import spark_logs, spark_url  # noqa: F401

pytestmark = pytest.mark.outside


@pytest.fixture
def engine(spark_url):  # noqa: F811
    with ClusterEngine(spark_url) as engine:
        yield engine


def parquet(table, parts=2, **keys):
    folder = Path(uuid4().hex).absolute()
    folder.mkdir()
    for number, batch in enumerate(table.to_batches(-(-len(table) // parts))):
        pq.write_table(pa.table(batch), folder / f"{number}.parquet")
    return {"platform": "filesystem", "path": str(folder), "fileformat": "parquet", **keys}


def test_a_cluster_gives_the_same_answers_as_this_machine(engine, stack, monkeypatch):
    session = engine._session({}, stack)  # Each new one takes seconds to start its Pythons.
    monkeypatch.setattr(engine, "_session", lambda *_: session)
    for query, expected in queries.CASES.items():
        queries.check(engine, query, expected)


def test_with_no_sql_any_column_passes(engine, postgres):  # noqa: F811
    table = AWKWARD.append_column("wide", pa.array([Decimal(10**50 + 1)] * 8, pa.decimal256(60, 0)))
    destination = postgres.keys()
    result = migrate(parquet(table), destination, engine=engine, verifymigration=True)
    assert (result.rows, result.verification) == (8, "passed")
    assert_holds(destination, table)


def test_a_worker_that_fails_says_why_and_nothing_is_written(engine, postgres):  # noqa: F811
    source = postgres.keys("(select 1 / (5 - n) id from generate_series(1, 9) n) x", alias="a")
    out = {"platform": "filesystem", "path": str(Path("out").absolute()), "fileformat": "json"}
    result = migrate(source, out, sql={"query": "select * from a"}, engine=engine, fails=True)
    assert result.error.startswith("postgres 127.0.0.1")
    assert result.error.endswith("division by zero. No rows were written.")
    assert list(Path().rglob("*.json")) == []


def dying_once(marker):
    """A partition whose worker is killed after its first rows, on the first attempt."""

    def batches():
        yield pa.record_batch({"id": [1, 2]})
        if not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        yield pa.record_batch({"id": [3]})

    return Scan(pa.schema({"id": pa.int64()}), [batches, lambda: [pa.record_batch({"id": [4]})]])


def test_a_retried_task_duplicates_no_row(engine, postgres, stack, tmp_path):  # noqa: F811
    keys = postgres.keys()
    destination, rows = (
        migrations.end("destination", keys),
        engine.rows(dying_once(tmp_path / "died"), stack),
    )
    load = destination.load(rows.schema, is_distributed=True)
    load.commit(rows.write(load, destination, lambda _: None))
    load.close()
    assert (tmp_path / "died").exists()
    assert postgres.sql(f"select id from {keys['table']} order by 1") == [(1,), (2,), (3,), (4,)]


def test_a_task_that_can_neither_stage_nor_upsert_is_not_retried(engine, stack, tmp_path):
    class Appending(Load):
        repeat = "unsafe"

        def write(self, batches):
            for batch in batches:
                with (tmp_path / "log").open("a") as log:
                    print(*batch["id"].to_pylist(), file=log)
                os.kill(os.getpid(), signal.SIGKILL)

    load, batch = Appending(), pa.record_batch({"id": [1, 2]})
    rows = engine.rows(Scan(batch.schema, [lambda: [batch]]), stack)
    with pytest.raises(GraphferryError, match="could write its rows twice"):
        rows.write(load, migrations.end("destination", {"platform": "console"}), lambda _: None)
    assert ((tmp_path / "log").read_text(), load.in_doubt) == ("1 2\n", None)


def test_one_key_in_two_tasks_is_refused_before_any_write(engine, mongodb):  # noqa: F811
    keys = mongodb.keys()
    result = migrate(parquet(pa.table({"_id": [1, 2, 3, 1]})), keys, engine=engine, fails=True)
    assert "Two rows have the same _id" in result.error
    assert mongodb.collection(keys).count_documents({}) == 0


def test_hive_is_written_and_read(engine, spark_url):  # noqa: F811
    name = f"t{uuid4().hex}"
    hive = {"platform": "hive", "database": "default", "table": name, "partitions": True}
    with connected(spark_url) as spark:
        columns = "(id bigint, total decimal(9, 2)) partitioned by (day string) stored as orc"
        spark.sql(f"create table {name} {columns}")

    def rows(*found, names=("day", "id", "total")):
        return parquet(pa.table(list(zip(*found, strict=True)), names=names), parts=1)

    migrate(rows(("mon", "1", Decimal("1.5")), ("tue", "2", Decimal(2))), hive, engine=engine)
    overwrite = hive | {"savemode": "Overwrite"}
    by_position = rows((2**63 - 1, Decimal("0.25"), "tue"), names=["a", "b", "c"])
    migrate(by_position, overwrite, engine=engine, verifymigration=True)
    result = migrate(rows(("mon", 9, Decimal("0.125"))), overwrite, engine=engine, fails=True)
    assert "total has a value that decimal(9,2) cannot hold" in result.error
    result = migrate(rows(("", 9, Decimal(1))), hive, engine=engine, fails=True)
    assert "empty text in day" in result.error

    out = {"platform": "filesystem", "path": str(Path("out").absolute()), "fileformat": "parquet"}
    source = {"platform": "hive", "query": f"select * from default.{name}", "alias": "h"}
    migrate(source, out, sql={"query": "select * from h"}, engine=engine)
    assert pq.read_table("out").sort_by("id").to_pylist() == [
        {"id": 1, "total": Decimal("1.5"), "day": "mon"},
        {"id": 2**63 - 1, "total": Decimal("0.25"), "day": "tue"},
    ]


def test_ctrl_c_leaves_nothing_staged_and_no_password_in_the_logs_of_spark(postgres, spark_url):  # noqa: F811
    login, password = f"u{uuid4().hex}", uuid4().hex
    postgres.sql(f"create role {login} superuser login password '{password}'")
    keys = {"login": login, "password": password}
    source = postgres.keys("(select 1 id from pg_sleep(200)) x", alias="a", **keys)
    job = {
        "source": source,
        "sql": {"query": "select * from a"},
        "destination": postgres.keys(**keys),
    }
    Path("job.json").write_text(json.dumps(job))
    sleeping = (
        f"select pid from pg_stat_activity where usename = '{login}' and wait_event = 'PgSleep'"
    )
    with start("migrate", "job.json", "--engine", "spark", "--master", spark_url) as process:
        until(lambda: postgres.sql(sleeping), 120)
        process.send_signal(signal.SIGINT)
        assert "Interrupted. No rows were written." in process.communicate()[1]
    assert postgres.sql(f"select tablename from pg_tables where tableowner = '{login}'") == []
    assert [log for log in spark_logs() if password.encode() in log.read_bytes()] == []


def test_a_plan_holds_no_password_since_spark_may_log_it(engine, postgres, stack):  # noqa: F811
    scan = scan_of(migrations.end("source", postgres.keys("(select 1 id) x")))
    frame = engine.rows(scan, stack)._through(iter, "id int")
    plan = frame._plan.to_proto(frame.sparkSession.client).SerializeToString()
    assert PASSWORD.encode() in pickle.dumps(scan)
    assert PASSWORD.encode() not in plan
