"""How this machine's Spark starts, who can reach it, and how it ends."""

import json
import re
import signal
import socket
import sqlite3
import sys
from contextlib import closing, suppress
from pathlib import Path

import pytest

from graph_core.errors import ConfigError, ServerError
from graphferry.migrations.engines.local import LocalEngine
from graphferry.runner.spark.session import connected
from tests.support.engine import until
from tests.support.processes import family
from tests.support.programs import graphferry, run, start
from tests.support.spark_server import SharedEngine, install_java

outside = pytest.mark.outside
TABLE = {"platform": "sqlite", "path": "in.sqlite", "table": "t", "alias": "t"}
ENDLESS = "select id from range(10000000000000) where xxhash64(id) = 0"


def write_job(query, *earlier):
    with closing(sqlite3.connect("in.sqlite")) as database, database:
        database.execute("create table t as select 1 id")
    last = {"source": TABLE, "destination": {"platform": "console"}, "sql": {"query": query}}
    Path("job.json").write_text(json.dumps({"migrations": [*earlier, last]}))


def java_that_says(text):
    Path("bin").mkdir()
    Path("bin/java").write_text(f"#!/bin/sh\necho '{text}' >&2\n")
    Path("bin/java").chmod(0o700)
    return str(Path.cwd())


def shown_of(pid, file="cmdline"):
    """What /proc shows of a process. Empty once it has ended."""
    with suppress(OSError):
        return Path(f"/proc/{pid}/{file}").read_text()
    return ""


@pytest.mark.parametrize("version", [None, "1.8.0_402", "11.0.22"])
def test_with_no_java_17_the_error_says_how_to_get_it_before_any_command_runs(version):
    emptying = TABLE | {"pre_migrate_command": "delete from t"}
    write_job("select * from t", {"source": emptying, "destination": {"platform": "console"}})
    home = version and java_that_says(f'MaxHeapSize=1000000000 openjdk version "{version}"')
    env = {"JAVA_HOME": home, "PATH": str(Path(sys.executable).parent), "COLUMNS": "300"}
    graphferry("migrate", "job.json", "--check", env=env)
    said = graphferry("migrate", "job.json", expect=1, env=env).stderr
    assert "needs Java 17 or later" in said
    assert "Install it with: " in said
    with closing(sqlite3.connect("in.sqlite")) as database:
        assert database.execute("select * from t").fetchall() == [(1,)]


def test_with_no_pyspark_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyspark", None)
    with (
        LocalEngine() as engine,
        pytest.raises(ConfigError, match=r"install .*\[spark\]'"),
    ):
        engine.evaluate("select 1")


def test_a_job_with_no_sql_does_not_even_import_pyspark():
    Path("in.csv").write_text("id\n1\n")
    source = {"platform": "filesystem", "path": "in.csv", "fileformat": "csv"}
    Path("job.json").write_text(json.dumps({"source": source, "destination": TABLE}))
    imports = run(sys.executable, "-Ximporttime", "-m", "local_cli", "migrate", "job.json").stderr
    assert ("pyarrow" in imports, "pyspark" in imports) == (True, False)


@outside
def test_a_spark_that_does_not_start_says_why(monkeypatch):
    install_java()
    monkeypatch.setenv("SPARK_DRIVER_MEMORY", "plenty")
    with LocalEngine() as engine, pytest.raises(ServerError, match=r"(?s)did not start.*plenty"):
        engine._address()


@outside
def test_a_user_with_no_name_can_run_sql_and_nothing_is_left_or_logged():
    nameless = ("unshare", "--map-user=54321", "--map-group=54321")
    if run(*nameless, "true", expect=None).returncode:
        pytest.skip("needs user namespaces")
    install_java()
    write_job("select id + 41 n from t")
    (scratch := Path("my [scratch]").absolute()).mkdir()
    done = run(*nameless, "graphferry", "migrate", "job.json", env={"TMPDIR": str(scratch)})
    assert "42" in done.stdout
    assert not re.search("WARN|INFO|log4j|Java", done.stdout + done.stderr)
    assert (list(scratch.iterdir()), len(list(Path().iterdir()))) == ([], 3)


@outside
def test_spark_listens_only_on_loopback_and_wants_its_token(monkeypatch, stack):
    spark = SharedEngine()._spark
    sockets = set()
    for file in (f for pid in family(spark.pid) for f in Path(f"/proc/{pid}/fd").glob("*")):
        with suppress(OSError):
            sockets.add(str(file.readlink()))
    tables = [Path("/proc/net", name).read_text() for name in ("tcp", "tcp6")]
    rows = [line.split() for line in "".join(tables).splitlines()]
    listening = [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]
    assert {address.partition(":")[0][-8:] for address in listening} == {"0100007F"}
    assert Path(spark.folder).stat().st_mode & 0o777 == 0o700

    with pytest.raises(Exception, match="UNAUTHENTICATED"), connected(f"{spark.address}0") as other:
        other.sql("select 1")
    proxy = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    monkeypatch.setenv("grpc_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
    monkeypatch.setenv("no_grpc_proxy", "none")
    with connected(spark.address) as session:
        assert session.conf.get("spark.authenticate") == "true"
        assert session.conf.get("spark.ui.enabled") == "false"


@outside
@pytest.mark.parametrize(
    ("moment", "number"),
    [("starting", signal.SIGKILL), ("running", signal.SIGKILL), ("running", signal.SIGINT)],
)
def test_killing_migrate_leaves_no_java_and_no_file_behind(moment, number):
    install_java()
    write_job(ENDLESS)
    (scratch := Path("scratch").absolute()).mkdir()
    env = {"TMPDIR": str(scratch), "DB_PASSWORD": "hunter2"}
    with start("migrate", "job.json", env=env) as migrate:
        try:
            until(lambda: any("deploy.SparkSubmit" in shown_of(p) for p in family(migrate.pid)))
            if moment == "running":
                until(lambda: list(scratch.glob("*/*/result")), 120)
            spark = family(migrate.pid)[1:]
            assert not any("hunter2" in shown_of(pid, "environ") for pid in spark)
        finally:
            migrate.send_signal(number)
        said = migrate.communicate()[1]
    until(lambda: not any(map(shown_of, spark)), 20)
    assert list(scratch.iterdir()) == []
    assert ("Interrupted. No rows were written." in said) == (number == signal.SIGINT)
    assert "WARN" not in said
