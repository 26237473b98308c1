"""The parts that results share: tables, short values and a way to standard output."""

from collections.abc import Collection, Mapping

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from local_cli.terminal import printable

LONGEST_VALUE = 200
_MOST_NAMES = 20

results = Console(soft_wrap=True, markup=False, highlight=False, emoji=False)


def print_result(text: str, style: str = "") -> None:
    results.print(Text(printable(text), style))


def shortened(text: str) -> str:
    return text[:LONGEST_VALUE] + "…" * (len(text) > LONGEST_VALUE)


def some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more} more" if more > 0 else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def plain_table() -> Table:
    return Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)


def table_of(
    models: Mapping[str, object],
    *,
    always: Collection[str] = (),
    totals: Mapping[str, int] | None = None,
) -> Table:
    """Has a column for each count that is in `always`, or is not zero for some model."""
    rows = {model: vars(counts) for model, counts in models.items()}
    columns = next(iter(rows.values()))
    shown = [c for c in columns if c in always or any(row[c] for row in rows.values())]
    if "inserted" in shown or "updated" in shown:
        shown = [c for c in shown if c != "written"]  # It is their sum.
    table = plain_table()
    table.add_column("model", overflow="fold")
    for what in shown:
        table.add_column(what, justify="right", no_wrap=True)
    if totals:
        table.add_column("of", justify="right", no_wrap=True, style="dim")
    for model, row in rows.items():
        total = [f"{totals[model]:,}"] if totals and model in totals else []
        table.add_row(Text(printable(model)), *(f"{row[what]:,}" for what in shown), *total)
    return table
