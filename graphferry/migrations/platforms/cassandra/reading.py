"""Reads a Cassandra table, in parallel ranges of its token ring."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import partial
from itertools import pairwise
from typing import Any, Self

import pyarrow as pa
from cassandra import InvalidRequest

from graph_core.errors import GraphferryError
from graphferry.migrations.arrow import casting, inference
from graphferry.migrations.platform_api import Batches, Destination, Scan, Source
from graphferry.migrations.platforms.cassandra import cql_types
from graphferry.migrations.platforms.cassandra.table import Column, Table
from graphferry.migrations.platforms.shared.sql.names import quoted

RANGES_PER_NODE = 4
_RINGS = {"bigint": (-(2**63), 2**63 - 1), "varint": (-1, 2**127)}
"""The least and greatest token, by the token's type. No row has the least one."""


class Readable(Table):
    """A table whose rows can be read: as a source, or back from a destination."""

    _numbers_are_text: bool = False
    _refuses_ttls: bool = False

    def rows(self, *, parses_uuids: bool = False) -> Scan:
        with self.session(self.sparkoptions.read_level) as session:
            columns = self.columns(session)
            key = ", ".join(quoted(c.name) for c in columns if c.kind == "partition_key")
            timed = _ttl_columns(self, session, columns) if self._refuses_ttls else []
            everything = _select(self, [column.name for column in columns], timed)
            query = f"{everything} where token({key}) > ? and token({key}) <= ?"
            statement = session.prepare(query)
            found = {name: cql for _, _, name, cql in statement.result_metadata[: len(columns)]}
            kinds = {name: cql_types.arrow_type(cql, name) for name, cql in found.items()}
            if parses_uuids:
                kinds |= {n: pa.uuid() for n, cql in found.items() if cql.typename.endswith("uuid")}
            numbers = [name for name, cql in found.items() if cql.typename in cql_types.UNBOUNDED]
            if numbers and not self._numbers_are_text:
                kinds |= _measured(session, _select(self, numbers), numbers)
            count = RANGES_PER_NODE * len(session.cluster.metadata.all_hosts())
        schema = pa.schema(kinds.items())
        if not (ring := _RINGS.get(statement.column_metadata[0].type.typename)):
            return Scan(schema, [partial(self._read, schema, timed, everything)])
        edges = (ring[0] + (ring[1] - ring[0]) * place // count for place in range(count + 1))
        partitions = [partial(self._read, schema, timed, query, *span) for span in pairwise(edges)]
        return Scan(schema, partitions, is_ordered=False)

    def _read(self, schema: pa.Schema, timed: list[str], query: str, *bounds: int) -> Batches:
        with self.session(self.sparkoptions.read_level) as session:
            for kinds, columns in _pages(session, query, *bounds):
                for name, ttls in zip(timed, columns[len(schema) :], strict=True):
                    if any(any(ttl) if isinstance(ttl, list) else ttl for ttl in ttls):
                        raise _expiring(f"The column {name} has a value with a TTL")
                arrays = list(map(cql_types.to_array, columns, kinds, schema.names))
                yield casting.conform(pa.record_batch(arrays, names=schema.names), schema)


class CassandraSource(Readable, Source):
    """A table in Cassandra."""

    def scan(self) -> Scan:
        return self.rows()

    def for_destination(self, destination: Destination, *, is_transformed: bool) -> Self:
        """Rejects values with a TTL if they go to Cassandra, where they would never expire."""
        copy = self.model_copy()
        copy._refuses_ttls = isinstance(destination, Table) and destination.sparkoptions.ttl is None
        return copy


def _select(config: Table, names: Sequence[str], timed: Sequence[str] = ()) -> str:
    picks = [*map(quoted, names), *(f"ttl({quoted(name)})" for name in timed)]
    return f"select {', '.join(picks)} from {config.cql_name}"


def _ttl_columns(config: Table, session: Any, columns: list[Column]) -> list[str]:
    """Lists the columns whose TTL can be selected.

    Only recent versions allow it for collections.
    """
    (default,) = session.execute(
        "select default_time_to_live from system_schema.tables "
        "where keyspace_name = %s and table_name = %s",
        (config.keyspace, config.table),
    ).one() or (0,)  # A materialized view is not listed there.
    if default:
        raise _expiring("The table has a default_time_to_live")
    names = []
    for column in columns:
        if not column.is_key and column.cql != "counter":
            with suppress(InvalidRequest):
                session.prepare(_select(config, (), [column.name]))
                names.append(column.name)
    return names


def _expiring(found: str) -> GraphferryError:
    return GraphferryError(
        f"{found}, and the time that each value has left is not copied. In the destination's "
        "sparkoptions, set spark.cassandra.output.ttl to a new number of seconds, or to 0 for "
        "that table's default."
    )


def _measured(session: Any, query: str, names: list[str]) -> dict[str, pa.DataType]:
    """Finds the decimal type that holds each column's values. Past 76 digits, it stays text."""
    wholes, scales = dict.fromkeys(names, 1), dict.fromkeys(names, 0)
    for _, columns in _pages(session, query):
        for name, column in zip(names, columns, strict=True):
            for number in map(Decimal, set(column) - {None}):
                wholes[name] = max(wholes[name], number.adjusted() + 1)
                scales[name] = max(scales[name], -int(number.as_tuple().exponent))
    # Rows may come in meanwhile, and the spare digits cost nothing.
    wholes = {name: max(whole, 38 - scales[name]) for name, whole in wholes.items()}
    return {n: inference.decimal_type(wholes[n], scales[n]) or pa.string() for n in names}


def _pages(session: Any, query: str, *bounds: int) -> Iterator[tuple[list[Any], list[Any]]]:
    """Yields each page's types and columns. A page may be empty without being the last."""
    statement = session.prepare(query)
    statement.is_idempotent = True
    state = None
    while True:
        # With fetch_next_page, only the first page has a time limit, and all share their retries.
        result = session.execute(statement, bounds, paging_state=state)
        if result.current_rows:
            yield result.column_types, list(zip(*result.current_rows, strict=True))
        if not (state := result.paging_state):
            return
