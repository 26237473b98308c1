"""Reads and writes JSON files. It reads objects one per line, pretty-printed, or in an array."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from typing import Any, NamedTuple, TextIO

import pyarrow as pa

from graph_core import exact_json
from graph_core.errors import GraphferryError
from graph_core.exact_json import JsonObject
from graphferry.migrations.arrow import casting, inference, values
from graphferry.migrations.arrow.batching import grouped
from graphferry.migrations.formats import columns, parse_text, text
from graphferry.migrations.formats.base import File, Format, Sink, Write, naming
from graphferry.migrations.platform_api import BATCH_ROWS, Batches

_RAW = pa.schema([pa.field("value", values.JSON, metadata=values.NAMELESS)])
_SPACE = re.compile(r"[ \t\r\n\ufeff]*")


class Row(NamedTuple):
    """A JSON object in a file: its line, its parsed value and its original text."""

    line: int
    document: JsonObject
    written: str


class JsonRows(Format):
    """The base of formats whose rows are JSON objects."""

    def rows(self, file: File) -> Iterator[Row]:
        raise NotImplementedError

    def _chunks(self, file: File) -> Iterator[list[Row]]:
        return grouped(self.rows(file), lambda r: len(r.written), text.PIECE_CHARACTERS, BATCH_ROWS)

    def schema_of(self, files: Sequence[File]) -> pa.Schema:
        def documents() -> Iterator[list[JsonObject]]:
            for file in files:
                with naming(file):
                    yield from ([row.document for row in chunk] for chunk in self._chunks(file))

        return _RAW if self.keys.rowfromjsonstring else inference.schema_of(documents())

    def names_in(self, file: File) -> Iterator[str]:
        return (name for row in self.rows(file) for name in row.document)

    def check_appendable(self, part: File, schema: pa.Schema) -> None:
        """Accepts any rows, since any JSON objects can be read together."""

    def read(self, file: File, schema: pa.Schema) -> Batches:
        return (self._batch(chunk, schema) for chunk in self._chunks(file))

    def _batch(self, rows: list[Row], schema: pa.Schema) -> pa.RecordBatch:
        if self.keys.rowfromjsonstring:
            return pa.record_batch([pa.array(map(_as_line, rows), values.JSON)], schema=schema)
        names = sorted(set().union(*(row.document for row in rows)))
        found = {name: [row.document.get(name) for row in rows] for name in names}
        return columns.fitted(
            found, len(rows), schema, self._converted, lambda row: f"line {rows[row].line}"
        )

    def _converted(self, found: list[Any], kind: pa.DataType, column: str) -> pa.Array:
        if not (parse_text.is_parsed(kind) and str in map(type, found)):
            return casting.from_values(found, kind, column)
        strings = [v if type(v) is str else None for v in found]
        texts = casting.from_values(strings, pa.string(), column)
        others = casting.from_values([None if type(v) is str else v for v in found], kind, column)
        return parse_text.parse(self.options, texts, kind, column).fill_null(others)

    def check_writable(self, schema: pa.Schema) -> None:
        super().check_writable(schema)
        if self.keys.rowfromjsonstring and len(schema) != 1:
            raise GraphferryError(
                f"rowfromjsonstring writes one column, and the rows have {len(schema)}. "
                "Pick it with mappings."
            )

    def lines(self, batch: pa.RecordBatch) -> list[bytes]:
        if not self.keys.rowfromjsonstring:
            values.refuse_json_nulls(batch)
            return list(map(exact_json.encode, values.to_documents(batch)))
        try:
            given = values.as_text(batch[0]).fill_null("").to_pylist()
            rows = [Row(0, _decoder.decode(written), written.strip()) for written in given]
            if all(type(row.document) is dict for row in rows):
                return list(map(_as_line, rows))
        except (ValueError, ArithmeticError, RecursionError):
            pass
        raise GraphferryError(
            f"rowfromjsonstring: a value of {batch.schema.names[0]} is not a valid JSON object."
        )


class Json(text.TextFormat, JsonRows):
    """The JSON format. It writes one object per line."""

    def rows(self, file: File) -> Iterator[Row]:
        with self.text_of(file) as stream:
            yield from Scanner(stream).rows()

    @contextmanager
    def writing(self, out: Sink, schema: pa.Schema) -> Iterator[Write]:
        def write_batch(batch: pa.RecordBatch) -> None:
            write(b"\n".join([*self.lines(batch), b""]))

        with self.text_to(out) as write:
            yield write_batch


def _as_line(row: Row) -> bytes:
    is_loose = any(part in row.written for part in ("\n", "\r", "NaN", "Infinity"))
    return exact_json.encode(row.document) if is_loose else row.written.encode()


def _object(members: list[tuple[str, Any]]) -> JsonObject:
    if len(found := dict(members)) < len(members):
        ((name, _),) = Counter(name for name, _ in members).most_common(1)
        raise ValueError(f"it has the key {name} twice")
    return found


# Unlike exact_json's, it says where a value ends, and sees a key that would hide another.
_decoder = json.JSONDecoder(parse_float=Decimal, parse_constant=str, object_pairs_hook=_object)


class Scanner:
    """Parses JSON objects from a text stream, and holds only a piece of it in memory."""

    def __init__(self, stream: TextIO, line: int = 1) -> None:
        self._stream, self._text = stream, stream.read(16)
        self._at, self._line = 0, line
        text.check_start(self._text)

    def rows(self) -> Iterator[Row]:
        while self._peek():
            if not self._takes("["):
                yield self._row()
            elif not self._takes("]"):
                yield self._row()
                while self._takes(","):
                    yield self._row()
                if not self._takes("]"):
                    raise self._fault("The array lacks a comma or its closing bracket")

    def _peek(self) -> str:
        while True:
            self._pass(_SPACE.match(self._text, self._at).end())  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._refill():
                return self._text[self._at : self._at + 1]

    def _takes(self, mark: str) -> bool:
        is_next = self._peek() == mark
        self._at += is_next
        return is_next

    def _pass(self, end: int) -> None:
        self._line += self._text.count("\n", self._at, end)
        self._at = end

    def _refill(self) -> bool:
        rest = self._text[self._at :]
        more = self._stream.read(max(text.PIECE_CHARACTERS, len(rest)))
        self._text, self._at = rest + more, 0
        return bool(more)

    def _row(self) -> Row:
        if (first := self._peek()) != "{":
            found = f", and found {first}" if first and not first.isalnum() else ""
            raise self._fault(f"Expected a JSON object, which each row must be{found}")
        try:
            document, end = self._decoded()
            written = self._text[self._at : end]
            if written.count("{") + written.count("[") > exact_json.MAX_DEPTH:
                exact_json.check_depth(document)
        except RecursionError:
            raise self._fault(f"The row is not valid: {exact_json.TooDeepError()}") from None
        except UnicodeError:
            raise
        except (ValueError, ArithmeticError) as error:
            raise self._fault(f"The row is not valid: {error}") from None
        row = Row(self._line, document, written)
        self._pass(end)
        return row

    def _decoded(self) -> tuple[JsonObject, int]:
        while True:
            try:
                return _decoder.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                line = self._line + self._text.count("\n", self._at, error.pos)
                reason = f"{error.msg.removesuffix(' at')} on line {line}"
                # No token spans lines, so more text cannot mend a fault before a line break.
                may_go_on = self._text.find("\n", error.pos) < 0
            if may_go_on and len(self._text) - self._at > text.MAX_ROW_CHARACTERS:
                raise ValueError(f"it is over {text.ROW_LIMIT}, or {reason}")
            if not (may_go_on and self._refill()):
                raise ValueError(reason)

    def _fault(self, what: str) -> GraphferryError:
        return GraphferryError(f"line {self._line}: {what}.")


FORMAT = Json
