"""Renders a document as one HTML page, which loads nothing and runs no script."""

from collections.abc import Iterator
from html import escape
from importlib.resources import files

from graphferry.reports.document import ROWS_IN_VIEW, Cell, Document, Section, Table, shown

_HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width">"""
_MOST_NARROW_COLUMNS = 3


def as_html(document: Document) -> str:
    style = files(__package__).joinpath("page.css").read_text("utf-8")
    lines = [_HEAD, _element("title", document.title), f"<style>\n{style}</style>"]
    lines += [f'<header class="{document.color}">', _element("small", "graphferry")]
    lines += [_element("h1", document.title), *(_element("p", p) for p in document.paragraphs)]
    if figures := [f"<div>{_pair(*figure)}</div>" for figure in document.figures.items()]:
        lines += ['<dl class="figures">', *figures, "</dl>"]
    lines.append("</header>")
    for section in filter(None, document.sections):
        lines += ["<section>", *_section(section), "</section>"]
    return "\n".join([*lines, "</html>\n"])


def _section(section: Section) -> Iterator[str]:
    if section.heading:
        yield _element("h2", section.heading)
    yield from (_element("p", paragraph) for paragraph in section.paragraphs)
    if section.facts:
        yield from ('<dl class="facts">', *(_pair(*it) for it in section.facts.items()), "</dl>")
    if (table := section.table) and table.rows:
        yield from _table(table)


def _table(table: Table) -> Iterator[str]:
    """A chart is a table with a bar beside each name, so it reads as well without its style."""
    classes = [
        "number " * table.is_numeric(place) + table.bars.get(column, "")
        for place, column in enumerate(table.columns)
    ]
    is_wide = len(table.columns) > _MOST_NARROW_COLUMNS
    kind = "chart " * bool(table.bars) + "wide" * is_wide
    headings = (_element("th", c, classes[place]) for place, c in enumerate(table.columns))
    yield f'<div class="scroll"><table class="{kind}"><thead><tr>{"".join(headings)}</tr></thead>'
    hidden = max(len(table.rows) - ROWS_IN_VIEW, 0)
    for number, (row, shares) in enumerate(zip(table.rows, table.shares(), strict=True)):
        cells = [
            _element("td", cell, own + " zero" * (cell == 0), column * is_wide)
            for cell, own, column in zip(row, classes, table.columns, strict=True)
        ]
        if table.bars:
            parts = (
                f'<b class="{table.bars[column]}" style="width:{share:.2%}"></b>'
                for column, share in shares.items()
            )
            bar = f'<span class="bar">{"".join(parts)}</span>'
            cells[0] = f"<td><div>{_element('span', row[0])}{bar}</div></td>"
        start = '<tr class="more">' if number >= ROWS_IN_VIEW else "<tr>"
        yield f"{start}{''.join(cells)}</tr>"
    yield "</table></div>"
    if hidden:
        yield f"<details><summary>{hidden:,} more</summary></details>"


def _pair(label: str, value: Cell) -> str:
    return _element("dt", label) + _element("dd", value)


def _element(tag: str, cell: Cell, classes: str = "", label: str = "") -> str:
    given = {"class": classes.strip(), "data-label": shown(label)}
    attributes = "".join(f' {name}="{escape(value)}"' for name, value in given.items() if value)
    return f"<{tag}{attributes}>{'<i>null</i>' if cell is None else escape(shown(cell))}</{tag}>"
