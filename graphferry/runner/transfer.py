"""Moves a prepared run's records on this machine: starts both connectors, and pipes them."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from graphferry.runner import capture
from graphferry.runner.counts import RunCounts
from graphferry.runner.pipe import Pipe
from graphferry.runner.prepare import Prepared
from graphferry.runner.processes.connector import Child
from graphferry.runner.processes.workspace import Workspace
from graphferry.runner.state.file import StateFile


def transfer(
    prepared: Prepared,
    state: StateFile | None,
    workspace: Workspace,
    counts: RunCounts,
    output: IO[bytes] | None = None,
) -> int:
    """Returns 0, or the exit code for skipped rows. Records that are to be shown go to `output`."""
    run, source, target = prepared.run, prepared.source, prepared.destination
    pipe = Pipe(
        counts,
        state if target and not target.is_dry_run else None,
        prefix=run.stream_prefix if target else "",
        source_is_ours=bool(source and source.graph),
        destination_is_ours=bool(target and target.graph),
        is_replay=source is None,
    )
    saved = state.saved.state if state else None
    with ExitStack() as stack:
        nowhere = stack.enter_context(Path(os.devnull).open("wb"))
        copy = stack.enter_context(capture.created(run.capture)) if run.capture else None
        reading = _start_source(prepared, saved, workspace)
        if target is None:
            pipe.to_output(capture.captured(reading, copy or output or nowhere), nowhere)
            return 0
        files = {"config": target.setup.config, "catalog": prepared.destination_catalog}
        code = pipe.to_destination(
            capture.captured(reading, copy) if copy else reading,
            target.setup.connector.start(workspace, "write", files),
            output or nowhere,
        )
    if target.backup:
        is_continued = bool(saved) and not run.reads_everything
        return target.backup.complete(target.setup, code, counts, is_continued=is_continued)
    return code


def _start_source(prepared: Prepared, state: object, workspace: Workspace) -> Child:
    if prepared.source is None:
        assert isinstance(prepared.run.source, Path)
        return capture.Replay(prepared.run.source)
    setup = prepared.source.setup
    files = {"config": setup.config, "catalog": prepared.source_catalog}
    return setup.connector.start(workspace, "read", files | ({"state": state} if state else {}))
