"""One copy from start to end: plan it, start its connectors, carry it out and report on it."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import IO

from destination_graph import DestinationConfig
from graph_core.errors import ConfigError
from graphferry import calls
from graphferry.runner.address import ConnectorSetup
from graphferry.runner.mirror import key_file
from graphferry.runner.plan import Run
from graphferry.runner.processes.connector import Program
from graphferry.runner.processes.workspace import Workspace
from graphferry.runner.report import CopyReport
from graphferry.runner.reporting.evidence import Request, note_request, note_run
from graphferry.runner.reporting.files import CopyFile
from graphferry.runner.tracker import Tracker
from source_graphql import SourceConfig

log = logging.getLogger(__name__)


def execute(
    plan: Callable[[Workspace], Run],
    report_file: Path | None = None,
    progress: Callable[[CopyReport], object] | None = None,
    output: IO[bytes] | None = None,
    log_level: str | None = None,
    *,
    title: str = "Copy",
    asked: Request | None = None,
) -> CopyReport:
    """Carries out the run that `plan` gives, and reports on it however it ends.

    Records that a connector shows go to `output`. `log_level` is the connectors'.
    """
    tracker = Tracker(is_watched=progress is not None)
    note_request(tracker, asked)
    file = CopyFile(report_file, tracker, title)
    level = log_level or ("debug" if log.isEnabledFor(logging.DEBUG) else "info")
    with file.recording_failure(), calls.typed_errors(), Workspace(log_level=level) as workspace:
        run = plan(workspace)
        note_run(tracker, run)
        file.save()
        run = _started_early(run, workspace)
        from graphferry.runner.steps import carry_out  # It loads while the connectors do.

        with calls.reporting(progress, tracker.report):
            code = carry_out(run, workspace, tracker, output)
    return file.save(code)


def _started_early(run: Run, workspace: Workspace) -> Run:
    """Starts our connectors, which are slow to load their code, unless they are to be threads."""
    has_keys = run.is_mirror and run.state and key_file.path_for(run.state.resolve()).exists()
    if run.watch or has_keys:
        return replace(run, in_process=True)
    setups = [side for side in (run.source, run.destination) if isinstance(side, ConnectorSetup)]
    # Every secret of the run must be known first, to keep it out of their variables.
    if not (run.spark or run.containers) and all(map(_note_secrets, setups)):
        for setup in setups:
            if isinstance(setup.connector, Program):
                command = "read" if setup.side == "source" else "write"
                setup.connector.start_early(workspace, command)
    return run


def _note_secrets(setup: ConnectorSetup) -> bool:
    """Parses the config, which registers its secrets. Returns whether it could."""
    if not setup.connector.is_ours:
        return False
    try:
        unserved = setup.with_endpoint({"api_key": "-"}) if setup.file else setup
        (SourceConfig if setup.side == "source" else DestinationConfig).parse(unserved.config)
    except ConfigError:
        return False  # It is reported when the connector is opened.
    return True
