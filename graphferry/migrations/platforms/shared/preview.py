"""Collects the first rows as text, for the console and email destinations."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from graph_core import secrets
from graphferry.migrations.arrow import values
from graphferry.migrations.platform_api import Batches, Load

Cells = tuple[str | None, ...]
"""The values of one row as text. None is null."""
_Receipt = tuple[list[Cells], int]
# Controls, line separators, and the marks that reorder the text around them.
_UNSEEN = re.compile(r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


@dataclass(frozen=True)
class Preview:
    """The first rows and the total count, safe to show.

    Each cell is on one line, and has no control character or known secret.
    """

    names: tuple[str, ...]
    rows: list[Cells]
    total: int

    @property
    def summary(self) -> str:
        text = f"{self.total:,} row{'s' * (self.total != 1)}"
        left_out = self.total - len(self.rows)
        return f"{text}, {left_out:,} not shown." if left_out else f"{text}."


class PreviewLoad(Load):
    """A load that counts all rows and shows the first few.

    It keeps `limit` rows, and truncates each cell to `width` characters unless that is 0.
    """

    def __init__(self, schema: pa.Schema, *, limit: int, width: int) -> None:
        self.schema, self._limit, self._width = schema, limit, width

    @abstractmethod
    def show(self, preview: Preview) -> None:
        """Shows the preview. It runs once, on the driver, after the last row."""

    def write(self, batches: Batches) -> _Receipt:
        rows: list[Cells] = []
        total = 0
        for batch in batches:
            total += len(batch)
            if room := self._limit - len(rows):
                columns = (values.as_text(column).to_pylist() for column in batch[:room].columns)
                rows += zip(*columns, strict=True)
        return rows, total

    def commit(self, receipts: Sequence[_Receipt]) -> None:
        """Builds and shows the preview.

        Cells are truncated only after secrets are hidden, since half a secret would not be
        recognised.
        """
        first = [row for rows, _ in receipts for row in rows][: self._limit]
        shown = [tuple(cell and self._cut(_visible(cell)) for cell in row) for row in first]
        total = sum(count for _, count in receipts)
        self.show(Preview(tuple(map(_visible, self.schema.names)), shown, total))

    def _cut(self, text: str) -> str:
        return text[: self._width - 1] + "…" if 0 < self._width < len(text) else text


def _visible(text: str) -> str:
    return _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], secrets.scrub(text))
