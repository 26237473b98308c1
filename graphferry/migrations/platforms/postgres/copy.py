"""Reads and writes rows with COPY, parsed and formatted by Arrow.

It uses the text format, which costs the server about a quarter less than CSV does.
"""

import re
from binascii import hexlify, unhexlify
from collections.abc import Iterable, Iterator
from functools import partial
from selectors import EVENT_READ, EVENT_WRITE, DefaultSelector
from struct import pack
from typing import Any

import psycopg
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from graph_core import exact_json
from graph_core.errors import GraphferryError
from graphferry.migrations import bad_rows
from graphferry.migrations.arrow import casting, values
from graphferry.migrations.platforms.postgres import types
from graphferry.migrations.platforms.shared.sql.columns import Column, Columns

_CHUNK_BYTES = 4 << 20
_PARSING = csv.ParseOptions(delimiter="\t", quote_char=False, ignore_empty_lines=False)
_NULL = r"\N"
_ESCAPES = {"\\": r"\\", "\n": r"\n", "\r": r"\r", "\t": r"\t"}
_UNESCAPES = {r"\\": "\0", r"\n": "\n", r"\r": "\r", r"\t": "\t", r"\b": "\b", r"\f": "\f"}
_UNESCAPES |= {r"\v": "\v", "\0": "\\"}
"""In this order. NUL, which PostgreSQL's text never has, stands in for a backslash meanwhile."""


def chunks(connection: psycopg.Connection[Any], select: str, seconds: int) -> Iterator[bytearray]:
    """Runs COPY TO and yields chunks of whole rows.

    Each chunk starts with a line to skip, without which Arrow would drop a leading U+FEFF.
    """
    found = messages(connection, f"copy ({select}) to stdout", seconds, _CHUNK_BYTES, b"-\n")
    return (chunk for chunk, _ in found)


def messages(
    connection: psycopg.Connection[Any], statement: str, seconds: int, most: int, start: bytes = b""
) -> Iterator[tuple[bytearray, int]]:
    """Yields COPY's messages, a row each, joined to about `most` bytes, and how many they are.

    It calls libpq directly, since psycopg's loop takes several times as long for each row.
    """
    libpq = connection.pgconn

    def result() -> None:
        while libpq.is_busy():
            _wait(libpq, EVENT_READ, seconds)
        if (outcome := libpq.get_result()) and outcome.status == psycopg.pq.ExecStatus.FATAL_ERROR:
            raise psycopg.errors.error_from_result(outcome)

    libpq.send_query(statement.encode())
    flush(connection, seconds)
    result()
    take, chunk, room, count = libpq.get_copy_data, bytearray(start), most, 0
    size, row = take(1)
    while size >= 0:
        if size:
            chunk += row
            count += 1
            if (room := room - size) < 0:
                yield chunk, count
                chunk, room, count = bytearray(start), most, 0
            size, row = take(1)
        else:
            libpq.consume_input()
            size, row = take(1)
            if not size:
                _wait(libpq, EVENT_READ, seconds)
                size, row = take(1)
    result()
    result()  # Only the end of the results frees the connection for another statement.
    if count:
        yield chunk, count


def flush(connection: psycopg.Connection[Any], seconds: int) -> None:
    """Waits until the server has taken all that was sent, which libpq would otherwise buffer."""
    while connection.pgconn.flush():
        _wait(connection.pgconn, EVENT_READ | EVENT_WRITE, seconds)


def _wait(libpq: psycopg.pq.abc.PGconn, events: int, seconds: int) -> None:
    with DefaultSelector() as selector:
        selector.register(libpq.socket, events)
        if not selector.select(seconds):
            raise TimeoutError(f"The server did not answer for {seconds:,} s.")
    libpq.consume_input()


def batches(chunks: Iterable[bytearray], columns: Columns) -> Iterator[pa.RecordBatch]:
    """Parses COPY's chunks into batches. An error names the row."""

    def parse(lines: list[bytearray]) -> list[pa.RecordBatch]:
        return list(_parsed(bytearray().join([b"-\n", *lines]), columns))

    before = 0
    for chunk in chunks:
        try:
            found = list(_parsed(chunk, columns))
        except GraphferryError as error:
            lines = chunk.splitlines(keepends=True)[1:]
            raise bad_rows.at_rows(*bad_rows.located(error, lines, before, parse)) from error
        yield from found
        before += sum(map(len, found))


def _parsed(chunk: bytearray, columns: Columns) -> Iterator[pa.RecordBatch]:
    schema = pa.schema(column.field for column in columns)
    kinds = {c.name: pa.string() if _is_read_as_text(c.kind) else c.kind for c in columns}
    reading = csv.ReadOptions(
        use_threads=False, block_size=len(chunk) + 1, skip_rows=1, column_names=schema.names
    )
    converting = csv.ConvertOptions(
        column_types=kinds,
        null_values=[_NULL],
        true_values=["t"],
        false_values=["f"],
        strings_can_be_null=True,
        check_utf8=False,  # The server has.
    )
    try:
        table = csv.read_csv(pa.BufferReader(chunk), reading, _PARSING, converting)
    except pa.ArrowInvalid as error:  # Its message quotes the value.
        if place := re.match(r"In CSV column #(\d+)", str(error)):
            raise _unreadable(columns[int(place[1])]) from None
        raise GraphferryError("COPY gave rows that cannot be read.") from None
    for batch in table.to_batches():
        yield pa.record_batch(list(map(_finished, columns, batch.columns)), schema=schema)


def _is_read_as_text(kind: pa.DataType) -> bool:
    is_wide = pa.types.is_decimal256(kind)
    return is_wide or values.is_bytes(kind) or values.is_json(kind) or values.is_list(kind)


def _finished(column: Column, array: pa.Array) -> pa.Array:
    if values.is_bytes(column.kind):
        return _recoded(array, column.kind)
    if array.type == pa.string() and b"\\" in _joined(array):
        for escape, character in _UNESCAPES.items():
            array = pc.replace_substring(array, escape, character)
    if values.is_json(column.kind):
        return pa.ExtensionArray.from_storage(column.kind, array)
    try:
        if values.is_list(column.kind) and values.is_text(column.kind.value_type):
            found = [text and exact_json.decode(text) for text in array.to_pylist()]
            return pa.array(found, column.kind)  # Unlike a cast, it refuses a second dimension.
        if pa.types.is_decimal(array.type):
            array.validate(full=True)  # A larger number may have come since the type was found.
        return casting.cast(array, column.kind, column.name)
    except (casting.InexactError, pa.ArrowException):
        raise _unreadable(column) from None


def _unreadable(column: Column) -> GraphferryError:
    return GraphferryError(
        f"The column {column.name} has a value that {column.kind} cannot hold, such as infinity, "
        "NaN, a year outside 1 to 9999 or an array of arrays. Read it as text, with a table like "
        "(select …, name::text from …) x."
    )


def _offsets(array: pa.Array) -> pa.Array:
    buffers = [None, array.buffers()[1]]
    return pa.Array.from_buffers(pa.int32(), len(array) + 1, buffers, offset=array.offset)


def _joined(array: pa.Array) -> bytes:
    """All the values of a column of text or bytes, one after the other."""
    offsets, data = _offsets(array), memoryview(array.buffers()[2] or b"")
    return bytes(data[offsets[0].as_py() : offsets[-1].as_py()])


def _recoded(array: pa.Array, kind: pa.DataType) -> pa.Array:
    """Converts bytes to hexadecimal digits or back, all values at once."""
    array = pa.concat_arrays([array])  # Its offsets now start at zero.
    offsets = _offsets(array)
    if kind == pa.binary():
        data, offsets = unhexlify(_joined(array)), pc.divide(offsets, 2).cast(pa.int32())
    else:
        data, offsets = hexlify(_joined(array)), pc.add_checked(offsets, offsets)
    buffers = [array.buffers()[0], offsets.buffers()[1], pa.py_buffer(data)]
    return pa.Array.from_buffers(kind, len(array), buffers)


def formatted(batch: pa.RecordBatch, columns: Columns, *, is_paired: bool) -> bytes:
    """Formats a batch as the lines of COPY FROM."""
    arrays = map(partial(_writable, is_paired), columns, batch.columns, batch.schema)
    join = partial(pc.binary_join_element_wise, null_handling="replace", null_replacement=_NULL)
    *others, last = map(_escaped, columns, arrays)
    return _joined(join(*others, join(last, _scalar(b""), _scalar(b"\n")), _scalar(b"\t")))


def _scalar(text: bytes) -> pa.Scalar:
    """Builds a string scalar from buffers. From a Python value, Arrow would first import pandas."""
    buffers = [None, pa.py_buffer(pack("=2i", 0, len(text))), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.string(), 1, buffers)[0]


def _escaped(column: Column, array: pa.Array) -> pa.Array:
    if array.type != pa.string():
        return array.cast(pa.string())
    if b"\0" in (data := _joined(array)):
        raise GraphferryError(
            f"The column {column.name} has a NUL character, which PostgreSQL cannot store."
        )
    for character, escape in _ESCAPES.items():
        if character.encode() in data:
            array = pc.replace_substring(array, character, escape)
    return array


def _writable(is_paired: bool, column: Column, array: pa.Array, field: pa.Field) -> pa.Array:
    if is_paired and types.mark(field) == column.declared and field.type == pa.string():
        return array
    if values.is_json(array.type) and (types.mark(field), column.declared) == ("json", "jsonb"):
        array = array.storage  # As text, it is checked for a key that jsonb would drop.
    array = column.fit(array)
    kind = array.type
    if values.is_bytes(kind):
        return pc.utf8_replace_slice(_recoded(array, pa.string()), 0, 0, "\\x")
    if values.is_list(kind):
        lists = values.to_values(array, lambda items: values.as_text(items).to_pylist())
        return pa.array([None if one is None else _literal(one) for one in lists], pa.string())
    if values.is_json(kind):
        return array.storage
    # The session is in UTC, and Arrow is slow to format a zone.
    return array.cast(pa.timestamp("us")) if pa.types.is_timestamp(kind) else array


def _literal(items: list[str | None]) -> str:
    quoted = ("NULL" if v is None else '"' + re.sub(r'["\\]', r"\\\g<0>", v) + '"' for v in items)
    return "{" + ",".join(quoted) + "}"
