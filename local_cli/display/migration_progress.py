"""Shows a migration job while it runs, and sums it up."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich import box
from rich.table import Table
from rich.text import Text

from graphferry.migrations.reports.model import Report, Result
from local_cli import terminal
from local_cli.terminal import console, printable, say

_STYLES = {"succeeded": "green", "failed": "red", "interrupted": "red", "skipped": "yellow"}


@contextmanager
def showing(report: Report) -> Iterator[None]:
    def say_running() -> None:
        for number, result in enumerate(report.migrations, 1):
            if result.status == "running":
                say(f"Migration {number}: {result.step}, {result.rows:,} rows")

    with terminal.watching(lambda: _table(report) if report.migrations else "", say_running):
        yield


def show_summary(report: Report) -> None:
    if report.migrations:
        console.print(_table(report), soft_wrap=False)
    for number, result in enumerate(report.migrations, 1):
        for note in result.notes:
            say(f"Migration {number}: {note}", "yellow")
        if result.error:
            say(f"Migration {number}: {result.error}", "red")
    for note in report.notes:
        say(note, "yellow")
    if report.status == "succeeded":
        rows = sum(result.rows for result in report.migrations)
        say(f"Done: {rows:,} row{'s' * (rows != 1)} in {report.seconds:.1f} s.", "bold green")


def _table(report: Report) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column("#", justify="right", no_wrap=True)
    table.add_column("from", overflow="fold")
    table.add_column("to", overflow="fold")
    table.add_column("rows", justify="right", no_wrap=True)
    table.add_column("time", justify="right", no_wrap=True)
    table.add_column("result", no_wrap=True)
    for number, result in enumerate(report.migrations, 1):
        ends = map(_shortened, ("\n".join(result.sources), result.destination))
        figures = (f"{result.rows:,}", f"{result.seconds:.1f} s") if result.started_at else ("", "")
        outcome = Text(_outcome(result), _STYLES.get(result.status, ""))
        table.add_row(str(number), *ends, *figures, outcome)
    return table


def _shortened(places: str) -> Text:
    return Text(printable(places).replace(f" {Path.cwd()}/", " "))


def _outcome(result: Result) -> str:
    if result.status == "succeeded" and result.verification:
        return "verified"
    return result.step if result.status == "running" else result.status
