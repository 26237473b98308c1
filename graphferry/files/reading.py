"""Reads the rows of a CSV, JSON Lines, Parquet or XLSX file as records."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from itertools import count
from typing import Any, NamedTuple

import pyarrow as pa

from graph_core.errors import ConfigError, GraphferryError
from graph_core.exact_json import JsonObject
from graph_core.model.schema import Field, Schema
from graphferry.errors import OptionError
from graphferry.files import cells, typed_by_hand
from graphferry.files.cells import Cell
from graphferry.files.columns import Header
from graphferry.files.finding import Input
from graphferry.files.options import LoadOptions
from graphferry.files.spreadsheet_damage import FragileCells
from graphferry.migrations.arrow import values
from graphferry.migrations.formats.base import File, naming
from graphferry.migrations.formats.csv.format import Csv
from graphferry.migrations.formats.json import Json
from graphferry.migrations.formats.keys import FormatKeys

_FLAGS = {
    r"(?:sparkoptions\.)?skipRows(?=\.)": "--skip-rows",
    r"with #.* in a job": "with --sheet",
    r"(?<=[Ss]et )(delimiter|charset)": r"--\1",
    r" (?:Set|If|To) (?:(?!\. ).)*sparkoptions.*": "",
}
"""The formats' errors name a migration's keys. A load has flags for some, and lacks the others."""


class FileRow(NamedTuple):
    """A row of a file: where it is, its record, and why it is invalid if a cell cannot be read."""

    place: str
    record: JsonObject
    fault: str = ""


class Reader:
    """Reads one file, with the types that `schema` gives its columns."""

    def __init__(
        self, given: Input, schema: Schema, options: LoadOptions, *, is_transformed: bool
    ) -> None:
        self._given, self._keys = given, _format_keys(given, options)
        self._file = File(str(given.path), given.path.stat().st_size, lambda: given.path.open("rb"))
        self._is_plain = schema.is_plain(given.model)
        model = schema.models.get(given.model)
        self._header = lru_cache(256)(partial(Header, schema, model, is_transformed=is_transformed))
        self._doubts_points, self._is_raw = False, options.raw_csv or given.format != "csv"

    def rows(self) -> Iterator[FileRow]:
        try:
            with naming(self._file):
                yield from self._rows()
        except GraphferryError as error:
            text = str(error)
            for key, flag in _FLAGS.items():
                text = re.sub(key, flag, text)
            raise GraphferryError(text) from None

    def _rows(self) -> Iterator[FileRow]:
        reader, file = self._keys.format, self._file
        if isinstance(reader, Json):
            for line, document, _ in reader.rows(file):
                try:
                    record = self._header(tuple(document)).record(document)
                except GraphferryError as error:
                    yield FileRow(f"line {line}", document, str(error))
                else:
                    yield FileRow(f"line {line}", record)
            return
        if not (schema := reader.columns(file)).names:
            raise GraphferryError("The file is empty. It needs a header, at least.")
        header = self._header(tuple(schema.names))
        if isinstance(reader, Csv):
            yield from self._csv_rows(reader, header, schema)
        elif hasattr(reader, "numbered"):  # A workbook, whose class is slow to import.
            for batch, numbers in reader.numbered(file, schema):
                yield from self._records(header, batch, (f"row {number}" for number in numbers))
        else:
            places = (f"row {number}" for number in count(1))
            for batch in reader.read(file, schema):
                yield from self._records(header, batch, places)

    def _csv_rows(self, reader: Csv, header: Header, schema: pa.Schema) -> Iterator[FileRow]:
        given, fragile, rows = self._given, FragileCells(), 0
        exported = None if given.is_pristine or self._is_raw else given.listed
        reader = reader if given.is_pristine else self._for_spreadsheet(reader)
        for batch, lines in reader.numbered(self._file, schema):
            yield from self._records(header, batch, (f"line {line}" for line in lines))
            if exported:
                fragile.add(batch)
                rows += len(batch)
        if exported:
            fragile.check_against(exported, rows)

    def _for_spreadsheet(self, reader: Csv) -> Csv:
        delimiter, quotes_all = reader.style_of(self._file)
        # Semicolons go with the decimal comma.
        self._doubts_points = delimiter == ";" and not self._given.listed
        if not quotes_all or reader.options.null_value:
            return reader
        options = reader.options.model_copy(update={"null_value": '""'})
        return Csv(self._keys.model_copy(update={"sparkoptions": options}))

    def _records(
        self, header: Header, batch: pa.RecordBatch, places: Iterable[str]
    ) -> Iterator[FileRow]:
        names, faults = batch.schema.names, dict[int, str]()
        found = [self._values(n, header.fields.get(n), batch[n], faults) for n in names]
        for number, (row, place) in enumerate(zip(zip(*found, strict=True), places, strict=False)):
            if not self._given.is_pristine:
                if all(map(_is_blank, row)):
                    continue
                if not self._is_raw and typed_by_hand.is_totals(row):
                    faults[number] = "It seems to be a row of totals. Delete it, or give --raw-csv."
            record = header.record(dict(zip(names, row, strict=True)))
            yield FileRow(place, record, faults.get(number, ""))

    def _values(
        self, name: str, field: Field | None, column: pa.Array, faults: dict[int, str]
    ) -> list[Any]:
        """Parses a column. A cell that cannot be parsed keeps its text, and is noted as a fault."""
        if field is None:
            return values.to_values(column)
        if values.is_bytes(column.type):
            raise GraphferryError(f"The column {name} is binary. Convert it to text.")
        texts, parse = self._parser(name, field, cells.texts_of(column))
        found: list[Any] = texts.to_pylist()
        for number, text in enumerate(found):
            try:
                found[number] = None if text is None else parse(text)
            except ValueError as error:
                faults.setdefault(number, f"Column {name}: {error}.")
        return found

    def _parser(
        self, name: str, field: Field, texts: pa.Array
    ) -> tuple[pa.Array, Callable[[str], Any]]:
        listed, options = self._given.listed, self._keys.sparkoptions
        is_json = name in listed.json_columns if listed else field.type in ("geometry", "geography")
        cell = Cell(field, self._is_plain, is_json)
        if self._given.is_pristine:
            return texts, cell.value
        doubts = self._doubts_points and not typed_by_hand.shows_decimal_point(texts)
        parse = typed_by_hand.parser(cell, options, doubts_points=doubts, is_raw=self._is_raw)
        return typed_by_hand.standardized(cell, texts, options), parse


def _is_blank(value: Any) -> bool:
    return value is None or (type(value) is str and not value.strip())


def _format_keys(given: Input, options: LoadOptions) -> FormatKeys:
    keys: JsonObject = {"fileformat": given.format.removesuffix("l")}
    reading: JsonObject = {"spreadsheet": given.format == "csv" and not given.is_raw}
    if given.is_pristine:
        keys["delimiter"], reading["skipRows"] = ",", 0
    else:
        keys |= {"delimiter": options.delimiter, "charset": options.charset}
        keys["sheet"] = options.sheet if given.format == "xlsx" else ""
        reading |= {
            "skipRows": options.skip_rows,
            "nullValue": options.null_value,
            "decimalSeparator": options.decimal_separator or "",
            "dateFormat": options.date_format,
            "timestampFormat": options.timestamp_format or options.date_format,
        }
    try:
        return FormatKeys.parse(keys | {"sparkoptions": reading}, "Invalid options")
    except ConfigError as error:
        raise OptionError(str(error)) from None
