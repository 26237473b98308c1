"""Passes a table's rows from one COPY to another unread, where all types are the same."""

from collections.abc import Callable, Iterator
from typing import Any

from graphferry.migrations.platforms.postgres import copy
from graphferry.migrations.platforms.shared.sql import sql_types

_CHUNK_BYTES = 64 << 10
"""A socket's buffer holds this much, so both servers work on while a chunk is passed."""
_PORTABLE = {
    *("boolean", "smallint", "integer", "bigint", "real", "double precision", "numeric"),
    *("text", "character", "character varying", "bytea", "uuid", "json", "jsonb", "date"),
    *("timestamp without time zone", "timestamp with time zone", "interval"),
}
"""Types whose binary form, which is the faster, means the same on every server."""


def pipe(reader: Any, writer: Any, count: Callable[[int], None]) -> int | None:
    """Gives the number of rows, or None if the columns differ and nothing was done."""
    with reader.connected() as source, writer.connected() as destination:
        with reader.explaining_errors():
            relation = reader.relation(source)
            columns = [
                c for c in reader.describe(source, relation) if c.name not in reader._computed
            ]
        theirs = {(c.name, c.declared) for c in writer.describe(destination, writer.table)}
        if not (columns or reader._computed) or any(
            (c.name, c.declared) not in theirs for c in columns
        ):
            return None
        is_portable = all(sql_types.parse(c.declared)[0] in _PORTABLE for c in columns)
        names, form = reader.name_list(columns), "(format binary)" * is_portable

        def chunks() -> Iterator[tuple[bytearray, int]]:
            where = f"where {reader._condition}" if reader._condition else ""
            statement = f"copy (select {names} from {relation}\n{where}) to stdout {form}"
            with reader.explaining_errors():
                yield from copy.messages(source, statement, reader.timeout, _CHUNK_BYTES)

        cursor = destination.cursor()
        extra = int(is_portable)  # The binary form ends with a message that is no row.
        listed = names and f"({names})"  # There are none if all columns are generated.
        with cursor.copy(f"copy {writer.table} {listed} from stdin {form}") as stream:
            for chunk, rows in chunks():
                count(rows - extra)
                extra = 0
                stream.write(chunk)
                copy.flush(destination, writer.timeout)
        return int(cursor.rowcount)
