import json
import signal
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.programs import graphferry, start

CSV = {"platform": "filesystem", "path": "in.csv", "fileformat": "csv"}
OUT = {"platform": "filesystem", "path": "out", "fileformat": "json"}


def write_job(*migrations, **keys):
    Path("in.csv").write_text("id\n1\n2\n")
    Path("job.json").write_text(json.dumps({"migrations": migrations, **keys}))


def test_a_failure_fails_the_job_and_the_table_and_report_list_both_outcomes():
    missing = CSV | {"path": "typo.csv"}
    write_job({"source": missing, "destination": OUT}, {"source": CSV, "destination": OUT})
    done = graphferry("migrate", "job.json", "--report", "r.json", expect=1, env={"COLUMNS": "300"})
    report = json.loads(Path("r.json").read_text())
    outcomes = [(result["status"], result["rows"]) for result in report["migrations"]]
    assert (report["status"], outcomes) == ("failed", [("failed", 0), ("succeeded", 2)])
    lines = done.stderr.splitlines()
    assert [line.split()[-1] for line in lines[2:4]] == ["failed", "succeeded"]
    assert (lines[-1], done.stdout) == ("Error: 1 of 2 migrations failed.", "")


def test_check_connects_to_nothing_and_names_the_variables_that_a_run_needs():
    server = {"platform": "postgres", "server": "127.0.0.1", "port": "${DB_PORT}", "table": "t"}
    server |= {"database": "d", "login": "me", "password": "${DB_PASSWORD}"}
    write_job({"source": server, "destination": OUT}, cluster={"pipelinename": "p"})
    assert graphferry("migrate", "job.json", "--check").stderr.splitlines() == [
        "A run will need these environment variables: DB_PASSWORD, DB_PORT.",
        "job.json is valid: 1 migration.",
    ]
    assert "${DB_PORT} is used, but that" in graphferry("migrate", "job.json", expect=1).stderr


def test_hive_needs_spark_and_spark_needs_an_address():
    write_job({"source": {"platform": "hive", "query": "select 1"}, "destination": OUT})
    assert "needs --engine spark" in graphferry("migrate", "job.json", expect=1).stderr
    assert "--master" in graphferry("migrate", "job.json", "--engine", "spark", expect=2).stderr


@pytest.mark.parametrize("is_parallel", [False, True])
def test_an_interrupt_leaves_the_old_rows_and_nothing_staged(is_parallel):
    write_job({"source": CSV, "destination": OUT})
    graphferry("migrate", "job.json")
    before = sorted(Path().rglob("*"))
    endless = "(with recursive n(id) as (select 1 union all select id + 1 from n) select id from n)"
    source = {"platform": "sqlite", "path": "in.sqlite", "table": "t"}
    with closing(sqlite3.connect("in.sqlite")) as database, database:
        database.execute(f"create table t as select id from {endless} limit 1500000")
    ends = {"source": source, "destination": OUT | {"savemode": "Overwrite"}}
    write_job(ends, parallelmigrations=is_parallel)
    with start("migrate", "job.json") as process:
        while len(list(Path().rglob("*"))) == len(before) + 1:
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert "Interrupted. No rows were written." in process.communicate()[1]
    assert process.returncode == 130
    assert sorted(Path().rglob("*")) == sorted([*before, Path("in.sqlite")])
