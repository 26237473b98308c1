"""Starts Apache Spark on this machine, for the length of one job.

This file also runs as the supervisor: a process that starts Spark's JVM, and kills it and removes
its folder when its own input is closed. That happens however graphferry ends, SIGKILL included.
"""

import os
import re
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from graph_core.errors import ConfigError, ServerError

OLDEST_JAVA = 17
_INSTALL_JAVA = (
    "brew install --cask temurin@17"
    if sys.platform == "darwin"
    else "sudo apt-get install default-jre-headless (or: sudo dnf install java-21-openjdk-headless)"
)
_PASSED_ON = ("PATH", "JAVA_", "SPARK_DRIVER_MEMORY", "PYTHON", "LD_", "DYLD_", "LANG", "LC_")
"""Spark gets only the variables whose names begin so, since a query could read a secret one."""
_JVM_OPTIONS = (
    "-Djava.io.tmpdir=.",
    "-XX:-UsePerfData",  # Its file would outlast a killed JVM.
    "-XX:+UseParallelGC",
    "-XX:MetaspaceSize=256m",
    # The optimizing compiler skips Spark's start, and still takes the loops over rows.
    "-XX:Tier4InvocationThreshold=100000",
    "-XX:Tier4MinInvocationThreshold=20000",
    "-XX:Tier4CompileThreshold=200000",
    "-XX:Tier4BackEdgeThreshold=500000",
)
_SETTINGS = {
    "spark.master": "local[*]",
    "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
    "spark.connect.grpc.binding.address": "127.0.0.1",
    "spark.connect.grpc.binding.port": "0",
    "spark.authenticate": "true",  # Spark's own ports, which the token does not cover.
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "OFF",
    "spark.connect.session.manager.defaultSessionTimeout": "-1",  # A source may take hours.
    "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
    # Parquet only carries the rows, so none of its conversions or shortcuts may apply.
    "spark.sql.parquet.filterPushdown": "false",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.parquet.compression.codec": "lz4_raw",
    "spark.driver.extraJavaOptions": " ".join(_JVM_OPTIONS),
}


class LocalSpark:
    """A Spark Connect server on loopback. It starts at once, in the background."""

    def __init__(self) -> None:
        memory = _memory_for_java()
        self.folder = Path(tempfile.mkdtemp(prefix="graphferry-"))
        """Only this user can open it."""
        self._token = secrets.token_hex(32)
        variables = {name: v for name, v in os.environ.items() if name.startswith(_PASSED_ON)}
        variables.setdefault("SPARK_DRIVER_MEMORY", memory)
        variables |= {
            "SPARK_CONNECT_AUTHENTICATE_TOKEN": self._token,
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
            "PYSPARK_PYTHON": sys.executable,
            "TMPDIR": str(self.folder),
        }
        with (self.folder / "log").open("wb") as log:
            self._supervisor = subprocess.Popen(
                [sys.executable, "-P", __file__, self.folder],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=self.folder,
                env=variables,
                start_new_session=True,  # Ctrl-C is for graphferry, which then ends Spark.
            )

    @cached_property
    def address(self) -> str:
        """The server's address. The first use waits until it listens."""
        assert self._supervisor.stdout
        if port := self._supervisor.stdout.readline().decode().strip():
            return f"ipv4:127.0.0.1:{port};token={self._token}"
        said = (self.folder / "log").read_text(errors="replace")
        said = re.sub(r"(?m)^(\s|Traceback).*\n", "", said)  # The frames of stack traces.
        raise ServerError(f"Spark did not start. It said: {said.strip()[-1000:]}")

    def close(self) -> None:
        self._supervisor.communicate()


def _memory_for_java() -> str:
    """Gives half of the memory, as Java counts it in a container too. Refuses an old Java."""
    java = Path(os.environ["JAVA_HOME"], "bin/java") if os.environ.get("JAVA_HOME") else "java"
    command = [java, "-XX:MaxRAMPercentage=50", "-XX:+PrintCommandLineFlags", "-version"]
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        said = done.stdout + done.stderr
    except OSError:
        said = ""
    version, heap = re.search(r'version "(\d+)', said), re.search(r"MaxHeapSize=(\d+)", said)
    if not (version and heap and int(version[1]) >= OLDEST_JAVA):
        where = "on the PATH" if java == "java" else f"in JAVA_HOME ({os.environ['JAVA_HOME']})"
        raise ConfigError(
            f"SQL runs on Apache Spark, which needs Java {OLDEST_JAVA} or later, and there is none "
            f"{where}. Install it with: {_INSTALL_JAVA}"
        )
    return f"{int(heap[1]) >> 20}m"


def _supervise(folder: Path) -> None:
    """Runs Spark until the input ends, in a process group that one signal ends at any moment."""
    signal.signal(signal.SIGTERM, lambda *_: None)  # systemd sends it to graphferry and to this.
    command = [sys.executable, "-P", __file__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0) as spark:
        os.close(1)  # If Spark fails, whoever waits for its port sees the output end.
        sys.stdin.read()
        with suppress(OSError):
            os.killpg(spark.pid, signal.SIGKILL)
    shutil.rmtree(folder, ignore_errors=True)


def _serve() -> None:
    """Starts Spark Connect and prints its port. The JVM ends when this process does."""
    from pyspark import SparkConf, SparkContext
    from pyspark.java_gateway import launch_gateway

    settings = SparkConf().setAll(_SETTINGS.items())
    # Ivy and Hadoop each fail for a user who has no name and no home, as in many containers.
    settings.set("spark.jars.ivy", str(Path.cwd()))
    gateway = launch_gateway(settings, {"stdout": sys.stderr})
    users = gateway.jvm.org.apache.hadoop.security.UserGroupInformation
    users.setLoginUser(users.createRemoteUser("graphferry"))
    SparkContext(conf=settings, gateway=gateway)
    connect = getattr(gateway.jvm.org.apache.spark.sql.connect.service, "SparkConnectService$")
    print(getattr(connect, "MODULE$").localPort(), flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    _supervise(Path(sys.argv[1])) if sys.argv[1:] else _serve()
