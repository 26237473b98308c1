"""The table of counts by model that copies, plans and diffs show."""

from collections.abc import Collection, Mapping

from rich import box
from rich.table import Table
from rich.text import Text

from local_cli.terminal import printable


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
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column("model", overflow="fold")
    for what in shown:
        table.add_column(what, justify="right", no_wrap=True)
    if totals:
        table.add_column("of", justify="right", no_wrap=True, style="dim")
    for model, row in rows.items():
        total = [f"{totals[model]:,}"] if totals and model in totals else []
        table.add_row(Text(printable(model)), *(f"{row[what]:,}" for what in shown), *total)
    return table
