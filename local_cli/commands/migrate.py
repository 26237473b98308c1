"""`graphferry migrate`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from graph_core import extras, secrets
from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject
from graphferry.migrations.delivery import Delivery
from graphferry.migrations.reports.mail import Recipients
from graphferry.migrations.reports.model import Report, now
from graphferry.runner.spark.session import require_client
from local_cli import spark_flags, terminal
from local_cli.display import migration_progress

if TYPE_CHECKING:
    from graphferry.migrations.engines.base import Engine

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("migrate")
@click.argument("job", type=_FILE)
@click.option("--check", is_flag=True, help="Check the job, and connect to nothing.")
@click.option(
    "--engine",
    type=click.Choice(["local", "spark", "emr"]),
    default="local",
    show_default=True,
    help="Run here, on the Spark cluster at --master, or on the job's EMR cluster.",
)
@spark_flags.master_option
@click.option(
    "--report", "report_path", type=_FILE, help="Write the outcome here: as JSON, or to FILE.html."
)
@terminal.debug_option
def command(
    job: Path, check: bool, engine: str, master: str | None, report_path: Path | None, debug: bool
) -> None:
    """Move rows between databases, files and graphs. JOB is in DataPull's format."""
    report = Report(name=job.stem, engine=engine, status="running", started_at=now())
    delivery = Delivery(report)
    with terminal.guarded(debug=debug) as outcome:
        extras.require("migrate", "pyarrow", "sqlglot", purpose="graphferry migrate")
        if check:
            _check(job, engine)
        elif engine == "emr":
            _run_on_emr(delivery.begin(job, report_path), str(job), report)
        else:
            _run(delivery.begin(job, report_path), str(job), report, delivery, master)
    if not check:
        _conclude(report, outcome)
        try:
            delivery.finish()
        except ConfigError as error:
            outcome = outcome if outcome.error else terminal.Outcome(1, str(error))
        migration_progress.show_summary(report)
    terminal.finish(outcome)


def _check(path: Path, engine: str) -> None:
    from graphferry.migrations.job import job_file

    document = job_file.read(path)
    if not (job := job_file.check(document, str(path))):
        terminal.say(f"{path} points to a job in S3, which --check does not fetch.", "yellow")
        return
    job.check_engine(engine)
    if engine == "emr":
        from graphferry.migrations.engines.emr.plan import Plan

        Plan(document, str(path))
    if unset := sorted(name for name in job_file.variables(document) if not os.environ.get(name)):
        terminal.say(f"A run will need these environment variables: {', '.join(unset)}.", "yellow")
    count = len(job.migrations)
    terminal.say(f"{path} is valid: {count} migration{'s' * (count != 1)}.", "bold green")


def _run(
    document: JsonObject, name: str, report: Report, delivery: Delivery, master: str | None
) -> None:
    from graphferry.migrations.job import job_file
    from graphferry.migrations.run import run_job

    with _engine(report.engine, master) as engine, migration_progress.showing(report):
        job = job_file.load(document, name, engine.evaluate)
        delivery.recipients = Recipients(job.useremailaddress, job.failureemailaddress)
        report.name = job.cluster.pipelinename or report.name
        run_job(job, report, engine)


def _run_on_emr(document: JsonObject, name: str, report: Report) -> None:
    if spark_flags.is_master_typed():
        raise ConfigError("--engine spark and --master go together.")
    extras.require("aws", "boto3", "cryptography", purpose="--engine emr")
    from graphferry.migrations.engines.emr.launch import Launch
    from graphferry.migrations.engines.emr.plan import Plan

    plan = Plan(document, name)
    report.name = plan.cluster.pipelinename
    Launch(plan, report).run()


def _engine(name: str, master: str | None) -> "Engine":
    from graphferry.migrations.engines import local

    if name == "local" and not spark_flags.is_master_typed():
        return local.LocalEngine()
    if name != "spark" or not master:
        raise ConfigError("--engine spark and --master go together.")
    require_client()
    from graphferry.migrations.engines.spark import engine

    return engine.ClusterEngine(master)


def _conclude(report: Report, outcome: terminal.Outcome) -> None:
    if report.error and not outcome.error:
        outcome.code, outcome.error = 1, report.error
    report.ended_at, report.error = now(), outcome.error and secrets.scrub(outcome.error)
    is_interrupted = outcome.code == terminal.EXIT_INTERRUPTED
    report.status = "interrupted" if is_interrupted else "failed" if outcome.code else "succeeded"
