"""Reads an SQL table or query, whole or in parallel ranges of a column."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Annotated, Literal, Self

import pyarrow.compute as pc
from pydantic import Field, model_validator

from graph_core.errors import ConfigError, GraphferryError, suggestion
from graphferry.migrations.arrow import values
from graphferry.migrations.arrow.casting import same_name
from graphferry.migrations.included_file import IncludedFile
from graphferry.migrations.platform_api import Destination, MissingError, Scan, Source
from graphferry.migrations.platforms.shared.sql import inline, times
from graphferry.migrations.platforms.shared.sql.changes.cursor import Cursor
from graphferry.migrations.platforms.shared.sql.columns import Columns
from graphferry.migrations.platforms.shared.sql.database import Connection, Database
from graphferry.migrations.platforms.shared.sql.names import table_named, unquoted
from graphferry.migrations.platforms.shared.sql.options import Partitions
from graphferry.migrations.platforms.shared.sql.ranges import Split
from graphferry.migrations.platforms.shared.sql.tables import catalog
from graphferry.migrations.syntax.section import Names


class SqlSource(Database, Source):
    """A table or a query in an SQL database, as a source."""

    tables: Names = ()
    """Names, with the wildcards * and ?. With neither this nor `table`, all tables are read."""
    querys3sqlfile: IncludedFile | None = None
    """A file that holds a query. It overrides `table`."""
    primarykey: str = ""
    """A numeric or time column. Ranges of it are read in parallel."""
    lower_bound: str = Field("", alias="lowerBound")
    """Where the ranges start. The bounds only place the splits: rows outside them are read too."""
    upper_bound: str = Field("", alias="upperBound")
    num_partitions: Partitions | None = Field(None, alias="numPartitions")
    cursor: str = ""
    """A time or number that grows when its row changes. With --state, only changes are read."""
    lookback: Annotated[int, Field(ge=0, le=10**12)] | None = None
    """How far before the last cursor to start: 300 seconds, or at least 1,000 for a number."""
    _condition: str = ""
    _is_one_of_many: bool = False
    _offsets: Literal["drop", "keep", "refuse"] = "drop"
    _parses_json: bool = False

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        key, low, high, count = self._split
        if self.lookback is not None and not self.cursor:
            raise ValueError("lookback needs cursor")
        if self.has_many_tables:
            self._is_one_of_many = True  # Each table's source is a copy of this one.
            if key:
                raise ValueError("primarykey splits one table, so table is required")
            return self
        if self.tables:
            raise ValueError("give either tables, or one table or query")
        if key and not (low and high and count):
            raise ValueError("primarykey needs lowerBound, upperBound and numPartitions")
        try:
            table, _, _ = map(inline.checked, (self.table, low, high))
        except ConfigError as error:
            raise ValueError(str(error)) from None
        if not (self.querys3sqlfile or table.lstrip().startswith("(")):
            table_named(table, self.fold)
        return self

    @property
    def has_many_tables(self) -> bool:
        return not (self.table or self.querys3sqlfile)

    @contextmanager
    def listing(self) -> Iterator[tuple[Self, list[catalog.Listed]]]:
        """Gives the source for the tables to be read from, and those tables, parents first."""
        with self.connected() as connection:
            listed = self.chosen(connection)
        yield self, listed

    def chosen(self, connection: Connection) -> list[catalog.Listed]:
        if not (listed := catalog.tables(self, connection)):
            raise MissingError("There are no tables, or none that this login may see.")
        picked = [one for pattern in self.tables for one in catalog.matching(pattern, listed)]
        by_name = {one.table: one for one in picked or listed}
        parents = catalog.references(self, connection)
        order = catalog.needed_first(by_name, lambda table: parents.get(table, ()))
        return [by_name[table] for table in order if table in by_name]

    @property
    def _split(self) -> Split:
        options = self.jdbcoptions
        return Split(
            self.primarykey or options.partitioncolumn,
            self.lower_bound or options.lowerbound,
            self.upper_bound or options.upperbound,
            self.num_partitions or options.numpartitions or 0,
        )

    @property
    def location(self) -> str:
        return f"{self.address}/(query)" if self.querys3sqlfile else super().location

    def execute(self, command: str) -> None:
        if inline.PLACEHOLDER in command:
            with self.connected() as connection:
                command = inline.filled(self, connection, command)
        super().execute(command)

    def scan(self) -> Scan:
        with self.connected() as connection:
            relation = self.relation(connection)
            columns = self.describe(connection, relation)
            if self._parses_json:
                columns = [replace(c, kind=values.JSON) if c.is_json_text else c for c in columns]
            if self._offsets == "keep":
                columns = [column.zoned() for column in columns]
            elif self._offsets == "refuse":
                self._refuse_offsets(connection, relation, columns)
            resolved = self.resolve_types(connection, relation, columns)
            ranges = self._split.conditions(self, connection, resolved)
            if self._condition:
                ranges = [f"({one}) and {self._condition}" for one in ranges] or [self._condition]
            return self.make_scan(relation, resolved, ranges)

    def where(self, condition: str) -> Self:
        """Gives a source of just the rows that meet the condition."""
        source = self.model_copy()
        source._condition = condition
        return source

    def cursor_among(
        self, connection: Connection, relation: str, columns: Columns
    ) -> Cursor | None:
        """Finds the cursor. Only one of many tables may lack it."""
        by_name = {column.name: column for column in columns}
        if name := same_name(unquoted(self.cursor), by_name):
            return Cursor(self, connection, relation, by_name[name])
        if self._is_one_of_many:
            return None
        hint = suggestion(self.cursor, by_name)
        raise GraphferryError(f"cursor: there is no column {self.cursor}.{hint}")

    def has_cursor_column(self) -> bool:
        with self.explaining_errors(), self.connected() as connection:
            relation = self.relation(connection)
            columns = self.describe(connection, relation)
            return bool(self.cursor_among(connection, relation, columns))

    def key(self) -> list[str]:
        """Gives the table's primary key. A query or a view has none."""
        if self.querys3sqlfile or self.table.lstrip().startswith("("):
            return []
        with self.connected() as connection:
            table = table_named(inline.filled(self, connection, self.table), self.fold)
            found = catalog.find(self, connection, table)
        return found.key if found else []

    def for_destination(self, destination: Destination, *, is_transformed: bool) -> Self:
        """Keeps UTC offsets for a database of the same kind, and parses JSON for a document store.

        Offsets travel as text, which `sql` could not compare, so a transformed job rejects them
        instead.
        """
        source = self.model_copy()
        source._parses_json = destination.holds_documents
        if destination.platform == self.platform:
            source._offsets = "refuse" if is_transformed else "keep"
        return source

    def _refuse_offsets(self, connection: Connection, relation: str, columns: Columns) -> None:
        zoned = [text for column in columns if (text := column.zoned()) is not column]
        for found in self.fetch(connection, self.select(zoned, relation)) if zoned else ():
            for column, some in zip(zoned, found, strict=True):
                if pc.match_substring_regex(column.array(some), times.IN_UTC).false_count:
                    raise times.offset_error(column.name, self.TO_UTC.format(column.name))

    def relation(self, connection: Connection) -> str:
        """The table or subquery to read, as it follows FROM."""
        given = self.querys3sqlfile.read() if self.querys3sqlfile else self.table
        text = inline.filled(self, connection, given).strip().rstrip(";")
        if re.fullmatch(r"\(.*\)\s*(as\s+)?\S+(?<!\))", text, re.DOTALL | re.IGNORECASE):
            return text
        if self.querys3sqlfile or text.startswith("("):
            return f"({text}\n) q"
        table = table_named(text, self.fold)
        if not self.exists(connection, table):
            typed = table_named(text, str)
            is_folded = typed != table and self.exists(connection, typed)
            hint = f" To keep the letter case, write {self.sql_name(typed)}." * is_folded
            raise MissingError(f"There is no table {table}.{hint}")
        if self.hides_rows(connection, table):
            raise GraphferryError(
                "Row-level security may hide rows from this login. To copy just those that it "
                f"sees, give table as (select * from {self.sql_name(table)}) x."
            )
        return self.own_rows(connection, table)
