"""Runs a job's migrations, in order or at once, and fills in the report."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, as_completed, wait
from functools import partial
from pathlib import Path
from threading import Event, Lock, Thread

from graph_core import secrets
from graph_core.errors import explain
from graphferry.migrations import cursors
from graphferry.migrations.engines.base import Engine
from graphferry.migrations.engines.local import LocalEngine
from graphferry.migrations.job.model import Job, Migration
from graphferry.migrations.migration import MigrationRunner
from graphferry.migrations.reports.model import MigrationReport, MigrationResult, now
from graphferry.migrations.tables import TablesRunner
from graphferry.runner.spark.session import require_client

log = logging.getLogger(__name__)

MOST_AT_ONCE = 8
SECONDS_TO_STOP = 15.0


def engine_for(master: str | None) -> Engine:
    """Gives the engine of the Spark cluster at `master`, or else of this machine."""
    if not master:
        return LocalEngine()
    require_client()
    from graphferry.migrations.engines.spark.engine import ClusterEngine  # It needs the extra.

    return ClusterEngine(master)


def run_job(job: Job, report: MigrationReport, engine: Engine, state: Path | None = None) -> None:
    """Runs the migrations. A failure goes into the report, and only an interrupt is raised."""
    job.check_engine(engine.name)
    with cursors.opened(state, job) as saved:
        _run_all(job, report, engine, saved)


def _run_all(
    job: Job, report: MigrationReport, engine: Engine, state: cursors.State | None
) -> None:
    if any(migration.sql for migration in job.migrations):
        engine.prepare_for_sql()
    report.migrations = [migration.result() for migration in job.migrations]
    stop, lock = Event(), Lock()
    shown: dict[int, Sequence[MigrationResult]] = {id(r): [r] for r in report.migrations}

    def run(migration: Migration, result: MigrationResult) -> None:
        failures = sum(other.status == "failed" for other in report.migrations)
        if failures < job.migration_failure_threshold and not stop.is_set():
            if migration.has_many_tables:
                run_tables(migration, result)
            else:
                runner = partial(MigrationRunner, job, migration, result, engine, stop, state)
                _run_one(runner, result, stop)

    def run_tables(migration: Migration, result: MigrationResult) -> None:
        def show(results: Sequence[MigrationResult]) -> None:
            with lock:
                shown[id(result)] = results
                report.migrations = [each for part in shown.values() for each in part]

        def show_too(results: Sequence[MigrationResult]) -> None:
            show([*results, result])

        runner = partial(TablesRunner, job, migration, result, engine, stop, state, show_too)
        _run_one(runner, result, stop)
        if result.status == "succeeded" and (tables := shown[id(result)][:-1]):
            report.notes += result.notes
            show(tables)
        else:
            result.rows = 0  # Its tables count those that stay.

    runs = map(run, job.migrations, list(report.migrations))
    try:
        if job.parallelmigrations:
            _run_in_parallel(runs, engine, stop)
        else:
            list(runs)
    finally:
        _conclude(job, report)


def _run_in_parallel(runs: Iterator[None], engine: Engine, stop: Event) -> None:
    """Uses daemon threads, since one that waits for a silent server cannot be interrupted."""

    def work(done: Future[None]) -> None:
        done.set_running_or_notify_cancel()
        try:
            list(runs)
            done.set_result(None)
        except BaseException as error:  # noqa: BLE001 (raised again below)
            done.set_exception(error)

    workers = [Future[None]() for _ in range(MOST_AT_ONCE)]
    try:
        for done in workers:
            Thread(target=work, args=(done,), daemon=True).start()
        for done in as_completed(workers):
            done.result()
    finally:
        stop.set()
        engine.interrupt()
        wait(filter(Future.running, workers), SECONDS_TO_STOP)


def _run_one(runner: Callable[[], MigrationRunner], result: MigrationResult, stop: Event) -> None:
    result.status, result.started_at = "running", now()
    try:
        runner().run()
        result.status, result.step = "succeeded", ""
    except (Exception, KeyboardInterrupt) as error:
        if stop.is_set() or isinstance(error, KeyboardInterrupt):
            result.status, result.error = "interrupted", f"Interrupted. {_rows_written(result)}"
            raise KeyboardInterrupt from None
        log.debug("The migration failed.", exc_info=True)
        where = f"In {result.step}: " * ("command" in result.step)
        result.status, result.error = "failed", f"{where}{explain(error)} {_rows_written(result)}"
    finally:
        result.ended_at, result.notes = now(), list(map(secrets.scrub, result.notes))


def _rows_written(result: MigrationResult) -> str:
    """Says what a migration that did not finish has left in the destination."""
    if result.step == "reading":
        result.rows = 0
    if result.rows_in_doubt is None:
        return "Some rows may have been written."
    written = f"{result.rows:,} {'row was' if result.rows == 1 else 'rows were'} written"
    if result.rows_in_doubt:
        return f"{written}, and up to {result.rows_in_doubt:,} more may have been."
    return f"{written}." if result.rows else "No rows were written."


def _conclude(job: Job, report: MigrationReport) -> None:
    for result in report.migrations:
        if result.status == "waiting":
            result.status = "skipped"
        elif result.status == "running":
            result.status, result.ended_at = "interrupted", now()
            result.rows, result.rows_in_doubt = 0, None
            result.error = f"Interrupted, and left without cleaning up. {_rows_written(result)}"
    if failed := sum(result.status == "failed" for result in report.migrations):
        total = len(report.migrations)
        report.error = f"{failed} of {total} migrations failed." if total > 1 else "The job failed."
    minutes, least, most = report.seconds / 60, job.minexecutiontime, job.maxexecutiontime
    if least and minutes < least:
        report.is_outside_time_limits = True
        report.notes.append(f"The run took less than minexecutiontime, {least:g} min.")
    if most and minutes > most:
        report.is_outside_time_limits = True
        report.notes.append(f"The run took more than maxexecutiontime, {most:g} min.")
