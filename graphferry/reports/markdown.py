"""Renders a document as GitHub's Markdown, for a CI summary.

Text that could be read as markup becomes code. Escaping would not do, since GitHub makes links,
mentions and emoji out of escaped text too.
"""

import re
from collections.abc import Iterator, Sequence

from graphferry.reports.document import ROWS_IN_VIEW, Cell, Document, Section, Table, shown

_WORD = r"\(?[^\W_]+(?:[-_.,'][^\W_]+)*%?\)?[.,:;?]?"
_PLAIN = re.compile(rf"(?!\d+[.)](?: |$))(?!.*www\.){_WORD}(?: {_WORD})*|", re.IGNORECASE)
_MARKS = {"green": "✅ ", "amber": "⚠️ ", "red": "❌ "}
_BAR_WIDTH, _EIGHTHS = 20, " ▏▎▍▌▋▊▉"


def as_markdown(document: Document) -> str:
    title = _line(document.title)
    blocks = [f"## {_MARKS.get(document.color, '')}{title}", *map(_block, document.paragraphs)]
    if figures := document.figures:
        blocks.append(_grid(Table(list(figures), [list(figures.values())])))
    for section in filter(None, document.sections):
        blocks += _section(section)
    return "\n\n".join(blocks) + "\n"


def _section(section: Section) -> Iterator[str]:
    yield f"### {_line(section.heading)}"
    yield from map(_block, section.paragraphs)
    if section.facts:
        yield _grid(Table(("", ""), list(section.facts.items())))
    if not (table := section.table):
        return
    bars = [_bar(sum(shares.values())) for shares in table.shares()] if table.bars else []
    for part in (slice(ROWS_IN_VIEW), slice(ROWS_IN_VIEW, None)):
        if rows := table.rows[part]:
            grid = _grid(Table(table.columns, rows), bars[part])
            folded = f"<details><summary>{len(rows):,} more</summary>\n\n{grid}\n\n</details>"
            yield folded if part.start else grid


def _grid(table: Table, bars: Sequence[str] = ()) -> str:
    rule = ["--:" if table.is_numeric(place) else "---" for place in range(len(table.columns))]
    lines = [list(map(_cell, table.columns)), rule, *(list(map(_cell, r)) for r in table.rows)]
    for line, bar in zip(lines, ["", "---", *bars] if bars else (), strict=False):
        line.append(bar)
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _bar(share: float) -> str:
    whole, part = divmod(max(round(share * _BAR_WIDTH * 8), share > 0), 8)
    return "█" * whole + _EIGHTHS[part].strip()


def _block(paragraph: str) -> str:
    if _PLAIN.fullmatch(text := shown(paragraph)):
        return text
    fence = "``" + _ticks(text)
    return f"{fence}text\n{text}\n{fence}"


def _cell(cell: Cell) -> str:
    return _line(cell).replace("|", r"\|")


def _line(cell: Cell) -> str:
    return "<br>".join(map(_inline, shown(cell).split("\n")))


def _inline(text: str) -> str:
    if _PLAIN.fullmatch(text):
        return text
    padding = " " * bool(text.strip(" ") and (text[0] in "` " or text[-1] in "` "))
    return f"{_ticks(text)}{padding}{text}{padding}{_ticks(text)}"


def _ticks(text: str) -> str:
    """Gives more backticks than the text has in a row."""
    return "`" + max(re.findall("`+", text), key=len, default="")
