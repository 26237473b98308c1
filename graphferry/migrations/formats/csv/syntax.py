"""Splits CSV text into rows and fields, and finds syntax errors that Arrow's reader would miss."""

from collections.abc import Iterator
from typing import NamedTuple, TextIO

import pyarrow as pa
import pyarrow.compute as pc
import regex
from pyarrow import csv

from graph_core.errors import GraphferryError
from graphferry.migrations.formats import text as limits
from graphferry.migrations.formats.options import FormatOptions
from graphferry.migrations.formats.text import line_breaks, read_lines

_QUICK_FROM = 1_000
DELIMITERS = ",;\t|"
ABOVE_THE_HEADER = "If there is a title above the header, set sparkoptions.skipRows."
_SPACES = "A space follows a delimiter. Set sparkoptions.ignoreLeadingWhiteSpace."


class Piece(NamedTuple):
    """Some whole rows of text, and the line on which they start."""

    line: int
    text: str


class Record(NamedTuple):
    """One row: its line, its fields, and the offset at which it ends in its piece."""

    line: int
    fields: list[str]
    """The fields as they are written, with their quotes."""
    end: int


def inside_quotes(options: FormatOptions) -> str:
    """A regular expression for the text between a field's quotes."""
    quote, escape = regex.escape(options.quote), regex.escape(options.escape or options.quote)
    escaped = quote * 2 if escape == quote else f"{escape}[{quote}{escape}]?"
    return f"(?:[^{quote}{escape}]++|{escaped})*+"


class Syntax:
    """A CSV parser for one delimiter, quote and escape character."""

    def __init__(self, delimiter: str, options: FormatOptions) -> None:
        self.delimiter, self.options = delimiter, options
        self._quote, self._escape = options.quote, options.escape.replace(options.quote, "")
        ends, quote = rf"{regex.escape(delimiter)}\r\n", regex.escape(options.quote)
        spaces = " *" if options.skips_spaces and delimiter != " " else ""
        opened = f"(?<=(?:^|[{ends}]){spaces}){quote}{inside_quotes(options)}" if quote else "(?!)"
        self._spaces = spaces and regex.compile(f"({opened}{quote})|(?<![^{ends}]) +")
        self._open, self._quoted = regex.compile(opened), regex.compile(opened + quote)
        self._sound = regex.compile(f"(?:[^{quote or '0'}]++|{opened}{quote}(?![^{ends}]))*+")
        escape, again = regex.escape(self._escape), "" if self._escape else "+"
        field = f"(?:(?:{quote}[^{quote}{escape}]*{quote}){again}|[^{quote}{ends}]*)"
        self._usual = f"^(?:{field}[{ends}])*{field}$"
        self._field = regex.compile(rf"{spaces}({opened}{quote}|[^{ends}]*+)(\r\n|[{ends}]|\Z)")

    def pieces(self, stream: TextIO, text: str, line: int) -> Iterator[Piece]:
        """Splits the stream into pieces of whole rows. `text` is the lines already read from it."""
        while text:
            parts, opened = [text], self._open_line(text, line, line)
            after, size = line + line_breaks(text), 0
            while opened:
                parts.append(more := read_lines(stream, 0))
                if not more or (size := size + len(more)) > limits.MAX_ROW_CHARACTERS:
                    within = f" within {limits.ROW_LIMIT}" if more else ""
                    raise self._fault(opened, f"A quote is not closed{within}")
                opened = self._open_line(self._quote + more, after, opened)
                after += 1
            yield Piece(line, "".join(parts))
            line, text = after, read_lines(stream, limits.PIECE_CHARACTERS)

    def _open_line(self, text: str, line: int, first: int) -> int:
        """The line of a quote that the text leaves unclosed, or 0.

        A quote at the very start of the text was opened on the line `first`.
        """
        if not self._quote or self._quote not in text:
            return 0
        # Arrow's matcher is many times as fast, and cannot say where a fault is.
        if len(text) > _QUICK_FROM and pc.match_substring_regex(text, self._usual).as_py():
            return 0
        if (end := self._sound.match(text).end()) == len(text):  # type: ignore[union-attr]
            return 0
        line = line + line_breaks(text[:end]) if end else first
        if self.options.skips_spaces is None and text.endswith(f"{self.delimiter} ", 0, end):
            raise GraphferryError(f"line {line}: {_SPACES}")
        if not self._open.fullmatch(text, end):
            raise self._fault(line, "A quote is not closed, or is in the middle of a field")
        return line

    def _fault(self, line: int, what: str) -> GraphferryError:
        other = "another quote" if self._escape else "a backslash"
        return GraphferryError(
            f"line {line}: {what}. If {other} goes before quotes, set sparkoptions.escape to one. "
            'If no field is quoted, set sparkoptions.quote to "".'
        )

    def records(self, piece: Piece) -> Iterator[Record]:
        """Splits a piece into records.

        It is slow, so it serves only the header and error messages.
        """
        line, start, fields = piece.line, 0, []
        for match in self._field.finditer(piece.text):
            if start == len(piece.text):
                return
            fields.append(match[1])
            if match[2] != self.delimiter:
                yield Record(line, fields, match.end())
                line += line_breaks(piece.text[start : match.end()])
                start, fields = match.end(), []

    def rows(self, piece: Piece, width: int) -> Iterator[Record]:
        """The records that `table` has a row for."""
        return (r for r in self.records(piece) if width == 1 or r.fields[1:] or r.fields[0].strip())

    def lines(self, piece: Piece, table: pa.Table) -> Iterator[int]:
        """The line on which each row of the piece's table starts."""
        if line_breaks(piece.text.rstrip("\r\n")) + 1 == len(table) and table.num_columns > 1:
            yield from range(piece.line, piece.line + len(table))
        else:
            yield from (record.line for record in self.rows(piece, table.num_columns))

    def unquoted(self, field: str) -> str:
        if not (self._quote and field.startswith(self._quote)):
            return field.strip()
        return self._doubled(field)[1:-1].replace(self._quote * 2, self._quote)

    def _doubled(self, text: str) -> str:
        """Rewrites escaped quotes as doubled ones.

        Arrow's unescaping would drop every backslash.
        """
        quote, escape = self._quote, self._escape
        if not escape or escape not in text:
            return text

        def doubled(field: regex.Match[str]) -> str:
            parts = (p.replace(escape + quote, quote * 2) for p in field[0].split(escape * 2))
            return escape.join(parts)

        return self._quoted.sub(doubled, text)

    def table(self, piece: Piece, width: int) -> pa.Table:
        """Parses a piece into `width` columns of text."""
        text = self._doubled(self._spaces.sub(r"\1", piece.text) if self._spaces else piece.text)
        # The line in front keeps Arrow from taking a row's first character for a byte order mark.
        data, names = b"-\n" + (text or "\n").encode(), list(map(str, range(width)))
        is_quoted_null = self.options.null_value == self._quote * 2
        try:
            return csv.read_csv(
                pa.BufferReader(data),
                csv.ReadOptions(
                    use_threads=False, block_size=len(data) + 1, skip_rows=1, column_names=names
                ),
                csv.ParseOptions(
                    delimiter=self.delimiter,
                    quote_char=self._quote or False,
                    newlines_in_values=True,
                    ignore_empty_lines=width > 1,
                    invalid_row_handler=lambda row: (
                        "error" if row.text.strip() or row.actual_columns > 1 else "skip"
                    ),
                ),
                csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=["", "" if is_quoted_null else self.options.null_value],
                    strings_can_be_null=True,
                    quoted_strings_can_be_null=is_quoted_null,
                ),
            )
        except pa.ArrowInvalid:  # Its own words quote the row, and count rows for lines.
            line, fields, _ = next(r for r in self.rows(piece, width) if len(r.fields) != width)
            hint = f" {ABOVE_THE_HEADER}" if line < 20 and len(fields) > width else ""
            raise GraphferryError(
                f"line {line}: Expected {width} field{'s' * (width > 1)} with "
                f"{self.delimiter!r} between them, and found {len(fields)}.{hint}"
            ) from None
