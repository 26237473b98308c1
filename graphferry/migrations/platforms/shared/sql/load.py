"""Loads rows into an SQL table atomically: all of them become visible at once, or none."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from secrets import randbits, token_hex
from typing import Any

import pyarrow as pa

from graph_core.errors import GraphferryError
from graphferry.migrations.arrow import values
from graphferry.migrations.arrow.casting import matched
from graphferry.migrations.platform_api import Batches, Load, RetryableError
from graphferry.migrations.platforms.shared.sql.database import Connection, Database
from graphferry.migrations.platforms.shared.sql.names import Table

_ATTEMPT = pa.field("graphferry_attempt", pa.int64())
_LISTED = 500
"""The most attempt ids in one IN list. Oracle allows 1,000."""


def new_types(database: Database, connection: Connection, schema: pa.Schema) -> dict[str, str]:
    """The SQL types of a new table's columns, by name."""
    types = {field.name: database.declare(connection, field) for field in schema}
    types |= {name: database.declare_key(connection, schema.field(name)) for name in database._key}
    chosen = database.jdbcoptions.chosen_types
    try:
        types |= dict(zip(matched(list(chosen), types), chosen.values(), strict=True))
    except GraphferryError as error:
        raise GraphferryError(f"createTableColumnTypes: {error}") from None
    required = {*database._required, *database._key}
    return {name: kind + " not null" * (name in required) for name, kind in types.items()}


class TableLoad(Load):
    """One load into a table, in a single transaction.

    A new table is filled under a temporary name and then renamed. Spark's tasks write to a staging
    table, each row marked with its attempt, and the commit copies the rows of the attempts that
    succeeded.
    """

    def __init__(self, database: Database, mode: str, connection: Connection, stack: ExitStack):
        self._database, self._mode = database, mode
        self._connection, self._stack = connection, stack
        self._table = self._target = database.table_name
        self._staging: Table | None = None
        self._staged: list[Table] = []

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_connection": None, "_stack": None}

    def prepare(self, schema: pa.Schema, *, exists: bool, is_distributed: bool) -> None:
        """Matches the rows' columns to the table's, and creates the temporary tables."""
        database, connection = self._database, self._connection
        if not exists:
            options = database.jdbcoptions.createtableoptions or database.TABLE_OPTIONS
            self._target = self._create(
                new_types(database, connection, schema), options, "my_row_id", database._key
            )
        self._inlet = self._target  # Where rows are inserted.
        there = {column.name: column for column in database.columns(connection, self._target)}
        names = matched(schema.names, there)
        generated = database.generated(connection, self._table) if exists else []
        self.computed = [name for name in names if name in generated]
        self._places = [place for place, name in enumerate(names) if name not in generated]
        self._columns = [there[names[place]] for place in self._places]
        self._fields = [schema[place] for place in self._places]
        if is_distributed:
            types = {column.name: column.declared for column in self._columns}
            types[_ATTEMPT.name] = database.declare(connection, _ATTEMPT)
            self._staging = self._create(types, database.TABLE_OPTIONS, "graphferry_row")
            self._mark = database.columns(connection, self._staging)[-1]
            connection.commit()
            self._stack.close()  # It might be idle for hours.

    def _create(
        self, types: dict[str, str], options: str, spare: str, key: Sequence[str] = ()
    ) -> Table:
        database = self._database
        self._staged.append(table := self._spare_name())
        columns = database.definition(self._connection, types, key, spare)
        statement = f"create table {database.sql_name(table)} ({columns}) {options}"
        database.run_ddl(self._connection, statement.strip())
        return table

    def _spare_name(self) -> Table:
        return self._table._replace(name=self._database.fold(f"graphferry_{token_hex(8)}"))

    def write(self, batches: Batches) -> tuple[int, int]:
        database, attempt, sizes = self._database, randbits(62), []

        def counted() -> Batches:
            for batch in batches:
                sizes.append(len(batch))
                for name in database._key if self._target != self._table else ():
                    if batch[name].null_count:  # SQLite would make up a number.
                        raise GraphferryError(f"A row's {name} is null, and is the table's key.")
                batch = self._with_json(batch.select(self._places))
                if self._staging:
                    batch = batch.append_column(_ATTEMPT, pa.repeat(attempt, len(batch)))
                yield batch

        if self._staging:
            with database.connected() as connection:
                database.begin(connection)
                columns = [*self._columns, self._mark]
                database.before_insert(connection, self._staging, columns)
                database.insert(connection, self._staging, columns, counted())
                connection.commit()
        else:
            self._prepare_target()
            database.insert(self._connection, self._inlet, self._columns, counted())
        return attempt, sum(sizes)

    def _with_json(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        for place, (column, field) in enumerate(zip(self._columns, self._fields, strict=True)):
            if column.holds_json:
                array = values.for_json_column(batch[place], field)
                batch = batch.set_column(place, field.with_type(array.type), array)
        return batch

    def _prepare_target(self) -> None:
        self._database.before_insert(self._connection, self._target, self._columns)
        if self._mode == "Overwrite" and self._target == self._table:
            self._database.delete_rows(self._connection, self._table)

    def _finish_target(self) -> None:
        self._database.advance_sequences(self._connection, self._target, self._columns)

    def commit(self, receipts: Sequence[tuple[int, int]]) -> None:
        rows = sum(count for _, count in receipts)
        if self._staging:
            self._copy_staged(self._staging, [attempt for attempt, _ in receipts], rows)
        self._finish_target()
        if self._target != self._table and self._database.exists(self._connection, self._table):
            raise RetryableError("Another process created the table during this load.")
        self.in_doubt = rows
        try:
            self._publish()
        except Exception as error:
            # A server that refuses has stored nothing. One that is gone may have.
            self.in_doubt *= self._database.is_retryable(error)
            raise
        self.stored, self.in_doubt = rows, 0

    def _copy_staged(self, staging: Table, attempts: list[int], rows: int) -> None:
        database = self._database
        self._connection = self._stack.enter_context(database.connected())
        database.begin(self._connection)
        self._prepare_target()
        copy = database.COPY_ROWS.format(
            table=database.sql_name(self._inlet),
            names=database.name_list(self._columns),
            other=database.sql_name(staging),
        )
        for start in range(0, len(attempts), _LISTED):
            listed = ", ".join(map(str, attempts[start : start + _LISTED]))
            chosen = f"where {database.quote(_ATTEMPT.name)} in ({listed})"
            count = f"select count(*) from {database.sql_name(staging)} {chosen}"
            rows -= database.scalars(self._connection, count)[0]
            database.run(self._connection, f"{copy} {chosen}")
        if rows:
            raise GraphferryError("The staging table does not have the rows that the tasks wrote.")

    def _publish(self) -> None:
        database, connection = self._database, self._connection
        if self._target != self._table:
            if not database.HAS_DDL_ROLLBACK:
                connection.commit()
            database.rename(connection, self._target, self._table)
        connection.commit()
        self._staged = [table for table in self._staged if table != self._target]

    def close(self) -> None:
        database = self._database
        with suppress(Exception):  # A connection that is broken has been rolled back.
            self._stack.close()
        if self._staged and not database.is_shared:
            with database.connected(autocommit=True) as connection:
                for table in self._staged:
                    if database.exists(connection, table):
                        database.run(connection, f"drop table {database.sql_name(table)}")
