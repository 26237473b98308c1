import io
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from graphferry.migrations.job import job_file
from tests.support import mongodb_server, postgres_server, s3_server
from tests.support.migrations import run
from tests.support.mongodb_server import mongodb  # noqa: F401
from tests.support.postgres_server import postgres  # noqa: F401
from tests.support.programs import ROOT, graphferry
from tests.support.s3_server import s3  # noqa: F401
from tests.support.spark_server import spark_url  # noqa: F401

EXAMPLES = ROOT / "examples/migrations"


@pytest.mark.outside
def test_the_job_that_needs_no_server_loads_each_order_once():
    shutil.copytree(EXAMPLES, Path(), dirs_exist_ok=True, ignore=shutil.ignore_patterns("out"))
    job = job_file.read("no-server.json")
    assert [result.rows for result in run(job).migrations] == [4, 4]
    with Path("orders.csv").open("a") as orders:
        orders.write("1005,042,2026-03-04T00:00:00Z,3.00\n")
    assert [result.rows for result in run(job).migrations] == [5, 1]

    assert pq.read_table("out/orders/country=NP").sort_by("id").to_pylist()[1] == {
        "id": 1002,
        "placed_at": datetime(2026, 3, 2, 12, 20, tzinfo=UTC),
        "total": Decimal("0.10"),
        "name": "Ada",
    }
    with closing(sqlite3.connect("out/shop.sqlite")) as shop:
        assert shop.execute(
            "select id, total, name, country from orders order by 1"
        ).fetchall() == [
            (1001, 19.99, "Ada", "NP"),
            (1002, 0.1, "Ada", "NP"),
            (1003, 1250, "Zoë", "FR"),
            (1004, 0.2, "Lin", "NP"),
            (1005, 3, "Zoë", "FR"),
        ]


@pytest.mark.outside
def test_postgres_joins_mongodb_into_s3_on_either_engine(postgres, mongodb, s3, spark_url):  # noqa: F811
    postgres.sql("""
        drop schema if exists shop cascade;
        create schema shop;
        create table shop.orders as select id::bigint, customer_id, placed_at::timestamptz, total
        from (values (9007199254740993, 1, '2026-03-02 18:05+05:45', 1234567890123456789.01),
                     (2, 7, '2026-01-01 00:00Z', 0.10)) t (id, customer_id, placed_at, total)
    """)
    mongodb.client.drop_database("crm")
    mongodb.client.crm.customers.insert_many(
        [{"_id": 2, "name": "Ada"}, {"_id": 1, "name": "Zoë", "address": {"country": "FR"}}]
    )
    job = (EXAMPLES / "postgres-mongodb-s3.json").read_text()
    # The cluster's workers do not have this test's AWS variables.
    access = "".join(f'"{key}": "{value}", ' for key, value in s3.access.items())
    Path("on-spark.json").write_text(job.replace('"s3path"', f'{access}"s3path"'))
    env = {
        "PGHOST": "127.0.0.1",
        "PGPORT": str(postgres.port),
        "PGDATABASE": "postgres",
        "PGUSER": "postgres",
        "PGPASSWORD": postgres_server.PASSWORD,
        "MONGO_HOSTS": f"127.0.0.1:{mongodb.port}",
        "MONGO_USER": mongodb_server.LOGIN,
        "MONGO_PASSWORD": mongodb_server.PASSWORD,
        "AWS_ACCESS_KEY_ID": s3_server.KEY_ID,
        "AWS_SECRET_ACCESS_KEY": s3_server.SECRET,
        "AWS_ENDPOINT_URL": s3.access["s3_service_endpoint"],
    }
    on_spark = ["on-spark.json", "--engine", "spark", "--master", spark_url]
    for arguments in ([EXAMPLES / "postgres-mongodb-s3.json"], on_spark):
        folder = s3.folder()["s3path"]
        assert "verified" in graphferry("migrate", *arguments, env=env | {"BUCKET": folder}).stderr
        parts = [name for name in s3.names(folder) if name.endswith(".parquet")]
        bodies = [s3.get(f"{folder}/{name}")["Body"].read() for name in parts]
        rows = [row for body in bodies for row in pq.read_table(io.BytesIO(body)).to_pylist()]
        assert sorted(tuple(row.values()) for row in rows) == [
            (2, datetime(2026, 1, 1, tzinfo=UTC), Decimal("0.10"), None, None),
            (
                9007199254740993,
                datetime(2026, 3, 2, 12, 20, tzinfo=UTC),
                Decimal("1234567890123456789.01"),
                "Zoë",
                "FR",
            ),
        ]
