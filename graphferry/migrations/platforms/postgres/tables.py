"""PostgreSQL's source and destination, with shared snapshots and direct table-to-table copies."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Self

from graphferry.migrations.platform_api import Destination, Scan, Source
from graphferry.migrations.platforms.postgres.database import Postgres
from graphferry.migrations.platforms.shared.sql.columns import Column
from graphferry.migrations.platforms.shared.sql.database import Connection
from graphferry.migrations.platforms.shared.sql.destination import SqlDestination
from graphferry.migrations.platforms.shared.sql.source import SqlSource

log = logging.getLogger(__name__)

_ONE_MOMENT = "set transaction isolation level repeatable read"
_WAIT = "set local idle_in_transaction_session_timeout = 0"


class PostgresSource(SqlSource, Postgres):
    """A table or a query in PostgreSQL."""

    _snapshot: str = ""

    @contextmanager
    def snapshot(self) -> Iterator[Self]:
        """Makes all ranges read one snapshot, so that a row which moves is not lost or doubled."""
        if not self._split[0]:
            yield self
            return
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

    def make_scan(self, relation: str, columns: list[Column], conditions: Sequence[str]) -> Scan:
        if relation.startswith("only "):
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

    def paired(self, source: Source) -> tuple[Source, Destination]:
        if not isinstance(source, PostgresSource):
            return source, self
        reader, writer = source.model_copy(), self.model_copy()
        reader._peer, writer._peer = self, source
        return reader, writer
