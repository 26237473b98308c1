"""Reads CSV files into batches, and writes batches as CSV files."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from itertools import chain, islice
from posixpath import basename
from typing import NamedTuple, TextIO

import pyarrow as pa
import pyarrow.compute as pc
import regex

from graph_core.errors import GraphferryError
from graphferry.migrations.arrow import values
from graphferry.migrations.formats import columns, parse_text, text
from graphferry.migrations.formats.base import File, Sink, Write, naming
from graphferry.migrations.formats.columns import Locate
from graphferry.migrations.formats.csv import detect, writing
from graphferry.migrations.formats.csv.syntax import ABOVE_THE_HEADER, Piece, Syntax
from graphferry.migrations.platform_api import Batches

log = logging.getLogger(__name__)

_START_CHARACTERS = 64 << 10
_BY_POSITION = (
    "To name the columns yourself, give schema, and in sparkoptions, header false and skipRows 1."
)


class _Opened(NamedTuple):
    syntax: Syntax
    names: list[str]
    """Empty for a column that the header does not name."""
    pieces: Iterator[Piece]
    title_lines: int


class Csv(text.TextFormat):
    """The CSV format. Null is an empty field, and empty text is two quotes."""

    @property
    def _delimiter(self) -> str:
        return self.keys.delimiter or self.options.sep

    @property
    def suffix(self) -> str:
        return (detect.BACKSLASH_MARK if self.options.escape == "\\" else "") + super().suffix

    def check_keys(self) -> None:
        super().check_keys()
        if (self._delimiter or ",") in (self.options.quote, self.options.escape):
            raise ValueError("the delimiter cannot also be the quote or the escape")

    def schema_of(self, files: Sequence[File]) -> pa.Schema:
        schema = super().schema_of(files)
        if not self.options.infer_schema:
            return schema
        return parse_text.inferred(schema, (b for f in files for b in self.batches(f, schema)))

    def columns(self, file: File) -> pa.Schema:
        with self.text_of(file) as stream:
            names = filter(None, self._opened(file, stream).names)
        metadata = None if self.options.header else values.NAMELESS
        return pa.schema([pa.field(name, pa.string(), metadata=metadata) for name in names])

    def style_of(self, file: File) -> tuple[str, bool]:
        """The file's delimiter, and whether it quotes every field, even one with no value."""
        with self.text_of(file) as stream:
            syntax, _, pieces, _ = self._opened(file, stream)
            records = (record for piece in pieces for record in syntax.records(piece))
            fields = (field for r in records if r.fields != [""] for field in r.fields)
            return syntax.delimiter, all(field.startswith(self.options.quote) for field in fields)

    def read(self, file: File, schema: pa.Schema) -> Batches:
        for table, batch, lines in self._tables(file, schema):
            yield self._without_empty_rows(file, table, batch, partial(_line, lines))

    def numbered(
        self, file: File, schema: pa.Schema
    ) -> Iterator[tuple[pa.RecordBatch, Iterator[int]]]:
        """Reads all rows, empty ones too, with the line on which each starts."""
        return ((batch, lines) for _, batch, lines in self._tables(file, schema))

    def _tables(
        self, file: File, schema: pa.Schema
    ) -> Iterator[tuple[pa.Table, pa.RecordBatch, Iterator[int]]]:
        with self.text_of(file) as stream:
            syntax, names, pieces, title_lines = self._opened(file, stream)
            if title_lines:
                log.info("%s: The header is on line %d, below a title.", file.name, title_lines + 1)
            if self.keys.ddl and not self.options.header:
                names = schema.names
            is_doubtful = detect.has_doubtful_nulls(basename(file.name), self.options)
            for piece in pieces:
                if piece.text and len(table := syntax.table(piece, len(names))):
                    lines = syntax.lines(piece, table)
                    locate = partial(_line, lines)
                    batch = self._batch(syntax, table, names, schema, locate)
                    if is_doubtful:
                        _refuse_empty_text(batch, locate)
                    yield table, batch, lines

    def _opened(self, file: File, stream: TextIO) -> _Opened:
        """Detects the file's syntax, and reads up to the end of its header."""
        options = detect.options_for(basename(file.name), self.options)
        if options.spreadsheet == "auto":
            options = options.model_copy(update={"spreadsheet": stream.encoding == "utf-8-sig"})
        delimiter = self._delimiter
        line = 1 + sum(1 for _ in islice(stream, options.skip_rows or 0))
        text.check_start(start := text.read_lines(stream, _START_CHARACTERS))
        if told := regex.match(r"(?i)sep=([,;:|~ \t])[,;\t]*(\r\n?|\n)", start):
            delimiter, start, line = delimiter or told[1], start[told.end() :], line + 1
        title = ""
        if options.header and options.skip_rows is None and not _is_part(file):
            title = detect.title_of(start, delimiter, self.keys.listed_columns.names)
        start, title_lines = start.removeprefix(title), text.line_breaks(title)
        delimiter = delimiter or detect.delimiter_of(start, options)
        is_open = options.header and options.skips_spaces is None
        if is_open and detect.is_spaced(start, delimiter, options):
            options = options.model_copy(update={"skips_spaces": True})
        syntax = Syntax(delimiter, options)
        names, pieces = self._headed(syntax, syntax.pieces(stream, start, line + title_lines))
        return _Opened(syntax, names, pieces, title_lines and line + title_lines - 1)

    def _headed(self, syntax: Syntax, pieces: Iterator[Piece]) -> tuple[list[str], Iterator[Piece]]:
        """The names of the columns, and the rows below them."""
        for piece in pieces:
            for record in syntax.records(piece):
                if not self.options.header:
                    names = [f"_c{place}" for place in range(len(record.fields))]
                    return names, chain([piece], pieces)
                if any(names := list(map(syntax.unquoted, record.fields))):
                    self._check_header(names, record.line)
                    line = piece.line + text.line_breaks(piece.text[: record.end])
                    rest = Piece(line, piece.text[record.end :])
                    return _unguarded(syntax, pa.array(names)).to_pylist(), chain([rest], pieces)
        return [], pieces

    def _check_header(self, names: list[str], line: int) -> None:
        ((name, count),) = Counter(filter(None, names)).most_common(1)
        if count > 1:
            raise GraphferryError(f"line {line}: The header has {name} twice. {_BY_POSITION}")

    def _batch(
        self, syntax: Syntax, table: pa.Table, names: list[str], schema: pa.Schema, locate: Locate
    ) -> pa.RecordBatch:
        arrays = [_unguarded(syntax, column.combine_chunks()) for column in table.columns]
        for place, array in enumerate(arrays):
            if not names[place] and (row := pc.index(pc.not_equal(array, ""), True).as_py()) >= 0:
                raise GraphferryError(
                    f"{locate(row)}: Field {place + 1} has a value, and the header has no name "
                    f"for it. {ABOVE_THE_HEADER} {_BY_POSITION}"
                )
        found = {name: array for name, array in zip(names, arrays, strict=True) if name}
        parse = partial(parse_text.parse, self.options)
        return columns.fitted(found, len(table), schema, parse, locate)

    def _without_empty_rows(
        self, file: File, table: pa.Table, batch: pa.RecordBatch, locate: Locate
    ) -> pa.RecordBatch:
        """Drops, keeps or rejects empty rows, as `skipEmptyRows` says.

        A spreadsheet's padding looks just like a row of nulls, so the job has to decide.
        """
        skips = self.options.skip_empty_rows
        is_filled = reduce(pc.or_, (c.is_valid() for c in table.columns)).combine_chunks()
        if skips:
            return batch.filter(is_filled)
        if skips is None and is_filled.false_count and not _is_part(file):
            raise GraphferryError(
                f"{locate(pc.index(is_filled, False).as_py())}: The row is empty. Set "
                "sparkoptions.skipEmptyRows: true leaves out such rows, and false reads nulls."
            )
        return batch

    def check_appendable(self, part: File, schema: pa.Schema) -> None:
        """Requires the same columns in the same order, since most readers go by position."""
        with naming(part):
            old = self.columns(part).names
        if not old or (old == schema.names if self.options.header else len(old) == len(schema)):
            return
        raise GraphferryError(
            f"{basename(part.name)} has the columns {', '.join(old)}, and the new rows have "
            f"{', '.join(schema.names)}. Give them the same columns, in order, with mappings, and "
            "the same delimiter. Or write to another folder."
        )

    def check_writable(self, schema: pa.Schema) -> None:
        super().check_writable(schema)
        if self.options.quote and self.options.null_value == self.options.quote * 2:
            raise GraphferryError("With this nullValue, empty text could not be told from null.")
        if self.options.header and "" in schema.names:
            raise GraphferryError("A column has no name for the header. Give it one in mappings.")

    @contextmanager
    def writing(self, out: Sink, schema: pa.Schema) -> Iterator[Write]:
        lines = partial(writing.lines, self._delimiter or ",", self.options)

        def write_batch(batch: pa.RecordBatch) -> None:
            write(lines(batch))

        with self.text_to(out) as write:
            if self.options.spreadsheet and self.keys.text_encoding == "utf-8":
                write(text.BYTE_ORDER_MARK.encode())
            if self.options.header:
                write_batch(pa.record_batch({name: [name] for name in schema.names}))
            yield write_batch


def _line(lines: Iterator[int], row: int) -> str:
    return f"line {next(islice(lines, row, None))}"


def _refuse_empty_text(batch: pa.RecordBatch, locate: Locate) -> None:
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        if values.is_text(column.type) and (row := pc.index(column, "").as_py()) >= 0:
            raise GraphferryError(
                f'{locate(row)}: The column {name} has "", which Spark writes for empty text, and '
                r'before version 3.3 for null too. Set sparkoptions.nullValue to "" to read it as '
                r'empty text, or to "\"\"" to read it as null.'
            )


def _unguarded(syntax: Syntax, array: pa.Array) -> pa.Array:
    return writing.unguarded(array) if syntax.options.spreadsheet else array


def _is_part(file: File) -> bool:
    """Whether it is a part file. Programs write those, so they have no title or padding rows."""
    return basename(file.name).startswith("part-")


FORMAT = Csv
