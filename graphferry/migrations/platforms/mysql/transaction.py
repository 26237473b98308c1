"""Loads many tables into MySQL, whose foreign keys cannot wait for the end of a transaction."""

from itertools import groupby

from graph_core.errors import GraphferryError
from graphferry.migrations.platforms.shared.sql.names import Table
from graphferry.migrations.platforms.shared.sql.tables.transaction import Transaction

_FOREIGN_KEYS = """
select table_schema, table_name, referenced_table_schema, referenced_table_name, constraint_name,
       column_name, referenced_column_name
from information_schema.key_column_usage where referenced_table_name is not null
"""


class MySqlTransaction(Transaction):
    """Turns foreign keys off where a row may come before its parent, and checks them itself."""

    def suspend_foreign_keys(self) -> None:
        places = {table: place for place, table in enumerate(self.existing)}
        self._is_suspended = any(
            places.get(parent, -1) >= place
            for table, place in places.items()
            for parent in self.parents.get(table, ())
        )
        if self._is_suspended:
            self.database.run(self.connection, "set foreign_key_checks = 0")

    def complete(self) -> None:
        if not self._is_suspended:
            return
        database, quote = self.database, self.database.quote
        rows = sorted(database.run(self.connection, _FOREIGN_KEYS).fetchall())
        for key, columns in groupby(rows, lambda row: row[:5]):
            child, parent = Table(key[:1], key[1]), Table(key[2:3], key[3])
            pairs = [(quote(own), quote(theirs)) for *_, own, theirs in columns]
            orphans = f"""
                select 1 from {database.sql_name(child)} c
                where {" and ".join(f"c.{own} is not null" for own, _ in pairs)} and not exists (
                  select 1 from {database.sql_name(parent)} p
                  where {" and ".join(f"p.{theirs} = c.{own}" for own, theirs in pairs)}) limit 1
            """
            if {child, parent} & self.existing.keys() and database.scalars(
                self.connection, orphans
            ):
                raise GraphferryError(
                    f"A row of {child} would refer to no row of {parent}, against the foreign key "
                    f"{key[4]}."
                )
