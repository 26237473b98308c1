"""PostgreSQL as a source, read from one snapshot, and as a destination."""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Self

from graph_core.errors import GraphferryError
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
select oid::regclass::text from pg_inherits join pg_class on oid = inhrelid and not relispartition
where inhparent = any(%s::regclass[]) and oid != all(%s::regclass[])
  and relnamespace::regnamespace::text != '_timescaledb_internal'
"""
_ONE_MOMENT = "set transaction isolation level repeatable read"
_WAIT = "set local idle_in_transaction_session_timeout = 0"


class PostgresSource(SqlSource, Postgres):
    """A table or a query in PostgreSQL."""

    _snapshot: str = ""
    _is_one_of_many: bool = False
    _computed: Collection[str] = ()
    """Generated columns that the destination works out in the same way. They are not read."""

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
            for heir in self.scalars(connection, _OTHER_HEIRS, names, names):
                log.warning("The rows of %s, which inherits, are not read. Add it to tables.", heir)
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
