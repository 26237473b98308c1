"""Runs a copy for a person: progress, a summary, a report file and an exit code."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

import click

from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject
from graphferry.runner.compare.verify import execute_and_compare
from graphferry.runner.counts import RunCounts
from graphferry.runner.plan import Run
from graphferry.runner.processes.workspace import Workspace
from local_cli import terminal
from local_cli.display import copy_progress, differences

FILE = click.Path(dir_okay=False, path_type=Path)
state_option = click.option(
    "--state", "--state-file", type=FILE, help="Keep state here, and copy only what has changed."
)
report_option = click.option("--report", type=FILE, help="Write what happened here, as JSON.")
create_option = click.option(
    "--create", is_flag=True, help="Make the destination graph if it is missing."
)
containers_option = click.option(
    "--containers", is_flag=True, help="Run graphferry's own connectors in containers."
)
full_refresh_option = click.option(
    "--full-refresh",
    is_flag=True,
    help="Read everything, then remove the stale rows of the connection's origin.",
)


def check_outputs(flags: JsonObject, **addresses: str) -> None:
    """Refuses to write over a file that the command names for another use."""
    named: list[tuple[str, Path | str]] = [
        (f"--{name.replace('_', '-')}", path)
        for name, given in flags.items()
        for path in (given if isinstance(given, tuple) else [given])
        if isinstance(path, Path)
    ]
    paths = [(name, os.path.realpath(path)) for name, path in named + list(addresses.items())]
    for output in ("--src-output-file", "--report"):
        for name, path in paths:
            if name != output and (output, path) in paths:
                raise click.UsageError(f"{output} would overwrite the file of {name}.")


def perform(
    build: Callable[[Workspace], Run],
    *,
    report_path: Path | None,
    debug: bool,
    log_level: str = "info",
    raw: bool = False,
) -> terminal.Outcome:
    report = RunCounts()
    with (
        terminal.guarded(debug=debug, log_level=log_level, raw=raw) as outcome,
        Workspace(log_level="debug" if debug else log_level) as workspace,
    ):
        # Until the run ends, the file must not still tell of the last one's success.
        _write(report_path, report.as_json(1, "The run has not finished."))
        run = build(workspace)
        with copy_progress.showing(report):
            outcome.code = execute_and_compare(run, workspace, report, sys.stdout.buffer)
    copy_progress.show_examples(report)
    copy_progress.show_summary(report, outcome)
    if report.planned:
        differences.show_plan(report.planned)
    if report.verified:
        differences.show(report.verified, extra_is_fine=outcome.error is None)
    try:
        _write(report_path, report.as_json(outcome.code, outcome.error))
    except ConfigError as error:
        return outcome if outcome.error else terminal.Outcome(1, str(error))
    return outcome


def _write(path: Path | None, content: JsonObject) -> None:
    if path is None:
        return
    try:
        path.write_bytes(differences.as_json(content))
    except OSError as error:
        raise ConfigError(f"Cannot write the report to {path}: {error.strerror}.") from None
