"""Shows what `inspect` has found: a table of the models, or one model's fields and rows."""

from rich.console import JustifyMethod
from rich.table import Table
from rich.text import Text

from graphferry import InspectReport, ModelReport, printable, to_json
from local_cli.display.tables import counted, plain_table, print_result, results, shortened, some


def show_graph(report: InspectReport) -> None:
    table = _table("model", "rows", "key", "refers to")
    for name, model in report.models.items():
        targets = {link.model: None for link in model.references if link.model in report.models}
        count = "?" if model.rows is None else f"{model.rows:,}"
        _add(table, name, count, ", ".join(model.key) or "(none)", ", ".join(targets))
    if report.models:
        results.print(table, soft_wrap=False)
    counts = [model.rows for model in report.models.values()]
    total = counted(sum(filter(None, counts)), "row")
    said = f"{counted(len(counts), 'model')} with {'rows' if None in counts else total}"
    print_result(said + (f", and {len(report.empty):,} empty." if report.empty else "."), "bold")
    if None in counts:
        print_result("The server gave no count where the table has ?.")
    if report.views:
        print_result(f"Views, which are not copied: {some(report.views)}.")
    if report.left_out:
        print_result(f"Only a --query reaches: {some(report.left_out)}.")
    for name, reason in report.unreadable.items():
        print_result(f"{name} cannot be read without a query: {reason}.", "yellow")
    for name, model in report.models.items():
        _show_rows(name, model)


def show_model(report: InspectReport) -> None:
    [(name, model)] = report.models.items()
    size = "rows that were not counted" if model.rows is None else counted(model.rows, "row")
    print_result(f"{name} has {size}.\n", "bold")
    table = _table("field", "type", "notes")
    for field, it in model.fields.items():
        notes = ["key"] * (field in model.key) + ["required"] * it.required
        notes += ["generated"] * it.generated
        for link in (link for link in model.references if field in link.fields):
            notes.append("reference" if link.model == it.type else f"refers to {link.model}")
        _add(table, field, it.type, ", ".join(notes))
    results.print(table, soft_wrap=False)
    links = (link for link in model.referrers if link.model not in report.empty)
    if referrers := [f"{link.model} ({', '.join(link.fields)})" for link in links]:
        print_result(f"\nReferred to by {', '.join(referrers)}.")
    if not model.key:
        print_result("\nIt has no key, so its rows can be neither shown nor copied.", "yellow")
    _show_rows(name, model)


def _show_rows(name: str, model: ModelReport) -> None:
    """Values are JSON, so that `null`, `"null"` and a line break can be told apart."""
    for number, row in enumerate(model.first_rows, 1):
        print_result(f"\n{name}, row {number}", "bold")
        filled = [field for field in model.fields if row.get(field) is not None]
        width = max(map(len, filled), default=0)
        for field in filled:
            print_result(f"  {field:{width}}  {shortened(to_json(row[field]))}")


def _table(*columns: str) -> Table:
    table = plain_table()
    for place, column in enumerate(columns):
        side: JustifyMethod = "right" if column == "rows" else "left"
        table.add_column(column, justify=side, overflow="fold", no_wrap=place < 2)
    return table


def _add(table: Table, *cells: str) -> None:
    table.add_row(*(Text(printable(cell)) for cell in cells))
