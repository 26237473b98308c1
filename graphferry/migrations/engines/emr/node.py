"""The step on the primary node: starts Spark Connect on loopback, and runs the job on it."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from graph_core.errors import GraphferryError
from graphferry import worker
from graphferry.migrations.credentials import aws
from graphferry.migrations.engines.emr.staging import StagedJob, Staging
from graphferry.migrations.reports.model import MigrationReport

Process = subprocess.Popen[bytes]
Variables = dict[str, str]

START_SECONDS, STOP_SECONDS, CHECK_SECONDS = 900, 90, 3
_SETTINGS = {
    "spark.master": "yarn",
    "spark.log.level": "WARN",
    "spark.driver.memory": "2g",
    "spark.executor.cores": "2",
    "spark.executor.memory": "3g",
    "spark.executor.memoryOverhead": "2g",  # Python's workers live in this.
    "spark.dynamicAllocation.enabled": "true",
    "spark.dynamicAllocation.shuffleTracking.enabled": "true",
    # EMR's Hadoop settings name classes that only EMR's own Spark has.
    "spark.hadoop.yarn.timeline-service.enabled": "false",
    "spark.hadoop.io.compression.codecs": "org.apache.hadoop.io.compress.DefaultCodec",
}


def main(root: str, run: str, region: str) -> int:
    staging = Staging(root, run, region)
    sealed = staging.sealed_job()  # If it is gone, the run was stopped, or a twin step has run it.
    try:
        staged = staging.unseal(sealed)
        with suppress(GraphferryError):  # The launcher does it too, if it lives.
            staging.delete_key()
        with TemporaryDirectory() as folder, chdir(folder):
            report = _migrate(staged, region, _watch(staging))
    except GraphferryError as error:
        report = MigrationReport(status="failed", error=str(error))
    with suppress(GraphferryError):
        staging.delete_job()
    staging.send_report(report.to_json())
    return int(report.status != "succeeded")


def _watch(staging: Staging) -> Callable[[], bool]:
    """Gives a function that tells whether to stop.

    It also looks for the staged job, since a cancellation may never reach this process.
    """
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: signals.append(number))

    def is_stopped() -> bool:
        try:
            staging.sealed_job()
        except GraphferryError as error:
            return isinstance(error, aws.NotFoundError) or bool(signals)
        return bool(signals)

    return is_stopped


def _migrate(staged: StagedJob, region: str, is_stopped: Callable[[], bool]) -> MigrationReport:
    """Runs Spark and the job, with their files in the working folder."""
    job, report = Path("job.json"), Path("report.json")
    job.write_text(staged.job, "utf-8")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    regions = dict.fromkeys(("AWS_REGION", "AWS_DEFAULT_REGION"), region)
    with _running(*_spark(staged, port, regions)) as spark:
        deadline = time.monotonic() + START_SECONDS
        while not _is_open(port):
            if is_stopped():
                raise GraphferryError("The step was stopped. No rows were written.")
            if _ends_soon(spark) or time.monotonic() > deadline:
                raise GraphferryError("Spark did not start on the cluster. No rows were written.")
        master = f"sc://127.0.0.1:{port}"
        arguments = {"job": job.name, "engine": "spark", "master": master, "report": report.name}
        request = worker.request("migrate", arguments, staged.environment)
        variables = worker.VARIABLES | regions | staged.spark_environment
        with _running(worker.COMMAND, variables, request) as migrate:
            while not (_ends_soon(migrate) or is_stopped()):
                pass
    outcome = MigrationReport.from_json(report.read_bytes()) if report.exists() else None
    if not (outcome and outcome.ended_at):  # A run writes a first report as it starts.
        raise GraphferryError(
            f"The job's process ended with code {migrate.returncode} and no report. "
            "Some rows may have been written."
        )
    return outcome


def _spark(staged: StagedJob, port: int, regions: Variables) -> tuple[list[str], Variables]:
    """Gives Spark's command and variables. Settings go in a file, since they may hold secrets."""
    home = staged.spark_environment.get("SPARK_HOME", str(files("pyspark")))
    everywhere = regions | {"SPARK_HOME": home, "PYSPARK_PYTHON": sys.executable}
    if java := min(Path("/usr/lib/jvm").glob("java-17-amazon-corretto*"), default=None):
        everywhere["JAVA_HOME"] = str(java)
    settings = _SETTINGS | {"spark.yarn.jars": f"local:{home}/jars/*"}
    for scope in ("executorEnv", "yarn.appMasterEnv"):
        settings |= {f"spark.{scope}.{name}": value for name, value in everywhere.items()}
    settings |= staged.spark_settings
    settings["spark.connect.grpc.binding.address"] = "127.0.0.1"
    settings["spark.connect.grpc.binding.port"] = str(port)
    lines = (f"{key}={json.dumps(value)[1:-1]}\n" for key, value in settings.items())
    Path("spark.conf").write_text("".join(lines), "utf-8")
    command = [f"{home}/bin/spark-submit", "--properties-file", "spark.conf"]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
    return command, everywhere | {"HADOOP_CONF_DIR": "/etc/hadoop/conf"} | staged.spark_environment


@contextmanager
def _running(command: Sequence[str], env: Variables, request: bytes = b"") -> Iterator[Process]:
    process = subprocess.Popen(command, stdin=subprocess.PIPE, env=os.environ | env)
    try:
        assert process.stdin
        with suppress(OSError), process.stdin:  # If it has died, its exit code says so.
            process.stdin.write(request)
        yield process
    finally:
        process.terminate()
        if not _ends_soon(process, STOP_SECONDS):
            process.kill()
            process.wait()


def _ends_soon(process: Process, seconds: float = CHECK_SECONDS) -> bool:
    with suppress(subprocess.TimeoutExpired):
        process.wait(seconds)
    return process.returncode is not None


def _is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
