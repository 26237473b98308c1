"""`graphferry import`: the flags and the display around `graphferry.run_import`."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from time import monotonic
from typing import Any

import click
from rich import progress as bars

import graphferry
from graphferry.imports import ImportFailedError, ImportReport
from local_cli import terminal

_HEADERS_VARIABLE = "GRAPHFERRY_IMPORT_HEADERS"
_FILE = click.Path(dir_okay=False, path_type=Path)


@contextmanager
def _display() -> Iterator[Callable[[ImportReport], None]]:
    """Shows progress as a bar on a terminal, and as a line now and then in a log."""
    columns = bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeRemainingColumn()
    bar = bars.Progress(bars.TextColumn("{task.description}", markup=False), *columns)
    row = bar.add_task("Connecting", total=None)

    def show(report: ImportReport) -> None:
        handled = report.sent_batches + report.skipped_batches + report.failure_count
        path = terminal.printable(str(report.path or "Sending"))
        if handled:
            text = f"{path}: {handled:,} of {report.batches:,} requests"
            bar.update(row, description=text, completed=handled, total=report.batches)
        elif report.path:
            bar.update(row, description=f"Checking {path}: {report.records:,} records")

    with terminal.watching(bar.get_renderable, lambda: terminal.say(bar.tasks[0].description)):
        yield show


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
    type=_FILE,
    help="The certificate to trust, such as a self-signed one.",
)
@terminal.debug_option
def command(headers: tuple[str, ...], debug: bool, **options: Any) -> None:
    """Load, seed or reset a GraphQL service from YAML files. JOB is in gql-bot's format."""
    began = monotonic()
    with terminal.guarded(debug=debug) as outcome, _display() as show:
        header = _parse_headers(os.environ.get(_HEADERS_VARIABLE, "").splitlines())
        options["header"] = header | _parse_headers(headers)
        try:
            report = graphferry.run_import(progress=show, **options)
        except ImportFailedError as error:
            outcome.code, outcome.error = 1, error.overview  # Each failure has been logged.
        else:
            terminal.say(_conclusion(report, options["dry_run"], began), "bold green")
    terminal.finish(outcome)


def _parse_headers(lines: Iterable[str]) -> dict[str, str]:
    headers: dict[str, str] = {}
    for line in filter(str.strip, lines):
        name, colon, value = line.partition(":")
        if not colon:
            raise graphferry.ConfigError("A header has no colon. Write it as `Name: value`.")
        if headers.setdefault(name.strip().lower(), value.strip()) != value.strip():
            raise graphferry.ConfigError(f"The header {name.strip()} is given twice. Give it once.")
    return headers


def _conclusion(report: ImportReport, is_dry_run: bool, began: float) -> str:
    skipped = f" {n:,} sent before, and skipped." if (n := report.skipped_batches) else ""
    if is_dry_run:
        how = "checked against the schema" if report.is_checked else "checked for syntax only"
        return f"Dry run, nothing sent: {_counted(report.records, report.batches)}, {how}.{skipped}"
    seconds = monotonic() - began
    return f"Done: {_counted(report.sent_records, report.sent_batches)}, {seconds:.1f} s.{skipped}"


def _counted(records: int, batches: int) -> str:
    return f"{records:,} record{'s' * (records != 1)} in {batches:,} request{'s' * (batches != 1)}"
