"""Carries out one run, from opening its ends to saving its last state."""

import logging
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from graph_copy import catalogs, commands
from graph_copy.connectors import Child
from graph_copy.ends import End
from graph_copy.opening import Opened, open_destination, open_source
from graph_copy.pipe import Pipe
from graph_copy.plan import Run
from graph_copy.report import Report
from graph_copy.resume import open_state
from graph_copy.state_file import StateFile
from graph_copy.workspace import Workspace
from graph_core.errors import ConfigError
from graph_core.exact_json import Object

log = logging.getLogger(__name__)


class _Replay:
    """A file of messages, in the place of a running source."""

    stdin = stderr = None

    def __init__(self, path: Path) -> None:
        self.stdout = path.open("rb")

    def wait(self) -> int:
        return 0

    def kill(self) -> None:
        pass


def execute(run: Run, workspace: Workspace, report: Report, results: IO[bytes]) -> int:
    """Returns 0, or the exit code for skipped rows. Records to show go to `results`."""
    with ExitStack() as stack:
        source = None
        if isinstance(run.source, End):
            source = open_source(run, run.source, workspace, stack)
            streams = commands.discover(source.end.connector, workspace, source.end.config)
        else:
            _check_replay(run.source, run.destination)
            streams = catalogs.streams_in(run.source, run.stream_prefix)
        catalog = catalogs.configured(streams, full_refresh=run.full_refresh)
        names = [run.stream_prefix + stream["name"] for stream in streams]
        target = open_destination(run, source, names, workspace, stack) if run.destination else None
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
        pipe = Pipe(
            report,
            to_save,
            prefix=run.stream_prefix if target else "",
            source_is_ours=bool(source and source.graph),
            destination_is_ours=bool(target and target.graph),
            is_replay=source is None,
        )
        reading = _start_source(run, source, catalog, state, workspace)
        if target is None:
            pipe.to_output(reading, results)
            return 0
        files = {
            "config": target.end.config,
            "catalog": catalogs.prefixed(catalog, run.stream_prefix),
        }
        code = pipe.to_destination(
            reading, target.end.connector.start(workspace, "write", files), results
        )
        if to_save and not run.is_incremental:
            to_save.path.unlink(missing_ok=True)
        return code


def _start_source(
    run: Run, source: Opened | None, catalog: Object, state: StateFile | None, workspace: Workspace
) -> Child:
    if source is None:
        assert isinstance(run.source, Path)
        return _Replay(run.source)
    files = {"config": source.end.config, "catalog": catalog}
    if state and state.saved.state:
        files["state"] = state.saved.state
    return source.end.connector.start(workspace, "read", files)


def _check_replay(capture: Path, destination: End | None) -> None:
    if capture.exists() and not capture.is_file():
        raise ConfigError(f"{capture} must be a regular file, since it is read twice.")
    rejects = destination and destination.config.get("rejects_file")
    if rejects and Path(rejects).resolve() == capture.resolve():
        raise ConfigError(f"{capture} cannot take the rejects of its own replay. Set rejects_file.")
