"""Writes to Cassandra with prepared upserts, a bounded number at a time."""

from collections import deque
from collections.abc import Iterator
from contextlib import closing
from typing import Any, Literal

import pyarrow as pa
from cassandra import RequestValidationException
from cassandra.query import UNSET_VALUE

from graph_core.errors import GraphferryError
from graphferry.migrations import bad_rows
from graphferry.migrations.arrow import casting, values
from graphferry.migrations.platform_api import Batches, Destination, MissingError, Scan, Source
from graphferry.migrations.platforms.cassandra import cql_types, reading
from graphferry.migrations.platforms.cassandra.checks import Checks
from graphferry.migrations.platforms.cassandra.table import Column, Table
from graphferry.migrations.platforms.shared.sql.names import quoted
from graphferry.migrations.unique_keys import KeyedLoad


class CassandraDestination(reading.Readable, Destination):
    """An existing table in Cassandra, into which rows are upserted."""

    @property
    def effect(self) -> Literal["upsert"]:
        return "upsert"

    def read_back(self) -> Scan:
        """Reads the table, with UUIDs parsed so that they equal those written in upper case."""
        return self.rows(parses_uuids=True)

    def paired(self, source: Source) -> tuple[Source, Destination]:
        """Passes decimals as text, which keeps each one's scale and needs no measuring pass."""
        if isinstance(source, reading.CassandraSource):
            source = source.model_copy()
            source._numbers_are_text = True
        return source, self

    def load(self, schema: pa.Schema, *, is_distributed: bool) -> KeyedLoad:
        with self.session(self.sparkoptions.write_level) as session:
            try:
                present = {column.name: column for column in self.columns(session)}
            except MissingError as error:
                raise MissingError(f"{error} A pre_migrate_command can create it.") from None
            load = _Upserts(self, _places(schema.names, present))
            load.prepare(session)
        return load


def _places(names: list[str], present: dict[str, Column]) -> dict[Column, int]:
    """Maps each of the table's columns to its position in a batch. Key columns come last."""
    places = {present[name]: place for place, name in enumerate(casting.matched(names, present))}
    if absent := [c.name for c in present.values() if c.is_key and c not in places]:
        raise GraphferryError(f"The rows lack {absent[0]}, which is in the primary key.")
    return dict(sorted(places.items(), key=lambda item: item[0].is_key))


class _Upserts(KeyedLoad):
    def __init__(self, config: Table, places: dict[Column, int]) -> None:
        self._config, self._places = config, places
        self._failure: Exception | None = None
        self._plain: dict[Column, Any] = {}
        self.repeat = "unsafe" if any(column.cql == "counter" for column in places) else "upsert"
        if self.repeat == "upsert":
            self.key = f"primary key ({', '.join(c.name for c in places if c.is_key)})"

    def prepare(self, session: Any) -> tuple[Any, list[Any]]:
        statement = session.prepare(self._statement())
        statement.is_idempotent = self.repeat == "upsert"
        kinds = [marker.type for marker in statement.column_metadata]
        typed = zip(self._places, kinds, strict=True)  # Only plain types can be pickled.
        self._plain = {column: cql for column, cql in typed if not cql_types.parts_of(cql)}
        return statement, kinds

    def keys(self, batch: pa.RecordBatch) -> Iterator[bytes]:
        parts = []
        for column in filter(lambda column: column.is_key, self._places):
            array, cql, name = batch[self._places[column]], self._plain.get(column), column.name
            found = cql_types.from_array(array, cql, name) if cql else values.to_values(array)
            _check(column, found)
            parts.append(map(cql_types.identity, found))
        return (repr(key).encode() for key in zip(*parts, strict=True))

    def _statement(self) -> str:
        table, ttl = self._config.cql_name, self._config.sparkoptions.ttl
        names = {column: quoted(column.name) for column in self._places}
        using = f" using ttl {ttl}" if ttl else ""
        if self.repeat == "upsert":
            marks = ", ".join("?" * len(names))
            return f"insert into {table} ({', '.join(names.values())}) values ({marks}){using}"
        sums = ", ".join(f"{name} = {name} + ?" for c, name in names.items() if not c.is_key)
        key = " and ".join(f"{name} = ?" for c, name in names.items() if c.is_key)
        return f"update {table}{using} set {sums} where {key}"

    def write(self, batches: Batches) -> None:
        options, sent = self._config.sparkoptions, deque[Any]()
        with self._config.session(options.write_level) as session:
            statement, kinds = self.prepare(session)
            try:
                for row in self._rows(session, self.distinct(batches), kinds):
                    if len(sent) >= options.writes_at_once:
                        self._wait_for(sent.popleft())
                    if self._failure:
                        break
                    sent.append(session.execute_async(statement, row))
                    self.in_doubt += 1
            finally:
                while sent:
                    self._wait_for(sent.popleft())
        if self._failure:
            raise self._failure

    def _rows(self, session: Any, batches: Batches, kinds: list[Any]) -> Iterator[tuple[Any, ...]]:
        options = self._config.sparkoptions
        skips_nulls = options.ignores_nulls is not False or self.repeat == "unsafe"

        def bound(batch: pa.RecordBatch) -> list[list[Any]]:
            columns = []
            for (column, place), cql in zip(self._places.items(), kinds, strict=True):
                found = cql_types.from_array(batch.column(place), cql, column.name)
                _check(column, found)
                columns.append([UNSET_VALUE if v is None and skips_nulls else v for v in found])
            return columns

        with closing(Checks(self._config, session, list(self._places))) as checks:
            for columns in bad_rows.converted(batches, bound):
                rows = list(zip(*columns, strict=True))
                if self.repeat == "upsert":  # To a counter, a null rightly adds nothing.
                    checks.check(rows)
                yield from rows

    def _wait_for(self, answer: Any) -> None:
        try:
            answer.result()
        except Exception as error:  # noqa: BLE001
            self._failure = self._failure or error
            self.in_doubt -= isinstance(error, RequestValidationException)
        else:
            self.stored, self.in_doubt = self.stored + 1, self.in_doubt - 1


def _check(column: Column, found: list[Any]) -> None:
    if column.is_key and any(value is None for value in found):
        raise GraphferryError(f"A row has no {column.name}, which is in the primary key.")
    is_unfrozen = column.cql.startswith(("list<", "set<", "map<"))
    if is_unfrozen and any(value is not None and not len(value) for value in found):
        raise GraphferryError(
            f"The column {column.name} has an empty collection, which Cassandra would turn into "
            "null. Make it null in sql, as in nullif(tags, array()), or use a frozen column."
        )
