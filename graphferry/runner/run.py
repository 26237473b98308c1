"""One copy from start to end: open, check, transfer, verify and report."""

import logging
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO

from graph_core.errors import ConfigError, GraphferryError
from graphferry import calls
from graphferry.errors import OptionError, VerificationError
from graphferry.runner import preflight
from graphferry.runner.address import ConnectorSetup
from graphferry.runner.compare.changed_during_copy import CopyStart
from graphferry.runner.compare.compare import compare
from graphferry.runner.containers.images import Images
from graphferry.runner.containers.options import ContainerOptions
from graphferry.runner.plan import Run
from graphferry.runner.prepare import Prepared, naming, open_pair, open_source, prepare
from graphferry.runner.processes.connector import OURS
from graphferry.runner.processes.workspace import Workspace
from graphferry.runner.report import CopyReport
from graphferry.runner.schema_fit import MisfitError
from graphferry.runner.spark.driver import Driver
from graphferry.runner.state.resume import open_state
from graphferry.runner.tracker import EXIT_INTERRUPTED, Tracker
from graphferry.runner.transfer import transfer

log = logging.getLogger(__name__)


def execute(
    plan: Callable[[Workspace], Run],
    report_file: Path | None = None,
    progress: Callable[[CopyReport], object] | None = None,
    output: IO[bytes] | None = None,
    log_level: str | None = None,
) -> CopyReport:
    """Carries out the run that `plan` gives, and reports on it however it ends.

    Records that a connector shows go to `output`. `log_level` is the connectors'.
    """
    tracker = Tracker()
    level = log_level or ("debug" if log.isEnabledFor(logging.DEBUG) else "info")
    try:
        with calls.typed_errors(), Workspace(log_level=level) as workspace:
            # Until the run ends, the file must not still tell of the last one's success.
            _save(tracker.report(), report_file)
            run = plan(workspace)
            with calls.reporting(progress, tracker.report):
                code = _copy(run, workspace, tracker, output)
    except GraphferryError as error:
        error.report = tracker.report(2 if isinstance(error, OptionError) else 1, str(error))
        with suppress(ConfigError):  # The run's own error is the one to raise.
            _save(error.report, report_file)
        raise
    except KeyboardInterrupt:
        with suppress(ConfigError):
            _save(tracker.report(EXIT_INTERRUPTED, "Interrupted."), report_file)
        raise
    return _save(tracker.report(code), report_file)


def _copy(run: Run, workspace: Workspace, tracker: Tracker, output: IO[bytes] | None) -> int:
    preflight.check_run(run, compares=run.verify)
    if run.containers:
        run = _in_containers(run, Images(workspace))
    with ExitStack() as reading:
        source = open_source(run, workspace, reading)
        began = None
        if source and source.graph:
            preflight.check_source_graph(run, source)
            with naming("Source"):
                began = CopyStart.now(source.graph, source.reads) if run.verify else None
        with ExitStack() as writing:
            prepared = prepare(run, source, workspace, writing)
            try:
                preflight.check_graphs(prepared)
            except MisfitError:
                with suppress(GraphferryError):  # The plan shows what does not fit, if it can.
                    _plan(prepared, writing, tracker)
                raise
            code = _write(prepared, writing, tracker, output)
            if (refusal := _plan(prepared, writing, tracker)) and run.is_mirror and not code:
                raise GraphferryError(f"The mirror would remove no stale rows, because {refusal}.")
        if (began or (run.loaded and run.verify)) and run.destination:
            # A local graph has been closed by now, so this proves the file as it lies on disk.
            log.info("Verifying.")
            pair = open_pair(run, source, run.destination, reading)
            found = compare(pair, lambda rows: tracker.add({"compared": rows}), began)
            tracker.verify = found.report()
            if not found.has_arrived or (run.is_mirror and not (code or found.is_equal)):
                raise VerificationError(
                    found.objection or "The destination does not hold what was copied."
                )
    if run.exported and not tracker.is_dry_run:
        run.exported.write(tracker.report(code))
    return code


def _write(prepared: Prepared, stack: ExitStack, tracker: Tracker, output: IO[bytes] | None) -> int:
    run, source, target = prepared.run, prepared.source, prepared.destination
    state = open_state(prepared, stack)
    tracker.source = source.address if source else str(run.source)
    tracker.destination = target.address if target else None
    if run.loaded:
        tracker.source = run.loaded.address
    if run.exported:
        tracker.destination = run.exported.address
    tracker.is_dry_run = bool(target and target.is_dry_run)
    if state and state.saved.state and not (run.is_incremental or run.reads_everything):
        tracker.resumed = True
        log.info("Resuming the run that did not finish.")
    if run.check_connection:
        log.info("The connection check passed.")
    if run.spark:
        code = Driver(prepared, state, tracker).copy()
    else:
        code = transfer(prepared, state, tracker, output)
    if state and target and not (run.is_incremental or target.is_dry_run):
        state.path.unlink(missing_ok=True)
    return code


def _plan(prepared: Prepared, stack: ExitStack, tracker: Tracker) -> str | None:
    """For a dry run, finds what a copy would change. Returns why it would delete nothing."""
    has_rows = prepared.source or prepared.run.loaded
    if not (prepared.run.wants_plan and has_rows and prepared.destination):
        return None
    pair = open_pair(prepared.run, prepared.source, prepared.destination.setup, stack)
    found = compare(pair, lambda rows: tracker.add({"compared": rows}), is_plan=True)
    tracker.plan = found.plan()
    return found.refusal


def _in_containers(run: Run, images: Images) -> Run:
    def placed(setup: ConnectorSetup) -> ConnectorSetup:
        return replace(setup, connector=images.ours(OURS[setup.side], ContainerOptions()))

    source = run.source if isinstance(run.source, Path) else placed(run.source)
    return replace(run, source=source, destination=run.destination and placed(run.destination))


def _save(report: CopyReport, path: Path | None) -> CopyReport:
    try:
        if path:
            path.write_text(report.to_json() + "\n", "utf-8")
    except OSError as cause:
        error = ConfigError(f"Cannot write the report to {path}: {cause.strerror}.")
        error.report = report
        raise error from None
    return report
