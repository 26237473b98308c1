"""Carries out one run, from opening its ends to saving its last state."""

import logging
import os
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject
from graphferry.runner import capture, catalogs
from graphferry.runner.address import ConnectorSetup
from graphferry.runner.connector_config import with_defaults
from graphferry.runner.counts import RunCounts
from graphferry.runner.pipe import Pipe
from graphferry.runner.plan import Run
from graphferry.runner.prepare import OpenConnector, open_destination, open_source
from graphferry.runner.processes import spec_check_discover
from graphferry.runner.processes.connector import Child, Program
from graphferry.runner.processes.workspace import Workspace
from graphferry.runner.state.file import StateFile
from graphferry.runner.state.resume import open_state

log = logging.getLogger(__name__)


def execute(run: Run, workspace: Workspace, report: RunCounts, results: IO[bytes]) -> int:
    """Returns 0, or the exit code for skipped rows. Records to show go to `results`."""
    with ExitStack() as stack:
        source = None
        if isinstance(run.source, ConnectorSetup):
            source = open_source(run, run.source, workspace, stack)
            _check_connection(run, source, workspace)
        catalog = _source_catalog(run, source, workspace)
        target_catalog = catalogs.for_destination(
            catalog, run.destination_catalog, run.stream_prefix, full_refresh=run.full_refresh
        )
        names = [stream["name"] for stream in catalogs.streams_of(target_catalog)]
        target = open_destination(run, source, names, workspace, stack) if run.destination else None
        if target:
            _check_connection(run, target, workspace)
        state = open_state(run, source, target, stack) if source else None

        report.source = source.place.address if source else str(run.source)
        report.destination = target.place.address if target else None
        report.is_dry_run = bool(target and target.is_dry_run)
        if state and state.saved.state and not run.is_incremental and not run.full_refresh:
            report.resumed = True
            log.info("Resuming the run that did not finish.")
        if run.check_connection:
            log.info("The connection check passed.")

        to_save = state if target and not target.is_dry_run else None
        if run.spark:
            from graphferry.runner.spark.driver import Driver  # Its tasks come back here.

            assert source
            assert target
            code = Driver(run, source, target, state, report).copy(workspace.variables["LOG_LEVEL"])
            return _ended(run, to_save, code)
        pipe = Pipe(
            report,
            to_save,
            prefix=run.stream_prefix if target else "",
            source_is_ours=bool(source and source.graph),
            destination_is_ours=bool(target and target.graph),
            is_replay=source is None,
        )
        copy = stack.enter_context(capture.created(run.capture)) if run.capture else None
        reading = _start_source(run, source, catalog, state, workspace)
        if target is None:
            nowhere = stack.enter_context(Path(os.devnull).open("wb"))
            pipe.to_output(capture.captured(reading, copy or results), nowhere)
            return 0
        files = {"config": target.end.config, "catalog": target_catalog}
        is_continued = bool(state and state.saved.state) and not run.full_refresh
        code = pipe.to_destination(
            capture.captured(reading, copy) if copy else reading,
            target.end.connector.start(workspace, "write", files),
            results,
        )
        if target.backup:
            code = target.backup.ended(target.end, code, report, is_continued=is_continued)
        return _ended(run, to_save, code)


def _ended(run: Run, state: StateFile | None, code: int) -> int:
    if state and not run.is_incremental:
        state.path.unlink(missing_ok=True)
    return code


def _check_connection(run: Run, opened: OpenConnector, workspace: Workspace) -> None:
    connector, config = opened.end.connector, opened.end.config
    # The runner has reached our connector's graph, which does not show that a container can.
    if run.check_connection and not (connector.is_ours and isinstance(connector, Program)):
        if opened.end.side == "destination" and not connector.is_ours:
            # Faros's `write` fills in the spec's defaults, and its `check` fails without them.
            config = with_defaults(
                config, spec_check_discover.spec(connector, workspace, "destination")
            )
        spec_check_discover.check(connector, workspace, config)


def _source_catalog(run: Run, source: OpenConnector | None, workspace: Workspace) -> JsonObject:
    if isinstance(run.source, Path):
        rejects = run.destination and run.destination.config.get("rejects_file")
        if rejects and Path(rejects).resolve() == run.source.resolve():
            raise ConfigError(
                f"{run.source} cannot take the rejects of its own replay. Set rejects_file."
            )
        streams = capture.streams_in(run.source, run.stream_prefix)
        # A stream that had no records is not in the file.
        named = {name.removeprefix(run.stream_prefix) for name in run.destination_catalog.overrides}
        streams += map(capture.described, sorted(named - {s["name"] for s in streams}))
    elif source and run.source_catalog.whole is None:
        end, is_foreign = (
            source.end,
            bool(run.destination and not run.destination.connector.is_ours),
        )
        streams = spec_check_discover.discover(
            end.connector, workspace, end.config, needs_fields=is_foreign
        )
    else:
        streams = []
    return catalogs.for_source(streams, run.source_catalog, full_refresh=run.full_refresh)


def _start_source(
    run: Run,
    source: OpenConnector | None,
    catalog: JsonObject,
    state: StateFile | None,
    workspace: Workspace,
) -> Child:
    if source is None:
        assert isinstance(run.source, Path)
        return capture.Replay(run.source)
    files = {"config": source.end.config, "catalog": catalog}
    if state and state.saved.state:
        files["state"] = state.saved.state
    return source.end.connector.start(workspace, "read", files)
