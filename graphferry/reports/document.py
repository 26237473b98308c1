"""What a report says, apart from its format. All of its text is plain, and may be a user's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from graphferry.json_text import printable

Color = Literal["green", "blue", "violet", "amber", "red", "grey"]
Cell = str | int | None


@dataclass(frozen=True)
class Table:
    """Rows of cells, of which the first names the row."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    bars: Mapping[str, Color] = field(default_factory=dict)
    """Columns of counts, which a chart stacks into one bar for each row."""

    def is_numeric(self, column: int) -> bool:
        return any(type(row[column]) is int for row in self.rows)

    def shares(self) -> list[dict[str, float]]:
        """For each row, the parts of its bar as fractions of the longest bar."""
        named = (dict(zip(self.columns, row, strict=True)) for row in self.rows)
        counts = [{c: n for c in self.bars if type(n := row[c]) is int and n > 0} for row in named]
        longest = max((sum(parts.values()) for parts in counts), default=0)
        return [{column: n / longest for column, n in parts.items()} for parts in counts]


@dataclass(frozen=True)
class Section:
    """Paragraphs, then labelled facts, then a table. One that has none of them is left out."""

    heading: str
    paragraphs: Sequence[str] = ()
    facts: Mapping[str, str] = field(default_factory=dict)
    table: Table | None = None

    def __bool__(self) -> bool:
        return bool(self.paragraphs or self.facts or (self.table and self.table.rows))


@dataclass(frozen=True)
class Document:
    """A title that gives the outcome, with its explanation, main figures and details."""

    title: str
    color: Color = "grey"
    paragraphs: Sequence[str] = ()
    figures: Mapping[str, str | int] = field(default_factory=dict)
    sections: Sequence[Section] = ()


ROWS_IN_VIEW = 15
"""A longer table shows this many rows, and the others on request."""


def shown(cell: Cell) -> str:
    """Gives a cell as text, with no secret and no control character but tabs and line ends."""
    if isinstance(cell, str):
        return printable(cell)
    return "null" if cell is None else f"{cell:,}"


def color_of(status: str) -> Color:
    if status in ("succeeded", "equal"):
        return "green"
    return "red" if status in ("failed", "different") else "amber"


def utc(moment: datetime | None) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC" if moment else ""


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    hours, rest = divmod(round(seconds), 3600)
    return f"{hours} h {rest // 60} min" if hours else f"{rest // 60} min {rest % 60} s"
