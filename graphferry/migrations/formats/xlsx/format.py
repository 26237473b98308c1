"""Reads one sheet of a workbook as a table: finds its header, and gives each column a type."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import chain, islice
from typing import ClassVar

import pyarrow as pa
from openpyxl.utils import get_column_letter

from graph_core.errors import GraphferryError, suggestion
from graphferry.migrations.arrow import casting
from graphferry.migrations.arrow.batching import grouped
from graphferry.migrations.formats import columns
from graphferry.migrations.formats.base import File, Format, Sink, Write
from graphferry.migrations.formats.csv.syntax import ABOVE_THE_HEADER
from graphferry.migrations.formats.xlsx import workbook, writing
from graphferry.migrations.formats.xlsx.workbook import DAY, MOMENT, NUMBER, TEXT, WHOLE, Row
from graphferry.migrations.platform_api import BATCH_BYTES, BATCH_ROWS, Batches

log = logging.getLogger(__name__)

_TITLE_ROWS, _CELL_BYTES = 20, 200
_MIXES = {frozenset({WHOLE, NUMBER}): NUMBER, frozenset({DAY, MOMENT}): MOMENT}


class Xlsx(Format):
    """The XLSX format. Null is a blank cell."""

    CODECS: ClassVar = {"none": ""}

    def check_keys(self) -> None:
        super().check_keys()
        options = self.options
        formats = options.date_format, options.timestamp_format, options.decimal_separator
        if any(formats) or options.null_value or not options.header:
            raise ValueError("a sheet needs a header, and takes no format for its values or nulls")

    def columns(self, file: File) -> pa.Schema:
        """A column whose cells are of several types is text."""
        kinds = defaultdict(set)
        with self._table(file) as (names, rows):
            for row in rows:
                for column, cell in row.cells.items():
                    kinds[column].add(cell.kind)
        return pa.schema((name, _common(kinds[column])) for column, name in names.items())

    def read(self, file: File, schema: pa.Schema) -> Batches:
        return (batch for batch, _ in self.numbered(file, schema))

    def numbered(self, file: File, schema: pa.Schema) -> Iterator[tuple[pa.RecordBatch, list[int]]]:
        """Reads the rows, with their numbers in the sheet."""
        with self._table(file) as (names, rows):
            for some in grouped(rows, _size, BATCH_BYTES, BATCH_ROWS):
                yield _batch(names, some, schema), [row.number for row in some]

    def writing(self, out: Sink, schema: pa.Schema) -> AbstractContextManager[Write]:
        return writing.sheet_in(out, schema)

    @contextmanager
    def _table(self, file: File) -> Iterator[tuple[dict[int, str], Iterator[Row]]]:
        """Gives the names by column, and the rows below them."""
        skipped, merged = self.options.skip_rows, list[str]()
        with file.open() as stream, workbook.opened(stream) as book:
            rows = book.rows(self._sheet(book), skipped or 0, merged)
            if not (first := list(islice(rows, _TITLE_ROWS + 1))):
                raise GraphferryError("The sheet is empty. It needs a header, at least.")
            title = _title_rows(first) if skipped is None else 0
            header, *below = first[title:]
            if title:
                log.info("%s: The header is in row %d, below a title.", file.name, header.number)
            if skipped is None and _may_be_a_title(header, below):
                raise GraphferryError(
                    f"Row {header.number} may be the header, or a title above it. Delete the title "
                    "or the empty row below it, or set sparkoptions.skipRows."
                )
            names = {n: cell.text for n, cell in sorted(header.cells.items()) if cell.text.strip()}
            yield names, _below(header, names, chain(below, rows), merged)

    def _sheet(self, book: workbook.Workbook) -> str:
        if wanted := self.keys.sheet:
            if found := casting.same_name(wanted, book.sheets):
                return found
            hint = suggestion(wanted, book.sheets) or f" It has {', '.join(book.sheets)}."
            raise GraphferryError(f"There is no sheet {wanted}.{hint}")
        if len(filled := list(filter(book.has_cells, book.visible))) > 1:
            raise GraphferryError(
                f"It has the sheets {', '.join(filled)}. Choose one, with #{filled[0]} after the "
                "file's name, or with sheet in a job."
            )
        return str((filled or book.visible)[0])


def _title_rows(rows: list[Row]) -> int:
    """A title has one cell to a row. It is one row at the left, or else an empty row follows."""
    count = next((place for place, row in enumerate(rows) if len(row.cells) > 1), 0)
    is_apart = count > 0 and rows[count].number > rows[count - 1].number + 1
    is_named = all(cell.kind == TEXT for cell in rows[count].cells.values())
    is_named &= min(rows[0].cells, default=0) <= min(rows[count].cells, default=0)
    # Below a title, a header has rows. Otherwise it may be the only row of one column, with a note.
    return count if is_apart or (count == 1 and is_named and rows[2:]) else 0


def _may_be_a_title(header: Row, below: list[Row]) -> bool:
    """Whether an empty row follows it, and then a row that looks as much like a header."""
    if len(below) < 2 or below[0].number == header.number + 1:
        return False
    first, second = ({cell.kind for cell in row.cells.values()} for row in below[:2])
    return first == {TEXT} and (second != {TEXT} or len(header.cells) == 1)


def _below(
    header: Row, names: dict[int, str], rows: Iterator[Row], merged: list[str]
) -> Iterator[Row]:
    for row in rows:
        for column in row.cells.keys() - names.keys():
            raise GraphferryError(
                f"Cell {get_column_letter(column)}{row.number} has a value, and the header in row "
                f"{header.number} has no name for it. {ABOVE_THE_HEADER}"
            )
        yield row
    if merged and workbook.last_row(merged[0]) > header.number:
        raise GraphferryError(
            f"The cells {merged[0]} are merged, and only the first has a value. Unmerge and fill "
            "them."
        )


def _common(kinds: set[pa.DataType]) -> pa.DataType:
    return next(iter(kinds)) if len(kinds) == 1 else _MIXES.get(frozenset(kinds), TEXT)


def _size(row: Row) -> int:
    return sum(_CELL_BYTES + len(cell.text) for cell in row.cells.values())


def _batch(names: dict[int, str], rows: list[Row], schema: pa.Schema) -> pa.RecordBatch:
    found = {
        name: pa.array([(cell := row.cells.get(column)) and cell.text for row in rows], TEXT)
        for column, name in names.items()
    }
    if len(found) < len(names):
        raise GraphferryError("The header has a name twice.")
    return columns.fitted(found, len(rows), schema, casting.cast, lambda n: f"row {rows[n].number}")
