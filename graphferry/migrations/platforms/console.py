"""Prints the first rows as a table on standard output."""

import sys
from collections.abc import Iterator
from typing import Annotated

import pyarrow as pa
from pydantic import Field
from rich.cells import cell_len

from graphferry.migrations.arrow import values
from graphferry.migrations.platform_api import Destination, Load
from graphferry.migrations.platforms.shared.preview import Preview, PreviewLoad
from graphferry.migrations.syntax.section import any_case

MOST_ROWS, CUT_AT = 100_000, 20


class _Print(PreviewLoad):
    def show(self, preview: Preview) -> None:
        """Prints the table in one write, since other migrations may print at the same time."""
        text, encoding = "\n".join(self._lines(preview)), sys.stdout.encoding or "utf-8"
        sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding) + "\n")
        sys.stdout.flush()

    def _lines(self, preview: Preview) -> Iterator[str]:
        rows = [["NULL" if cell is None else cell for cell in row] for row in preview.rows]
        widths = [max(map(cell_len, column)) for column in zip(preview.names, *rows, strict=True)]
        are_numbers = list(map(values.is_number, self.schema.types))
        for row in (preview.names, ["-" * width for width in widths], *rows):
            cells = map(_padded, row, widths, are_numbers)
            yield f"| {' | '.join(cells)} |"
        yield preview.summary


def _padded(text: str, width: int, is_number: bool) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if is_number else text + padding


class Console(Destination):
    """A table of the first rows, on standard output."""

    IS_READABLE = False

    numrows: Annotated[int, Field(ge=0, le=MOST_ROWS)] = 20
    """How many rows to show. All are read and counted."""
    truncate: bool = True
    """Cut each value to 20 characters."""
    outputmode: Annotated[str, any_case("append", "complete", "update")] = "append"
    """A run has one result, so append, complete and update show the same rows."""

    @property
    def location(self) -> str:
        return ""

    def load(self, schema: pa.Schema, *, is_distributed: bool) -> Load:
        return _Print(schema, limit=self.numrows, width=CUT_AT * self.truncate)


DESTINATION = Console
