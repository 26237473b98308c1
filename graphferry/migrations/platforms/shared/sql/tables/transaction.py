"""Loads many tables of one database together: all of their rows become visible, or none."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from secrets import token_hex
from typing import Any, NamedTuple

from graph_core.errors import GraphferryError
from graphferry.migrations.platforms.shared.sql import overwrite
from graphferry.migrations.platforms.shared.sql.database import Connection
from graphferry.migrations.platforms.shared.sql.names import Table
from graphferry.migrations.platforms.shared.sql.tables import catalog


class _Shared:
    """A connection that one table's load cannot commit."""

    def __init__(self, connection: Connection, afterwards: ExitStack) -> None:
        self._connection = connection
        self.afterwards = afterwards
        """Is closed once the transaction has ended."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._connection, name)

    def commit(self) -> None:
        pass


class Pair(NamedTuple):
    """One table's SQL source and destination. The transaction changes these copies."""

    listed: catalog.Listed
    source: Any
    destination: Any


class Transaction:
    """The one transaction in which all tables of a migration are written.

    Where CREATE TABLE would commit it, new tables are filled apart from it under other names, and
    renamed once it is committed.
    """

    def __init__(self, database: Any, stack: ExitStack) -> None:
        self.database = database
        self._stand_ins: dict[Table, Table] = {}
        stack.callback(self._drop_stand_ins)
        self._afterwards = stack.enter_context(ExitStack())
        self.connection = stack.enter_context(database.connected())
        database.begin(self.connection)
        self.new: list[Pair] = []
        self.existing: dict[Table, Pair] = {}
        """By the names that the destination's catalog has for them, in the order of loading."""

    def prepare(self, pairs: Sequence[Pair]) -> list[Pair]:
        """Applies the save mode to all tables, and gives those to load, in order."""
        database, connection = self.database, self.connection
        for pair in pairs:
            table = pair.destination.table_name
            with pair.destination.explaining_errors():
                if not database.exists(connection, table):
                    self.new.append(pair)
                elif not database.skips_existing("table"):
                    found = catalog.find(database, connection, table)
                    self.existing[found.table if found else table] = pair
        self.parents = catalog.references(database, connection)
        order = catalog.needed_first(self.existing, lambda table: self.parents.get(table, ()))
        self.existing = {table: self.existing[table] for table in order if table in self.existing}
        self.suspend_foreign_keys()
        if database.savemode == "Overwrite":
            self._empty()
        for _, _, destination in self.existing.values():
            destination._shared = _Shared(connection, self._afterwards)
        for _, _, destination in self.new:
            destination._is_new = True
            if database.HAS_DDL_ROLLBACK:
                destination._shared = _Shared(connection, self._afterwards)
            else:
                table = destination.table_name
                stand_in = table._replace(name=database.fold(f"graphferry_{token_hex(8)}"))
                self._stand_ins[table] = destination._stand_in = stand_in
        self.create()
        return [
            pair._replace(destination=pair.destination.model_copy(update={"savemode": "Append"}))
            if pair.destination._is_new or database.savemode == "Overwrite"
            else pair
            for pair in (*self.new, *self.existing.values())
        ]

    def _empty(self) -> None:
        for table, (_, _, destination) in reversed(self.existing.items()):
            with destination.explaining_errors():
                if destination.hides_rows(self.connection, destination.table_name):
                    raise overwrite.OverwriteError(overwrite.HIDDEN_ROWS)
                outside = [t for t, p in self.parents.items() if table in p]
                outside = [other for other in outside if other not in self.existing]
                try:
                    destination.check_overwrite(self.connection, destination.table_name)
                except overwrite.OverwriteError as error:
                    if error.reasons != (overwrite.FOREIGN_KEY,):
                        raise
                    if outside:
                        raise GraphferryError(
                            f"Overwrite would change or orphan the rows of {outside[0]}, which "
                            "refer to this table. Add it to tables."
                        ) from None
                destination.delete_rows(self.connection, destination.table_name)

    def suspend_foreign_keys(self) -> None:
        """Lets rows arrive before those that they refer to, until `complete`."""

    def create(self) -> None:
        """Creates the new tables, if it can do better than each table's own load."""

    def pipe(self, pair: Pair, count: Callable[[int], None]) -> int | None:
        """Fills a table by a shortcut, if there is one, and gives the number of rows."""
        return None

    def complete(self) -> None:
        """Adds and checks what had to wait for the rows."""

    def carried(self, kind: str, name: str) -> bool:
        """Tells whether the new tables got this entry of `catalog.others`."""
        return False

    def commit(self) -> None:
        self.connection.commit()
        for table, stand_in in self._stand_ins.items():
            self.database.rename(self.connection, stand_in, table)
        self._stand_ins.clear()

    def _drop_stand_ins(self) -> None:
        database = self.database
        for table in self._stand_ins.values():
            with suppress(Exception):  # It was never made, or the first error says why not.
                database.execute(f"drop table {database.sql_name(table)}")
