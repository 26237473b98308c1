"""`graphferry.migrate`: loads a job, runs it on an engine, and delivers its report."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal

from graph_core import extras
from graph_core.config.files import local_path
from graph_core.errors import GraphferryError
from graph_core.exact_json import JsonObject
from graphferry import calls
from graphferry.errors import OptionError, VerificationError
from graphferry.migrations.delivery import Delivery, JobGiven
from graphferry.migrations.reports.mail import Recipients
from graphferry.migrations.reports.model import MigrationReport, now
from graphferry.runner.copy_options import master_for

Mode = Literal["append", "overwrite", "upsert"]
_SOURCE = re.compile(r"(?i)://|\.(csv|tsv|jsonl|parquet|avro|orc|xlsx|sqlite3?|db)$")


def migration_job(
    source: str | os.PathLike[str],
    destination: str | os.PathLike[str],
    *,
    tables: str | Sequence[str] = (),
    mode: Mode | None = None,
    cursor: str | None = None,
    add_columns: bool = False,
    verify: bool = False,
) -> JsonObject:
    """Gives the job that `migrate` runs for two databases or files. It holds no secret."""
    with calls.typed_errors():
        _require_extra()
        from graphferry.migrations.job import job_file, one_line

        names = [tables] if isinstance(tables, str) else tables
        job = one_line.build(source, destination, names, mode, cursor, add_columns=add_columns)
        job_file.check(job := {"verifymigration": True} | job if verify else job, "job")
        return job


def migrate(
    job: JobGiven,
    destination: str | os.PathLike[str] | None = None,
    *,
    tables: str | Sequence[str] = (),
    mode: Mode | None = None,
    cursor: str | None = None,
    add_columns: bool = False,
    verify: bool = False,
    state: str | os.PathLike[str] | None = None,
    check: bool = False,
    dry_run: bool = False,
    engine: Literal["local", "spark", "emr"] = "local",
    master: str | None = None,
    report: str | os.PathLike[str] | None = None,
    progress: Callable[[MigrationReport], object] | None = None,
) -> MigrationReport:
    """Runs a migration job, given as a file or as a dict, and returns once all of it has arrived.

    With a `destination`, `job` is the source, and each is a database's URL or a file. `tables`,
    `mode`, `cursor`, `add_columns` and `verify` are for that form: see `migration_job`.
    `state` is the file that keeps each `cursor`'s place.
    `check` only validates the job: it connects to nothing, and writes and mails no report.
    `dry_run` also connects, and gives each of the report's migrations a `plan`. It changes nothing.
    `master` is Spark Connect's address for the engine `spark`; by default, SPARK_REMOTE.
    `report` is a file for the report, as HTML or Markdown if its name says so, and else as JSON.
    `progress` is given the report so far, about ten times a second and from another thread.
    A failure raises a GraphferryError whose `report` says how far each migration came.
    """
    is_file = destination is None and not isinstance(job, Mapping) and "://" not in str(job)
    name = str(job) if is_file else "job"
    keys: JsonObject = {"tables": tables, "mode": mode, "cursor": cursor}
    keys |= {"add_columns": add_columns, "verify": verify}
    outcome = MigrationReport(name=Path(name).stem, engine=engine, started_at=now())
    delivery = Delivery(outcome)
    failure: GraphferryError | None = None
    with calls.reporting(progress, outcome.snapshot):
        try:
            with calls.typed_errors():
                _require_extra()
                job = _job_of(job, destination, keys)
                if engine not in ("local", "spark", "emr"):
                    raise OptionError(f"There is no engine {engine}. Use local, spark or emr.")
                state = local_path(state) if state else None
                if check or dry_run:
                    document = _check(job, name, outcome)
                    if dry_run:
                        _plan(document, name, master, state, outcome)
                else:
                    _run(delivery.begin(job, name, report), name, master, state, delivery)
            outcome.conclude("failed" if outcome.error else "succeeded", outcome.error)
        except GraphferryError as error:
            failure = error
            outcome.conclude("failed", str(error))
        except BaseException:
            outcome.conclude("interrupted", "Interrupted.")
            raise
        finally:
            with calls.typed_errors():
                unsaved = delivery.finish()
    if failure := failure or _failure_of(outcome) or unsaved:
        failure.report = outcome
        raise failure
    return outcome


def _require_extra() -> None:
    extras.require("migrate", "pyarrow", "sqlglot", purpose="graphferry migrate")


def _job_of(
    given: JobGiven, destination: str | os.PathLike[str] | None, keys: JsonObject
) -> JobGiven:
    if destination is not None and not isinstance(given, Mapping):
        return migration_job(given, destination, **keys)
    if not isinstance(given, Mapping) and _SOURCE.search(os.fspath(given)):
        raise OptionError("Give a destination after the source, or else a job's JSON or YAML file.")
    if extra := [key for key, value in (keys | {"destination": destination}).items() if value]:
        flag = extra[0].replace("_", "-")
        raise OptionError(f"--{flag} is for `migrate SRC DST`. A job says that in its own keys.")
    return given


def _failure_of(report: MigrationReport) -> GraphferryError | None:
    verdicts = {result.verification for result in report.migrations if result.error}
    kind = VerificationError if verdicts == {"failed"} else GraphferryError
    return kind(report.cause) if report.error else None


def _check(given: JobGiven, name: str, report: MigrationReport) -> JsonObject:
    from graphferry.migrations.job import job_file  # It needs the extra, and `--help` does not.

    document = job_file.read(given)
    if not (job := job_file.check(document, name)):
        report.notes.append(f"{name} points to a job in S3, which --check does not fetch.")
        return document
    job.check_engine(report.engine)
    if report.engine == "emr":
        from graphferry.migrations.engines.emr.plan import Plan

        Plan(document, name)
    if unset := sorted(v for v in job_file.variables(document) if not os.environ.get(v)):
        report.notes.append(f"A run will need these environment variables: {', '.join(unset)}.")
    report.migrations = [migration.result("skipped") for migration in job.migrations]
    return document


def _plan(
    document: JsonObject, name: str, master: str | None, state: Path | None, report: MigrationReport
) -> None:
    from graphferry.migrations.dry_run import plan_job
    from graphferry.migrations.job import job_file
    from graphferry.migrations.run import engine_for

    if report.engine == "emr":
        raise OptionError("--dry-run starts no cluster. Leave out --engine emr, or use --check.")
    report.notes.clear()  # They say what a check cannot know.
    with engine_for(master_for(report.engine, master)) as engine:
        plan_job(job_file.load(document, name, engine.evaluate), report, engine, state)


def _run(
    document: JsonObject,
    name: str,
    master: str | None,
    state: Path | None,
    delivery: Delivery,
) -> None:
    report = delivery.report
    master = master_for(report.engine, master)
    if report.engine == "emr":
        if state:
            raise OptionError("--state is a file on this machine, which --engine emr cannot keep.")
        extras.require("aws", "boto3", "cryptography", purpose="--engine emr")
        from graphferry.migrations.engines.emr.launch import Launch
        from graphferry.migrations.engines.emr.plan import Plan

        plan = Plan(document, name)
        report.name = plan.cluster.pipelinename
        Launch(plan, report).run()
    else:
        from graphferry.migrations.job import job_file
        from graphferry.migrations.run import engine_for, run_job

        with engine_for(master) as engine:
            job = job_file.load(document, name, engine.evaluate)
            delivery.recipients = Recipients(job.useremailaddress, job.failureemailaddress)
            report.name = job.cluster.pipelinename or report.name
            run_job(job, report, engine, state)
