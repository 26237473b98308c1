"""The three uses of a comparison: a diff, the plan of a dry run, and the proof of a copy."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from graphferry import calls
from graphferry.errors import VerificationError
from graphferry.runner import preflight
from graphferry.runner.compare.actual_rows import reads_of
from graphferry.runner.compare.changed_during_copy import CopyStart, Moment
from graphferry.runner.compare.compare import compare, note_source_keys
from graphferry.runner.compare.pair import open_pair
from graphferry.runner.plan import plan_copy
from graphferry.runner.prepare import Prepared, naming, open_source
from graphferry.runner.processes.workspace import Workspace
from graphferry.runner.report import CopyReport, DiffReport
from graphferry.runner.reporting.evidence import (
    Request,
    note_masks,
    note_request,
    note_restrictions,
    note_run,
)
from graphferry.runner.reporting.files import EXIT_DIFFERENT, DiffFile
from graphferry.runner.reporting.totals import step
from graphferry.runner.tracker import Tracker

log = logging.getLogger(__name__)


def execute_diff(
    asked: Request,
    report_file: Path | None = None,
    progress: Callable[[CopyReport], object] | None = None,
) -> DiffReport:
    """Compares two graphs, and reports on that however it ends."""
    tracker = Tracker(is_watched=progress is not None)
    note_request(tracker, asked)
    file = DiffFile(report_file, tracker)
    with file.recording_failure():
        with calls.typed_errors(), calls.reporting(progress, tracker.report), ExitStack() as stack:
            run = plan_copy(*asked)
            note_run(tracker, run)
            file.save()
            preflight.check_run(run, compares=True)
            source = open_source(run, stack.enter_context(Workspace()), stack)
            assert run.destination
            pair = open_pair(run, source, run.destination, stack)
            note_restrictions(tracker, pair.source, pair.target)
            for restriction in tracker.restrictions:
                log.warning("%s", restriction)
            note_masks(tracker, pair.config, pair.target.schema)
            with step(tracker, "comparing", source):
                found = compare(pair, lambda read: tracker.add({"read": read}))
        report = tracker.verify = found.report()
        if found.emptiness and not (report.has_differences or report.originals):
            error = VerificationError(report.objection)
            error.report = report
            raise error
    file.save(0 if report.equal else EXIT_DIFFERENT, report.objection)
    return report


def plan_changes(prepared: Prepared, stack: ExitStack, tracker: Tracker) -> str | None:
    """For a dry run, finds what a copy would change. Returns why it would delete nothing."""
    has_rows = prepared.source or prepared.run.loaded
    if not (prepared.run.wants_plan and has_rows and prepared.destination):
        return None
    pair = open_pair(prepared.run, prepared.source, prepared.destination.setup, stack)
    with step(tracker, "planning", prepared.source):
        found = compare(pair, lambda rows: tracker.add({"compared": rows}), is_plan=True)
    tracker.plan = found.plan()
    return found.refusal


def mark_start(prepared: Prepared, stack: ExitStack) -> CopyStart | None:
    """Notes what `verify` needs to tell the source's later changes from the copy's faults."""
    run, source, target = prepared.run, prepared.source, prepared.destination
    if not (run.verify and source and source.graph and target):
        return None
    with naming("Source"):
        began = CopyStart.now(source.graph, source.reads)
    if not run.is_mirror:
        return began
    pair = open_pair(run, source, target.setup, stack)
    note_source_keys(pair, began.keys)
    with naming("Destination"):
        stored = Moment.now(pair.target, reads_of(pair.target, pair.models, keys_only=True))
    return replace(began, at_destination=stored)


def verify(
    prepared: Prepared,
    began: CopyStart | None,
    stack: ExitStack,
    tracker: Tracker,
    *,
    has_skipped: bool,
) -> None:
    """Opens the destination anew, and raises VerificationError unless it holds what was copied."""
    run, source = prepared.run, prepared.source
    assert run.destination
    log.info("Verifying.")
    pair = open_pair(run, source, run.destination, stack)
    with step(tracker, "verifying", source):
        found = compare(pair, lambda rows: tracker.add({"compared": rows}), began)
    tracker.verify = found.report()
    if not found.has_arrived or (run.is_mirror and not (has_skipped or found.is_equal)):
        raise VerificationError(found.objection or "The destination does not hold what was copied.")
