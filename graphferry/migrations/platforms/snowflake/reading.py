"""Reads a Snowflake table or query. Each chunk of the result is a partition."""

from functools import partial
from typing import Any, Self

import pyarrow as pa

from graphferry.migrations import bad_rows, platform_api
from graphferry.migrations.arrow import casting, values
from graphferry.migrations.platform_api import Batches, Destination, RetryableError, Scan, Source
from graphferry.migrations.platforms.shared.sql.names import quoted
from graphferry.migrations.platforms.shared.sql.times import offset_error
from graphferry.migrations.platforms.snowflake.account import Account, Session
from graphferry.migrations.platforms.snowflake.columns import Column, as_json


class SnowflakeSource(Account, Source):
    """A table or a query in Snowflake."""

    _refuses_offsets: bool = False

    def for_destination(self, destination: Destination, *, is_transformed: bool) -> Self:
        """Rejects UTC offsets if the destination is Snowflake too, which could have kept them.

        The connector returns every TIMESTAMP_TZ in UTC.
        """
        source = self.model_copy()
        source._refuses_offsets = destination.platform == self.platform
        return source

    def scan(self) -> Scan:
        return scan(self, refuses_offsets=self._refuses_offsets)


def scan(config: Account, *, refuses_offsets: bool = False) -> Scan:
    with config.session() as session:
        columns = list(map(Column.described, session.columns(config.table)))
        if refuses_offsets:
            _refuse_offsets(session, config.table, columns)
        fine = _with_nanoseconds(session, config.table, columns)
        chunks = session.run(f"select * from {config.table}").get_result_batches()
    schema = pa.schema((c.name, c.arrow("ns" if c in fine else "us")) for c in columns)
    partitions = [partial(_read, chunk, schema) for chunk in chunks if chunk.rowcount]
    return Scan(schema, partitions, is_ordered=config.is_query)


def _refuse_offsets(session: Session, table: str, columns: list[Column]) -> None:
    for name in (column.name for column in columns if column.kind == "TIMESTAMP_TZ"):
        parts = (f"date_part(timezone_{unit}, {quoted(name)}) <> 0" for unit in ("hour", "minute"))
        if session.run(f"select 1 from {table} where {' or '.join(parts)} limit 1").fetchone():
            raise offset_error(name, f"convert_timezone('UTC', {name})")


def _with_nanoseconds(session: Session, table: str, columns: list[Column]) -> list[Column]:
    """Finds the time columns whose values really have nanoseconds.

    Nine digits are Snowflake's default, but Arrow's nanoseconds end in 2262 and Spark has none.
    """
    if not (times := [column for column in columns if column.is_time and column.scale > 6]):
        return []
    tests = (f"count_if({quoted(c.name)} <> {quoted(c.name)}::{c.kind}(6))" for c in times)
    found = session.run(f"select {', '.join(tests)} from {table}").fetchone()
    return [column for column, has_some in zip(times, found, strict=True) if has_some]


def _read(chunk: Any, schema: pa.Schema) -> Batches:
    table = chunk.to_arrow()
    if len(table) != chunk.rowcount:  # The connector checks this only when it gives Python's rows.
        raise RetryableError("A part of the result arrived incomplete.")
    return bad_rows.converted(
        table.to_batches(platform_api.BATCH_ROWS),
        lambda batch: pa.record_batch(list(map(_conformed, batch.columns, schema)), schema=schema),
    )


def _conformed(array: pa.Array, field: pa.Field) -> pa.Array:
    """Casts a chunk's column to the scan's type. Each chunk has the narrowest types that fit it."""
    if values.is_json(field.type) and values.is_text(array.type):
        compact = [text and as_json(text, field.name) for text in array.to_pylist()]
        return pa.array(compact, values.JSON)
    if pa.types.is_integer(array.type) and pa.types.is_decimal(field.type):
        array = array.cast(pa.decimal128(38))
    return casting.cast(array, field.type, field.name)
