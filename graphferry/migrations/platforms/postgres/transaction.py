"""Loads many tables into PostgreSQL. New ones from a PostgreSQL get their whole definition."""

from collections.abc import Callable, Sequence

from graph_core.errors import GraphferryError
from graphferry.migrations.platforms.postgres import sequences
from graphferry.migrations.platforms.postgres.definitions import (
    Definitions,
    Key,
    Statement,
    is_same,
)
from graphferry.migrations.platforms.postgres.pipe import pipe
from graphferry.migrations.platforms.shared.sql.tables.transaction import Pair, Transaction

_FOREIGN_KEYS = """
with job as (select * from unnest(%s::regclass[]) with ordinality as t (name, place))
select format('alter table %%s drop constraint %%I', conrelid::regclass, conname),
       format('alter table %%1$s add constraint %%2$I %%3$s; '
              'comment on constraint %%2$I on %%1$s is %%4$L', conrelid::regclass, conname,
              pg_get_constraintdef(k.oid), obj_description(k.oid, 'pg_constraint'))
from pg_constraint k join pg_class c on c.oid = conrelid
join job child on child.name = coalesce(pg_partition_root(conrelid), conrelid)
join job parent on parent.name = coalesce(pg_partition_root(confrelid), confrelid)
where conparentid = 0 and pg_has_role(relowner, 'usage')
  and has_table_privilege(confrelid, 'references')
  and (%s or child.place < parent.place and not condeferrable)
"""
"""Those between the job's tables that the login may drop: all, or those that close a cycle."""
_GENERATED = """
select attname, pg_get_expr(adbin, adrelid) from pg_attribute
join pg_attrdef on (adrelid, adnum) = (attrelid, attnum)
where attrelid = %s::regclass and attgenerated != ''
"""


class PostgresTransaction(Transaction):
    """The one transaction of many tables, which also holds all their DDL."""

    _definitions: Definitions | None = None
    _catching_up: Sequence[str] = ()
    """The statements that move the sequences which the destination had already."""

    def suspend_foreign_keys(self) -> None:
        """Drops some until the rows are in, and defers the others if they can be.

        Under Overwrite, each deleted row would otherwise cost a search of the referring table.
        """
        database = self.database
        names = [pair.destination.table for pair in self.existing.values()]
        found = database.run(
            self.connection, _FOREIGN_KEYS, names, database.savemode == "Overwrite"
        )
        self._suspended = found.fetchall()
        for drop, _ in self._suspended:
            database.run(self.connection, drop)
        database.run(self.connection, "set constraints all deferred")

    def create(self) -> None:
        pairs = [*self.new, *self.existing.values()]
        if not pairs or (source := pairs[0].source).platform != self.database.platform:
            return
        self._found: set[Key] = set()
        with source.connected() as reading:
            # Names in the default schema lack it only if they are to go to another.
            path = "quote_ident(current_schema())" if self.database.currentschema else "''"
            with source.explaining_errors(), reading.transaction(force_rollback=True):
                source.run(reading, f"select set_config('search_path', {path}, true)")
                new, job = ([pair.source.table for pair in some] for some in (self.new, pairs))
                needed: list[str] = []
                if new:
                    self._definitions = Definitions(reading, new, job, self._has_table)
                    needed = [name for name, _, _ in self._definitions.counters.values()]
                existing = {p.source.table: p.destination.table for p in self.existing.values()}
                self._catching_up = sequences.catching_up(
                    reading, self.connection, job, existing, needed
                )
            if self._definitions:
                self._create_schema()
                self._run(self._definitions, is_after_rows=False)
            for _, reader, writer in pairs:
                theirs = source.run(reading, _GENERATED, reader.table).fetchall()
                ours = writer.run(self.connection, _GENERATED, writer.table).fetchall()
                reader._computed = {row[0] for row in theirs if writer._is_new or row in ours}

    def _has_table(self, name: str) -> bool:
        return any(self.database.scalars(self.connection, "select to_regclass(%s)", name))

    def _create_schema(self) -> None:
        database = self.database
        if (name := database.first_schema) and not any(
            database.scalars(self.connection, "select to_regnamespace(%s)", database.quote(name))
        ):
            database.run(self.connection, f"create schema {database.quote(name)}")

    def _run(self, definitions: Definitions, *, is_after_rows: bool) -> None:
        self.database.run(self.connection, "set local check_function_bodies = off")
        for statement in definitions.statements:
            if statement.is_after_rows == is_after_rows and statement.key not in self._found:
                try:
                    self._make(statement)
                except Exception as error:
                    if isinstance(error, GraphferryError) or self.database.is_retryable(error):
                        raise
                    raise GraphferryError(
                        f"The {statement.label} cannot be made: {self.database.explain(error)}. "
                        "Create what it lacks first, or leave its table out of tables."
                    ) from error

    def _make(self, statement: Statement) -> None:
        database, connection = self.database, self.connection
        find = f"select {statement.finder}(%s)::oid"
        found = statement.finder and database.scalars(connection, find, statement.name)[0]
        if not found:
            database.run(connection, statement.text)
            return
        self._found.add(statement.key)
        if statement.finder in ("to_regtype", "to_regprocedure"):
            with connection.transaction(force_rollback=True):
                if not database.currentschema:  # Names are then spelled as the source's were.
                    database.run(connection, "set local search_path = ''")
                if not is_same(connection, statement, found):
                    raise GraphferryError(
                        f"The {statement.label} exists with another definition than the source's, "
                        "which could change values. Make them equal, or create the tables that "
                        "use it yourself."
                    )

    def pipe(self, pair: Pair, count: Callable[[int], None]) -> int | None:
        _, reader, writer = pair
        if not (self._definitions and writer._is_new) or reader.cursor or reader.timeprecision:
            return None
        with writer.explaining_errors():
            return pipe(reader, writer, count)

    def complete(self) -> None:
        database, connection = self.database, self.connection
        database.run(connection, "set constraints all immediate")
        for _, add in self._suspended:
            database.run(connection, add)
        if definitions := self._definitions:
            self._run(definitions, is_after_rows=True)
            for key, counter in definitions.counters.items():
                if key not in self._found:
                    database.run(connection, "select setval(%s, %s, %s)", *counter)
            for _, _, writer in self.new:
                names = [column.name for column in database.describe(connection, writer.table)]
                sequences.advance(connection, writer.table, names)
        for statement in self._catching_up:
            database.run(connection, statement)

    def carried(self, kind: str, name: str) -> bool:
        return bool(self._definitions and f"{kind} {name}" in self._definitions.labels)
