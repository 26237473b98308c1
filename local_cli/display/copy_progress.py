"""Shows a run while it lasts, and sums it up."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from rich import box
from rich.console import Group, RenderableType
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from graph_core import exact_json
from graphferry.runner.counts import COUNTS, RunCounts
from local_cli.terminal import Outcome, console, printable, say, watching


@contextmanager
def showing(report: RunCounts) -> Iterator[None]:
    spinner = Spinner("dots", style="cyan")
    shown: dict[str, Counter[str]] = {}

    def say_changes() -> None:
        for model, counts in report.models().items():
            if counts != shown.get(model):
                say(f"{model}: {_listed(counts)}")
                shown[model] = counts

    with watching(lambda: _live_view(report, spinner), say_changes):
        yield


def _live_view(report: RunCounts, spinner: Spinner) -> RenderableType:
    models, read = report.models(), report.totals()["read"]
    status = f"{read:,} rows read in {report.seconds:.0f} s, {read / report.seconds:,.0f} a second"
    spinner.update(text=Text(status if models else "Connecting"))
    latest = dict(list(models.items())[-max(console.height - 6, 1) :])
    return Group(table_of(latest), spinner) if models else spinner


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{counts[what]:,} {what}" for what in COUNTS if counts[what])


def table_of(models: dict[str, Counter[str]], columns: tuple[str, ...] = COUNTS) -> Table:
    shown = [what for what in columns if any(what in counts for counts in models.values())]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column("model", overflow="fold")
    for what in shown:
        table.add_column(what, justify="right", no_wrap=True)
    for model, counts in models.items():
        table.add_row(Text(printable(model)), *(f"{counts[what]:,}" for what in shown))
    return table


def show_examples(report: RunCounts) -> None:
    for example in report.examples:
        results = [*map(_pretty, example["after"])] or ["nothing; the record is left out"]
        lines = [f"before: {_pretty(example['before'])}", *(f"after: {r}" for r in results)]
        sys.stdout.buffer.write(("\n".join(lines) + "\n\n").encode())
        sys.stdout.buffer.flush()


def _pretty(value: object) -> str:
    return printable(msgspec.json.format(exact_json.encode(value)).decode())


def show_summary(report: RunCounts, outcome: Outcome) -> None:
    if models := report.models():
        console.print(table_of(models), soft_wrap=False)
    totals = report.totals()
    if report.masked:
        changed = ", ".join(f"{rule} ({count:,})" for rule, count in report.masked.items())
        say(f"Values that the mask changed: {changed}.")
    if outcome.error:
        return
    done = f"{_listed(totals) or 'no rows to copy'} in {report.seconds:.1f} s"
    if report.is_dry_run:
        say(f"Dry run, nothing written: {done}.", "bold")
    elif outcome.code:
        say(f"Done, but rows were left out: {done}.", "bold yellow")
    else:
        say(f"Done: {done}.", "bold green")
