"""A table as a destination: its save modes, and how it is read back."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Self

import pyarrow as pa
from pydantic import model_validator

from graphferry.migrations.arrow import values
from graphferry.migrations.platform_api import Load, MissingError, Scan, Source
from graphferry.migrations.platforms.shared.save_modes import SaveModeDestination
from graphferry.migrations.platforms.shared.sql.database import Database
from graphferry.migrations.platforms.shared.sql.load import TableLoad
from graphferry.migrations.platforms.shared.sql.names import table_named
from graphferry.migrations.platforms.shared.sql.overwrite import HIDDEN_ROWS, OverwriteError


class SqlDestination(Database, SaveModeDestination):
    NESTS_AS_JSON = True

    @model_validator(mode="after")
    def _names_a_table(self) -> Self:
        if not self.table:
            raise ValueError("table is required")
        table_named(self.table, self.fold)
        return self

    def disturbs(self, source: Source) -> bool:
        """A query may read this table, and must not meet it half overwritten."""
        if not isinstance(source, Database) or source.home != self.home:
            return False
        may_read_it = source.location in (self.location, f"{self.home}/(query)")
        return self.WRITERS_BLOCK_READERS or (may_read_it and self.savemode == "Overwrite")

    def read_back(self) -> Scan:
        with self.connected() as connection:
            if not self.exists(connection, self.named):
                raise MissingError(f"There is no table {self.named}.")
            relation = self.own_rows(connection, self.named)
            as_json = {c.name for c in self.columns(connection, self.named) if c.is_json_text}
            columns = [
                replace(column, kind=values.JSON) if column.name in as_json else column.zoned()
                for column in self.describe(connection, relation)
            ]
            return self.scanned(relation, self.settled(connection, relation, columns), [])

    def load(self, schema: pa.Schema, *, is_spread: bool) -> Load | None:
        with ExitStack() as stack:
            connection = stack.enter_context(self.connected())
            self.begin(connection)
            exists = self.exists(connection, self.named)
            if exists and self.skips_existing("table"):
                return None
            if exists and self.savemode == "Overwrite":
                if self.hides_rows(connection, self.named):
                    raise OverwriteError(HIDDEN_ROWS)
                self.check_overwrite(connection, self.named)
            load = TableLoad(self, self.savemode, connection, stack.pop_all())
            stack.callback(load.close)
            load.prepare(schema, exists=exists, is_spread=is_spread)
            stack.pop_all()
        return load
