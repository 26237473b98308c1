"""Shows a migration job while it runs, and sums it up."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

import click
from rich import box
from rich.table import Table
from rich.text import Text

from graphferry.migrations import MigrationReport, MigrationResult, PlannedColumn
from local_cli import terminal
from local_cli.terminal import console, printable, say

_LIVE_ROWS = 16
_STYLES = {"succeeded": "green", "failed": "red", "interrupted": "red", "skipped": "yellow"}
_ACTIONS = {"create": "create", "append": "append to", "replace": "replace the rows of"}
_ACTIONS |= {"upsert": "upsert into", "ignore": "leave alone", "write": "write to"}


class Display:
    """Shows the latest report that `graphferry.migrate` has given it."""

    def __init__(self) -> None:
        self.report = MigrationReport()

    def update(self, report: MigrationReport) -> None:
        self.report = report

    def showing(self) -> AbstractContextManager[None]:
        def say_running() -> None:
            for number, result in enumerate(self.report.migrations, 1):
                if result.status == "running":
                    say(f"Migration {number}: {result.step}, {result.rows:,} rows")

        return terminal.watching(lambda: _table(self.report, _LIVE_ROWS), say_running)

    def show_check(self, job: str) -> None:
        for note in self.report.notes:
            say(note, "yellow")
        if count := len(self.report.migrations):
            say(f"{job} is valid: {count} migration{'s' * (count != 1)}.", "bold green")

    def show_plan(self) -> None:
        for result in self.report.migrations:
            source, place = (
                _shortened(p).plain for p in (", ".join(result.sources), result.destination)
            )
            if plan := result.plan:
                rows = f"{plan.rows:,} row{'s' * (plan.rows != 1)}"
                click.echo(f"{source}: {rows}. Would {_ACTIONS[plan.action]} {place}.")
                click.echo("".join(_column_lines(plan.columns, plan.action)), nl=False)
            elif result.error:
                say(result.error, "red")
            for note in result.notes:
                say(note, "yellow")
            click.echo()
        for note in self.report.notes:
            say(note, "yellow")
        if self.report.status == "succeeded":
            say("Dry run: nothing was changed.", "bold green")

    def show_summary(self) -> None:
        if (report := self.report).migrations:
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


def _column_lines(columns: list[PlannedColumn], action: str) -> Iterator[str]:
    name_width = max((len(column.name) for column in columns), default=0)
    type_width = max((len(column.type) for column in columns), default=0)
    for column in columns:
        stored = column.stored_as and f"-> {column.stored_as}"
        marks = ", key" * column.is_key + ", to be added" * (column.is_new and action != "create")
        line = f"  {column.name:{name_width}}  {column.type:{type_width}}  {stored}{marks}"
        yield printable(line.rstrip()) + "\n"


def _table(report: MigrationReport, most: int | None = None) -> Table | str:
    """With `most`, it shows that many migrations, around the first that is running."""
    results = list(enumerate(report.migrations, 1))
    sources = _shared(["\n".join(result.sources) for _, result in results])
    destinations = _shared([result.destination for _, result in results])
    if most:
        running = next((number for number, result in results if result.status == "running"), 0)
        results = results[: max(running + most // 2, most)][-most:]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column("#", justify="right", no_wrap=True)
    table.add_column(_shortened(f"from {sources}".strip()), overflow="fold")
    table.add_column(_shortened(f"to {destinations}".strip()), overflow="fold")
    table.add_column("rows", justify="right", no_wrap=True)
    table.add_column("time", justify="right", no_wrap=True)
    table.add_column("result", no_wrap=True)
    for number, result in results:
        source = "\n".join(result.sources)[len(sources) + bool(sources) :]
        ends = map(
            _shortened, (source, result.destination[len(destinations) + bool(destinations) :])
        )
        figures = (f"{result.rows:,}", f"{result.seconds:.1f} s") if result.started_at else ("", "")
        outcome = Text(_outcome(result), _STYLES.get(result.status, ""))
        table.add_row(str(number), *ends, *figures, outcome)
    return table if report.migrations else ""


def _shared(places: list[str]) -> str:
    """Gives the database or folder that holds all of many places, to be shown once."""
    home = places[0].rpartition("/")[0] if len(places) > 3 else ""
    # While it runs, a migration of many tables has a line too, which names just the database.
    is_shared = all(f"{place}/".startswith(f"{home}/") and "\n" not in place for place in places)
    return home if is_shared else ""


def _shortened(places: str) -> Text:
    return Text(printable(places).replace(f" {Path.cwd()}/", " "))


def _outcome(result: MigrationResult) -> str:
    if result.status == "succeeded" and result.verification:
        return "verified"
    return result.step if result.status == "running" else result.status
