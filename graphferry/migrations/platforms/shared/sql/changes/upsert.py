"""Loads rows into a staging table, and merges them into an existing table in one transaction."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pyarrow as pa

from graph_core.errors import GraphferryError
from graphferry.migrations.platform_api import Source
from graphferry.migrations.platforms.shared.sql.changes.merge import Merge
from graphferry.migrations.platforms.shared.sql.changes.statements import STATEMENTS
from graphferry.migrations.platforms.shared.sql.load import TableLoad
from graphferry.migrations.platforms.shared.sql.names import Table
from graphferry.migrations.platforms.shared.sql.tables import catalog


class UpsertLoad(TableLoad):
    """A load in which a row replaces the stored row that has its key."""

    _database: Any
    _is_staged = False

    def prepare(self, schema: pa.Schema, *, exists: bool, is_distributed: bool) -> None:
        database, connection, table = self._database, self._connection, self._table
        if database.hides_rows(connection, table):
            raise GraphferryError("Upsert cannot match the rows that row-level security hides.")
        own = STATEMENTS[database.platform]
        found = catalog.find(database, connection, table)
        own_key, own_rows = found.key if found else [], database.own_rows(connection, table)
        name = database.sql_name(table)
        identities = database.scalars(connection, own.identities, name) if own.identities else []
        super().prepare(schema, exists=exists, is_distributed=is_distributed)
        types = {column.name: column.declared for column in self._columns}
        key = database.key_among(types, own_key)
        spare = self._spare_name()
        self._inlet = spare if own.prefix is None else Table((), own.prefix + spare.name)
        self._merge = Merge(
            own,
            database.quote,
            name,
            own_rows,
            database.sql_name(self._inlet),
            types,
            key,
            is_unique=set(key) == set(own_key),
            identities=identities,
        )

    def pipe(self, source: Source, count: Callable[[int], None]) -> list[Any] | None:
        self._prepare_target()
        staging = self._database.for_table(self._merge.staging)
        staging._shared = self._connection
        rows = staging.pipe(source, count)
        return None if rows is None else [(0, rows)]

    def _prepare_target(self) -> None:
        if self._is_staged:
            return
        self._is_staged = True
        super()._prepare_target()
        own, fill = self._merge.statements, self._merge.fill
        if own.is_temporary:
            self._database.run(self._connection, fill(own.stage))
            return
        apart = self._database.apart()  # On this connection, CREATE TABLE would commit.
        apart.execute(fill(own.stage))
        if self._database.is_shared:
            self._connection.afterwards.callback(apart.execute, fill(own.drop))
        else:
            self._staged.append(self._inlet)

    def _finish_target(self) -> None:
        run = partial(self._database.run, self._connection)
        self._merge.run(run)
        if self._merge.statements.is_temporary:
            run(self._merge.fill(self._merge.statements.drop))
        super()._finish_target()
