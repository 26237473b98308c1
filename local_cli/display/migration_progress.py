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

        return terminal.watching(lambda: _table(self.report), say_running)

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
                click.echo("".join(_column_lines(plan.columns, plan.action)))
            elif result.error:
                say(result.error, "red")
            for note in result.notes:
                say(note, "yellow")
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


def _table(report: MigrationReport) -> Table | str:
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
    return table if report.migrations else ""


def _shortened(places: str) -> Text:
    return Text(printable(places).replace(f" {Path.cwd()}/", " "))


def _outcome(result: MigrationResult) -> str:
    if result.status == "succeeded" and result.verification:
        return "verified"
    return result.step if result.status == "running" else result.status
