"""Writes rows as one sheet. A value that a number or a date cell would change becomes text."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal
from functools import partial
from tempfile import TemporaryFile
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils import get_column_letter
from pyarrow import types

from graph_core.errors import GraphferryError
from graphferry.migrations.arrow import values
from graphferry.migrations.formats.base import Sink, Write

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS, MAX_DIGITS = 1_048_575, 16_384, 32_767, 15
NULL_ROW = "General;-General;General;@"
"""The format of the one blank cell in a row of nulls, which tells it from an empty row."""
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
"""What XML cannot hold or would change, and text that looks like the escape for that."""
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d(T[\d:]{8}(\.\d{3}0*)?)?")
_FIRST_DAY = "1900-03-01"  # Spreadsheets disagree about the days before it.
_INSTEAD = "Write CSV or Parquet instead."

Content = tuple[Any, str]
"""A cell's value and its number format."""


@contextmanager
def sheet_in(out: Sink, schema: pa.Schema) -> Iterator[Write]:
    """Keeps the rows on disk until all are known to fit, since writing cells is slow."""
    texts, count = pa.schema((name, pa.string()) for name in schema.names), 0
    if len(schema) > MAX_COLUMNS:
        raise GraphferryError(f"A sheet holds at most {MAX_COLUMNS:,} columns. {_INSTEAD}")

    def write(batch: pa.RecordBatch) -> None:
        nonlocal count
        if count + len(batch) > MAX_ROWS:
            raise GraphferryError(f"A sheet holds at most {MAX_ROWS:,} rows. {_INSTEAD}")
        columns = list(map(_checked_text, schema.names, batch.columns))
        spool.write_batch(pa.record_batch(columns, schema=texts))
        count += len(batch)

    with TemporaryFile() as file:
        with pa.ipc.new_stream(file, texts) as spool:
            yield write
        file.seek(0)
        _save(out, schema, pa.ipc.open_stream(file))


def _checked_text(name: str, array: pa.Array) -> pa.Array:
    texts = values.as_text(array)
    may_be_long = pc.greater(pc.utf8_length(texts), MAX_CHARACTERS // len("_x0000_"))
    for text in texts.filter(may_be_long).to_pylist():
        if len(_escaped(text).encode("utf-16-le")) > 2 * MAX_CHARACTERS:
            raise GraphferryError(
                f"A value of {name} is over a cell's {MAX_CHARACTERS:,} characters. {_INSTEAD}"
            )
    return texts


def _save(out: Sink, schema: pa.Schema, batches: Iterator[pa.RecordBatch]) -> None:
    book = Workbook(write_only=True)
    sheet = book.create_sheet("Sheet1")
    sheet.freeze_panes = "A2"
    for number, field in enumerate(schema, 1):  # A number or a date that lacks room shows as ###.
        width = max(len(field.name) + 2, 24 if types.is_timestamp(field.type) else 18)
        sheet.column_dimensions[get_column_letter(number)].width = min(width, 60)

    def cell(value: Any, number_format: str) -> Any:
        made = WriteOnlyCell(sheet, value)
        if type(value) is str:
            made.data_type = "s"  # The library takes =1+1 for a formula, and #N/A for an error.
        if number_format:
            made.number_format = number_format
        return made

    sheet.append([cell(*_text(name)) for name in schema.names])
    contents = [_content_of(field.type) for field in schema]
    for batch in batches:
        for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
            pairs = zip(contents, row, strict=True)
            cells = [None if text is None else cell(*content(text)) for content, text in pairs]
            sheet.append(cells if any(cells) else [cell(None, NULL_ROW)])
    book.save(out)


def _content_of(kind: pa.DataType) -> Callable[[str], Content]:
    if types.is_dictionary(kind):
        return _content_of(kind.value_type)
    if types.is_boolean(kind):
        return lambda text: (text == "true", "")
    if types.is_floating(kind):
        return partial(_number, "")
    if values.is_number(kind):
        places = min(getattr(kind, "scale", 0), MAX_DIGITS)
        return partial(_number, f"0.{'0' * places}".rstrip("."))
    return _moment if types.is_date(kind) or types.is_timestamp(kind) else _text


def _text(text: str) -> Content:
    return _escaped(text), ""


def _escaped(text: str) -> str:
    return _UNSAFE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def _number(number_format: str, text: str) -> Content:
    number = Decimal(text)
    digits = "".join(map(str, number.as_tuple().digits)).rstrip("0")
    fits = len(digits) <= MAX_DIGITS and -300 < number.adjusted() < MAX_DIGITS
    is_plain = number.is_finite() and (number or not number.is_signed())
    return (float(number), number_format) if fits and is_plain else _text(text)


def _moment(text: str) -> Content:
    """A cell has no time zone, and keeps milliseconds."""
    if not (_MOMENT.fullmatch(text) and text >= _FIRST_DAY):
        return _text(text)
    moment = datetime.fromisoformat(text)
    time = " hh:mm:ss" * ("T" in text) + ".000" * bool(moment.microsecond)
    return moment, f"yyyy-mm-dd{time}"
