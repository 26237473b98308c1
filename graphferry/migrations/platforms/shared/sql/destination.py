"""Writes to an SQL table: applies the save mode, starts the load, and reads the rows back."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import Self

import pyarrow as pa
from pydantic import model_validator

from graphferry.migrations.arrow import values
from graphferry.migrations.arrow.casting import same_name
from graphferry.migrations.platform_api import Load, MissingError, Scan, Source
from graphferry.migrations.platforms.shared.save_modes import UpsertDestination
from graphferry.migrations.platforms.shared.sql.changes.upsert import UpsertLoad
from graphferry.migrations.platforms.shared.sql.database import Connection, Database
from graphferry.migrations.platforms.shared.sql.load import TableLoad
from graphferry.migrations.platforms.shared.sql.names import Table, table_named
from graphferry.migrations.platforms.shared.sql.overwrite import HIDDEN_ROWS, OverwriteError
from graphferry.migrations.platforms.shared.sql.tables.catalog import Listed
from graphferry.migrations.platforms.shared.sql.tables.transaction import Transaction


class SqlDestination(Database, UpsertDestination):
    """A table in an SQL database, as a destination."""

    NESTS_AS_JSON = True

    _is_new: bool = False
    """It is one of many tables, and was missing when their transaction began."""

    @model_validator(mode="after")
    def _names_a_table(self) -> Self:
        if self.table:
            table_named(self.table, self.fold)
        return self

    def check_tables(self, *, are_many: bool) -> None:
        if are_many and self.table:
            raise ValueError("the destination has one table, so in the source table is required")
        if not (are_many or self.table):
            raise ValueError("in the destination, table is required")
        if are_many and self.primarykey:
            raise ValueError("primarykey is for one table, so table is required")
        if are_many and self.jdbcoptions.createtablecolumntypes:
            raise ValueError("createTableColumnTypes is for one table, so table is required")

    def name_for(self, listed: Listed, source: Database) -> Table:
        """Names the copy of a table. A schema other than the default one becomes a prefix."""
        schema = () if listed.is_in_default_schema else listed.table.within
        if self.platform == source.platform:
            return Table(schema, listed.table.name)
        return Table((), "_".join((*schema, listed.table.name)))

    def for_table(self, name: str) -> Self:
        return self.model_copy(update={"table": name})

    def transaction(self, stack: ExitStack) -> Transaction:
        """Begins the transaction of many tables. Closing the stack rolls it back."""
        return Transaction(self, stack)

    def pipe(self, source: Source, count: Callable[[int], None]) -> int | None:
        """Passes the source's rows into the table unread, if it can, and gives their number."""
        return None

    def overlaps(self, source: Source) -> bool:
        """Whether all rows must be read before any is written.

        That is so if writing blocks readers, or if the source may read the table that is
        overwritten or altered.
        """
        if not isinstance(source, Database) or source.address != self.address:
            return False
        may_read_it = source.location in (self.location, f"{self.address}/(query)")
        is_locked = self.savemode == "Overwrite" or self.addcolumns
        return self.WRITERS_BLOCK_READERS or (may_read_it and is_locked)

    def holdings(self) -> tuple[list[str], int]:
        with self.connected() as connection:
            if not self.exists(connection, self.table_name):
                return [], 0
            relation = self.own_rows(connection, self.table_name)
            names = [column.name for column in self.describe(connection, relation)]
            (rows,) = self.scalars(connection, f"select count(*) from {relation}")
        return names, int(rows)

    def add_columns(self, connection: Connection, schema: pa.Schema) -> None:
        """Adds the columns that the table lacks. They allow nulls."""
        table, chosen = self.table_name, self.jdbcoptions.chosen_types
        new = self.new_fields(schema, [column.name for column in self.columns(connection, table)])
        for field in new:
            kind = chosen.get(same_name(field.name, chosen) or "")
            column = f"{self.quote(field.name)} {kind or self.declare(connection, field)}"
            self.run_ddl(connection, f"alter table {self.sql_name(table)} add {column}")

    def read_back(self) -> Scan:
        with self.connected() as connection:
            if not self.exists(connection, self.table_name):
                raise MissingError(f"There is no table {self.table_name}.")
            relation = self.own_rows(connection, self.table_name)
            as_json = {c.name for c in self.columns(connection, self.table_name) if c.is_json_text}
            columns = [
                replace(column, kind=values.JSON) if column.name in as_json else column.zoned()
                for column in self.describe(connection, relation)
            ]
            return self.make_scan(relation, self.resolve_types(connection, relation, columns), [])

    def load(self, schema: pa.Schema, *, is_distributed: bool) -> Load | None:
        with ExitStack() as stack:
            connection = stack.enter_context(self.connected())
            if not self.is_shared:
                self.begin(connection)
            exists = self.exists(connection, self.table_name)
            if exists and self.skips_existing("table"):
                return None
            if exists and self.savemode == "Overwrite":
                if self.hides_rows(connection, self.table_name):
                    raise OverwriteError(HIDDEN_ROWS)
                self.check_overwrite(connection, self.table_name)
            if exists:
                self.add_columns(connection, schema)
            elif self.savemode == "Upsert":
                self._key = self.key_among(schema.names)
            kind = UpsertLoad if exists and self.savemode == "Upsert" else TableLoad
            load = kind(self, self.savemode, connection, stack.pop_all())
            stack.callback(load.close)
            load.prepare(schema, exists=exists, is_distributed=is_distributed)
            stack.pop_all()
        return load
