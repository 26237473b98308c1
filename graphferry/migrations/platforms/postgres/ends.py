"""PostgreSQL as a source, read from one snapshot, and as a destination."""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from itertools import compress
from typing import Self

from graph_core.errors import GraphferryError
from graphferry.migrations.arrow import values
from graphferry.migrations.platform_api import Destination, MissingError, Scan, Source
from graphferry.migrations.platforms.postgres.database import Postgres
from graphferry.migrations.platforms.postgres.pipe import pipe
from graphferry.migrations.platforms.postgres.transaction import PostgresTransaction
from graphferry.migrations.platforms.shared.sql.columns import Columns
from graphferry.migrations.platforms.shared.sql.database import Connection, Database
from graphferry.migrations.platforms.shared.sql.destination import SqlDestination
from graphferry.migrations.platforms.shared.sql.names import Table, table_named
from graphferry.migrations.platforms.shared.sql.source import SqlSource
from graphferry.migrations.platforms.shared.sql.tables.catalog import Listed

log = logging.getLogger(__name__)

_OTHER_HEIRS = """
with recursive family (oid) as (
  select unnest(%s::regclass[])::oid
  union select inhrelid from pg_inherits join family on inhparent = family.oid)
select nspname || '.' || relname from family join pg_class c using (oid)
join pg_namespace n on n.oid = relnamespace
where c.oid != all(%s::regclass[]) and not relispartition and relpersistence != 't'
  and nspname != '_timescaledb_internal' order by 1
"""
"""The tables that inherit from these and are not among them. Partitions are read with a parent."""
_ONE_MOMENT = "set transaction isolation level repeatable read"
_WAIT = "set local idle_in_transaction_session_timeout = 0"


class PostgresSource(SqlSource, Postgres):
    """A table or a query in PostgreSQL."""

    _snapshot: str = ""
    _is_one_of_many: bool = False
    _computed: Collection[str] = ()
    """Generated columns that the destination works out in the same way. They are not read."""
    _may_nest: bool = False
    """The destination stores lists as JSON, so it can take arrays of arrays."""

    def for_destination(self, destination: Destination, *, is_transformed: bool) -> Self:
        source = super().for_destination(destination, is_transformed=is_transformed)
        is_other = isinstance(destination, SqlDestination) and destination.platform != self.platform
        source._may_nest = is_other and not is_transformed
        return source

    def resolve_types(self, connection: Connection, relation: str, columns: Columns) -> Columns:
        """Reads an array as JSON if some row nests it, which its SQL type does not tell."""
        if lists := [c.name for c in columns if self._may_nest and values.is_list(c.kind)]:
            asked = ", ".join(f"bool_or(array_ndims({self.quote(name)}) > 1)" for name in lists)
            query = f"select {asked} from {relation}\nwhere {self._condition or 'true'}"
            nested = set(compress(lists, self.run(connection, query).fetchone()))
            columns = [replace(c, kind=values.JSON) if c.name in nested else c for c in columns]
        return super().resolve_types(connection, relation, columns)

    def snapshot(self) -> AbstractContextManager[Self]:
        """Makes all ranges read one snapshot, so that a row which moves is not lost or doubled."""
        return self._at_one_moment() if self._split.key else nullcontext(self)

    @contextmanager
    def listing(self) -> Iterator[tuple[Self, list[Listed]]]:
        """Locks the tables against TRUNCATE and ALTER, from which a snapshot does not shield."""
        with self.connected() as connection:
            listed = self.chosen(connection)
            if self.currentschema and not self.tables:
                listed = [one for one in listed if one.is_in_default_schema]
            names = [self.sql_name(one.table) for one in listed]
            if not names:
                raise MissingError(f"There are no tables in the schema {self.currentschema}.")
            self.run(connection, f"{_WAIT}; lock table {', '.join(names)} in access share mode")
            if heirs := self.scalars(connection, _OTHER_HEIRS, names, names):
                raise GraphferryError(
                    "A chosen table shows the rows of tables that inherit from it, and these would "
                    f"be left out: {', '.join(heirs)}. Add them to tables. Or move the parent by "
                    "itself, with table as (select * from NAME) x for all the rows that it shows, "
                    "or as (select * from only NAME) x for its own."
                )
            with self._at_one_moment() as reader:
                reader._is_one_of_many = True
                yield reader, listed

    @contextmanager
    def _at_one_moment(self) -> Iterator[Self]:
        with self.connected() as holder:
            self.run(holder, f"{_ONE_MOMENT}; {_WAIT}")
            reader = self.model_copy()
            (reader._snapshot,) = self.scalars(holder, "select pg_export_snapshot()")
            yield reader

    def set_up(self, connection: Connection, *, autocommit: bool = False) -> Connection:
        super().set_up(connection, autocommit=autocommit)
        if self._snapshot:
            self.run(connection, f"{_ONE_MOMENT}; set transaction snapshot '{self._snapshot}'")
        return connection

    def make_scan(self, relation: str, columns: Columns, conditions: Sequence[str]) -> Scan:
        columns = [column for column in columns if column.name not in self._computed]
        if self._computed and not columns:
            raise GraphferryError("All of its columns are generated. Leave it out of tables.")
        if relation.startswith("only ") and not self._is_one_of_many:
            log.warning(
                "Rows of the tables that inherit from this one are not read. To read them too, "
                "give table as (select * from %s) x.",
                relation.removeprefix("only "),
            )
        return super().make_scan(relation, columns, conditions)

    def peer_types(self) -> dict[str, str]:
        with self.connected() as connection:
            columns = self.describe(connection, self.relation(connection))
        return {column.name: column.declared for column in columns}


class PostgresDestination(SqlDestination, Postgres):
    """A table in PostgreSQL."""

    def peer_types(self) -> dict[str, str]:
        with self.connected() as connection:
            exists = self.exists(connection, self.table_name)
            columns = self.columns(connection, self.table_name) if exists else []
        return {column.name: column.declared for column in columns} or self.jdbcoptions.chosen_types

    @property
    def first_schema(self) -> str:
        """The first of `currentschema`, if that is given."""
        first = self.currentschema.split(",")[0]
        return first and table_named(first, self.fold).name

    def name_for(self, listed: Listed, source: Database) -> Table:
        """From a PostgreSQL, schemas stay, except that the default one becomes `currentschema`."""
        if source.platform != self.platform:
            return super().name_for(listed, source)
        is_moved = self.first_schema and listed.is_in_default_schema
        return listed.table._replace(within=(self.first_schema,)) if is_moved else listed.table

    def transaction(self, stack: ExitStack) -> PostgresTransaction:
        return PostgresTransaction(self, stack)

    def pipe(self, source: Source, count: Callable[[int], None]) -> int | None:
        is_one_stream = isinstance(source, PostgresSource) and not source._split.key
        return pipe(source, self, count) if is_one_stream else None

    def paired(self, source: Source) -> tuple[Source, Destination]:
        if not isinstance(source, PostgresSource):
            return source, self
        reader, writer = source.model_copy(), self.model_copy()
        reader._peer, writer._peer = self, source
        return reader, writer
