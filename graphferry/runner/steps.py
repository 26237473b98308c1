"""The steps of one copy: open, check, transfer and verify."""

import logging
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import IO

from destination_graph import DestinationConfig
from graph_core.airbyte.catalog import configured_streams
from graph_core.errors import GraphferryError
from graphferry.errors import VerificationError
from graphferry.runner import mutation, preflight
from graphferry.runner.address import ConnectorSetup
from graphferry.runner.compare.checks import mark_start, plan_changes, verify
from graphferry.runner.containers.images import Images
from graphferry.runner.containers.options import ContainerOptions
from graphferry.runner.mirror import key_file
from graphferry.runner.mirror.stateful import transfer_changes
from graphferry.runner.plan import Run
from graphferry.runner.prepare import Prepared, open_source, prepare
from graphferry.runner.processes.connector import OURS
from graphferry.runner.processes.workspace import Workspace
from graphferry.runner.reporting.evidence import note_masks, note_restrictions
from graphferry.runner.reporting.totals import step
from graphferry.runner.schema_fit import MisfitError
from graphferry.runner.spark.driver import Driver
from graphferry.runner.state import freshness
from graphferry.runner.state.file import StateFile
from graphferry.runner.state.resume import open_state
from graphferry.runner.tracker import Tracker
from graphferry.runner.transfer import transfer

log = logging.getLogger(__name__)


def carry_out(run: Run, workspace: Workspace, tracker: Tracker, output: IO[bytes] | None) -> int:
    """Returns 0, or the exit code for skipped rows."""
    preflight.check_unprotected(run)
    preflight.check_run(run, compares=run.verify)
    if run.containers:
        run = _in_containers(run, Images(workspace))
    started = datetime.now(UTC)
    with ExitStack() as reading:
        source = open_source(run, workspace, reading)
        tracker.step.name = "preparing"
        if source and source.graph:
            preflight.check_source_graph(run, source)
        with ExitStack() as writing:
            prepared = prepare(run, source, workspace, writing)
            try:
                preflight.check_graphs(prepared)
            except MisfitError:
                with suppress(GraphferryError):  # The plan shows what does not fit, if it can.
                    plan_changes(prepared, writing, tracker)
                raise
            state = open_state(prepared, reading)
            expected = freshness.expect(prepared, state, started) if state else None
            began = mark_start(prepared, writing)
            with freshness.noting_a_failure(prepared, state, expected):
                code = _write(prepared, state, tracker, output)
            refusal = plan_changes(prepared, writing, tracker)
            if refusal and run.is_mirror and not code:
                raise GraphferryError(f"The mirror would remove no stale rows, because {refusal}.")
        if (began or (run.loaded and run.verify)) and run.destination:
            # A local graph has been closed by now, so this proves the file as it lies on disk.
            try:
                verify(prepared, began, reading, tracker, has_skipped=bool(code))
            except VerificationError:
                if run.state and run.is_mirror:  # So that the next one compares every row.
                    key_file.path_for(run.state.resolve()).unlink(missing_ok=True)
                raise
        if state and expected and not code:
            freshness.succeed(state, expected)
    if prepared.destination and prepared.destination.mutation:
        mutation.finish(run, prepared.destination.setup.config)
    if run.exported and not tracker.is_dry_run:
        run.exported.write(tracker.report(code))
    return code


def _write(
    prepared: Prepared, state: StateFile | None, tracker: Tracker, output: IO[bytes] | None
) -> int:
    run, source, target = prepared.run, prepared.source, prepared.destination
    tracker.source = tracker.source or (source.address if source else None)
    tracker.destination = tracker.destination or (target.address if target else None)
    note_restrictions(tracker, *(side.graph for side in (source, target) if side))
    if target and target.graph:
        schema = (target.mutation or target.graph).schema
        note_masks(tracker, DestinationConfig.parse(target.setup.config), schema)
    tracker.is_dry_run = bool(target and target.is_dry_run)
    if state and state.saved.state and not (run.is_incremental or run.reads_everything):
        tracker.resumed = True
        log.info("Resuming the run that did not finish.")
    if run.check_connection:
        log.info("The connection check passed.")
    move = partial(_move, state=state, tracker=tracker, output=output)
    if state and run.state and run.is_mirror and not tracker.is_dry_run:
        code = transfer_changes(prepared, state, tracker, move)
    else:
        code = move(prepared)
    if state and target and not (run.is_incremental or target.is_dry_run):
        state.path.unlink(missing_ok=True)
    return code


def _move(
    prepared: Prepared, state: StateFile | None, tracker: Tracker, output: IO[bytes] | None
) -> int:
    modes = {stream.sync_mode for stream in configured_streams(prepared.source_catalog).values()}
    saved = state.saved.state if state and modes == {"incremental"} else None
    with step(tracker, "copying", prepared.source, saved):
        if prepared.run.spark:
            tracker.step.waits_for = "cluster"
            return Driver(prepared, state, tracker).copy()
        return transfer(prepared, state, tracker, output)


def _in_containers(run: Run, images: Images) -> Run:
    def placed(setup: ConnectorSetup) -> ConnectorSetup:
        return replace(setup, connector=images.ours(OURS[setup.side], ContainerOptions()))

    source = run.source if isinstance(run.source, Path) else placed(run.source)
    return replace(run, source=source, destination=run.destination and placed(run.destination))
