"""`graphferry import`."""

import os
from collections.abc import Iterable
from pathlib import Path
from time import monotonic
from typing import Any

import click
from rich import progress as bars

from graph_core.errors import ConfigError
from graphferry import imports
from local_cli import terminal

_HEADERS_VARIABLE = "GRAPHFERRY_IMPORT_HEADERS"
_FILE = click.Path(dir_okay=False, path_type=Path)


class _Display(imports.Listener):
    def __init__(self) -> None:
        self.bar = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.TaskProgressColumn(),
            bars.TimeRemainingColumn(),
            console=terminal.console,
            transient=True,
            disable=not terminal.console.is_interactive,
        )
        self._row = self.bar.add_task("Connecting", total=None)
        self._batches = 0
        self.began = self._last_line = monotonic()

    def checking(self, path: Path, records: int) -> None:
        self._show(f"Checking {path}: {records:,} records")

    def progress(self, progress: imports.Progress) -> None:
        if progress.handled:
            text = f"{progress.path or progress.task.name}: {progress.value}%"
            self._show(text, advance=1, total=self._batches)
        else:
            self._batches += progress.batches

    def warn(self, message: str) -> None:
        terminal.say(message, "yellow")

    def error(self, failure: imports.Failure) -> None:
        terminal.say(str(failure), "red")

    def _show(self, text: str, **change: Any) -> None:
        self.bar.update(self._row, description=terminal.printable(text), **change)
        if self.bar.disable and monotonic() - self._last_line > terminal.SECONDS_BETWEEN_LINES:
            self._last_line = monotonic()
            terminal.say(text)


@click.command("import")
@click.argument("job", type=_FILE)
@click.option("--url", required=True, help="The GraphQL endpoint.")
@click.option(
    "-H",
    "--header",
    "headers",
    multiple=True,
    metavar="'NAME: VALUE'",
    help=f"Repeatable. For secrets, prefer {_HEADERS_VARIABLE}, with one on each line.",
)
@click.option(
    "--api-key",
    envvar="GRAPHFERRY_IMPORT_API_KEY",
    show_envvar=True,
    help="Fills ${apiKey} in mutations. It is never a header.",
)
@click.option("--dry-run", is_flag=True, help="Check the job and every record, and send nothing.")
@click.option("--no-check", is_flag=True, help="Do not ask the service for its schema.")
@click.option("--ignore-errors", is_flag=True, help="Go on after a failed batch. Still exits 1.")
@click.option("--resume", type=_FILE, help="Note confirmed batches here, and skip those noted.")
@click.option(
    "--unknown",
    type=click.Choice(["stop", "resend", "skip"]),
    default="stop",
    show_default=True,
    help="What --resume does about batches that may have run.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, 86_400, min_open=True),
    default=300,
    show_default=True,
    help="Seconds to wait for a reply.",
)
@click.option(
    "--ca-file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The certificate to trust, such as a self-signed one.",
)
@terminal.debug_option
def command(
    job: Path,
    url: str,
    headers: tuple[str, ...],
    api_key: str | None,
    no_check: bool,
    timeout: float,
    ca_file: Path | None,
    debug: bool,
    **options: Any,
) -> None:
    """Load, seed or reset a GraphQL service from YAML files. JOB is in gql-bot's format."""
    display = _Display()
    with terminal.guarded(debug=debug) as outcome, display.bar:
        given = _parse_headers(os.environ.get(_HEADERS_VARIABLE, "").splitlines())
        given |= _parse_headers(headers)
        key = (api_key or "").strip() or None
        service = imports.Service(url, headers=given, api_key=key, timeout=timeout, ca_file=ca_file)
        try:
            summary = imports.run_job(job, service, listener=display, check=not no_check, **options)
        except imports.ImportFailedError as error:
            outcome.code, outcome.error = 1, error.overview  # Each failure has been shown.
        else:
            terminal.say(_conclusion(summary, options["dry_run"], display.began), "bold green")
    terminal.finish(outcome)


def _parse_headers(lines: Iterable[str]) -> dict[str, str]:
    headers: dict[str, str] = {}
    for line in filter(str.strip, lines):
        name, colon, value = line.partition(":")
        if not colon:
            raise ConfigError("A header has no colon. Write it as `Name: value`.")
        if headers.setdefault(name.strip().lower(), value.strip()) != value.strip():
            raise ConfigError(f"The header {name.strip()} is given twice. Give it once.")
    return headers


def _conclusion(summary: imports.Summary, is_dry_run: bool, began: float) -> str:
    def counted(records: int, batches: int) -> str:
        return (
            f"{records:,} record{'s' * (records != 1)} in {batches:,} request{'s' * (batches != 1)}"
        )

    skipped = f" {summary.skipped_batches:,} sent before, and skipped." * bool(
        summary.skipped_batches
    )
    if is_dry_run:
        how = "checked against the schema" if summary.is_checked else "checked for syntax only"
        return (
            f"Dry run, nothing sent: {counted(summary.records, summary.batches)}, {how}.{skipped}"
        )
    seconds = monotonic() - began
    return f"Done: {counted(summary.sent_records, summary.sent_batches)}, {seconds:.1f} s.{skipped}"
