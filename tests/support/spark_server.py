"""Apache Spark: the local one, and a cluster with one worker and a Hive metastore."""

import subprocess
import sys
import tempfile
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from types import SimpleNamespace

import pytest

from graphferry.migrations.engines import local
from graphferry.migrations.engines.local_spark import LocalSpark
from tests.support import servers

_NO_CLOUD = {"AWS_EC2_METADATA_DISABLED": "true"}
_QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


def install_java():
    servers.from_debian("java", "default-jre-headless")


class SharedEngine(local.LocalEngine):
    """The default engine. All tests share its Spark, which starts with the first query."""

    @cached_property
    def _spark(self):
        return SimpleNamespace(**servers.shared("local-spark", _start_local))


def _start_local(folder):
    install_java()
    spark = LocalSpark()
    # Spark lives while its supervisor's input is open, which this holds until the tests end.
    holder = f'tail --pid {servers.OWNER} -f /dev/null; rm -r "$0"'
    quiet = {"stdin": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "start_new_session": True}
    subprocess.Popen(["sh", "-c", holder, folder], stdout=spark._supervisor.stdin, **quiet)
    return {"address": spark.address, "folder": str(spark.folder), "pid": spark._supervisor.pid}


def _start(folder):
    install_java()
    home, (master, worker, connect) = files("pyspark"), [servers.free_port() for _ in range(3)]
    env = _NO_CLOUD | {
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_DIRS": str(folder),
        "PYSPARK_PYTHON": sys.executable,
        "PYSPARK_DRIVER_PYTHON": sys.executable,
        "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
        "JAVA_TOOL_OPTIONS": _QUICK_JVM,
    }
    url = f"spark://127.0.0.1:{master}"

    def daemon(name, port, *more):
        command = [home / "bin/spark-class", f"org.apache.spark.deploy.{name}", "-h", "127.0.0.1"]
        servers.launch(folder, [*command, "-p", port, "--webui-port", 0, *more], port=port, env=env)

    daemon("master.Master", master)
    daemon("worker.Worker", worker, "-c", 2, "-m", "2g", "-d", folder / "work", url)
    settings = {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": connect,
        "spark.sql.catalogImplementation": "hive",
        "spark.sql.shuffle.partitions": 2,
        "spark.task.maxFailures": 2,
        "spark.ui.enabled": "false",
    }
    command = [home / "bin/spark-submit", "--master", url]
    command += [word for key, value in settings.items() for word in ("--conf", f"{key}={value}")]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
    servers.launch(folder, command, port=connect, env=env)
    return f"sc://127.0.0.1:{connect}"


def spark_logs():
    [folder] = Path(tempfile.gettempdir()).glob(f"graphferry-spark-{servers.OWNER}-*")
    return [folder / "log", *folder.glob("work/*/*/std*")]


@pytest.fixture(scope="session")
def spark_url():
    return servers.shared("spark", _start)
