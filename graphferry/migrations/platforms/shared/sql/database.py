"""The base class of SQL databases: what reading and writing need, with standard defaults."""

import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from decimal import Decimal
from functools import partial
from typing import Any, ClassVar, Self

import pyarrow as pa

from graphferry.migrations import bad_rows
from graphferry.migrations.arrow import values
from graphferry.migrations.platform_api import BATCH_BYTES, BATCH_ROWS, Batches, QueryCommands, Scan
from graphferry.migrations.platforms.shared.sql import sql_types
from graphferry.migrations.platforms.shared.sql.columns import Column, Columns, TypeSurvey
from graphferry.migrations.platforms.shared.sql.names import Table, quoted, table_named
from graphferry.migrations.platforms.shared.sql.options import JdbcOptions

LOCK_SECONDS, SILENT_SECONDS = 600, 6 * 3600
_STATEMENT_SIZE, _MOST_ROWS = 500_000, 1000
"""The most characters and rows in one INSERT. MySQL limits the first, SQL Server the second."""
_NOTED_TYPE = re.compile(r"(time\w*|datetime\w+|vector)(\(\d+\))?( with (local )?time zone)?", re.I)
"""The SQL types that a source may note in a field's metadata, for a new table.

Only these are trusted, since the metadata may come from a file.
"""
_SHARED = {"domain", "typeforteradata"}

Connection = Any
"""A DB-API connection."""


class Database(QueryCommands):
    """An SQL database. A subclass connects, and overrides what differs from standard SQL."""

    TYPES: ClassVar[dict[str, str]]
    """The SQL types of new columns, by `sql_types.family`. Any other family is stored as text."""
    KEY_TYPES: ClassVar[dict[str, str]] = {}
    """Those of a primary key's columns, where they differ. `{}` is each one's part of KEY_SIZE."""
    KEY_SIZE: ClassVar[int] = 0
    STAND_INS: ClassVar[dict[str, str]] = {"json": "JSON text"}
    """What becomes of the families that it lacks, in words."""
    MOST_DIGITS: ClassVar[tuple[int, int]] = (38, 38)
    """The greatest precision and scale of a decimal."""
    SESSION: ClassVar[tuple[str, ...]] = ()
    """Statements that run first on each connection."""
    HAS_DDL_ROLLBACK: ClassVar[bool] = False
    WRITERS_BLOCK_READERS: ClassVar[bool] = False
    TABLE_OPTIONS: ClassVar[str] = ""
    MOMENT: ClassVar[str] = "timestamp '{}'"
    """The form of a timestamp literal."""
    TO_UTC: ClassVar[str] = "{} at time zone 'UTC'"
    COPY_ROWS: ClassVar[str] = "insert into {table} ({names}) select {names} from {other}"

    table: str = ""
    """The table's name, or schema.name. A source may also give a query, as `(select …) x`."""
    jdbcoptions: JdbcOptions = JdbcOptions()
    _key: Sequence[str] = ()
    """The primary key that a new table gets."""
    _required: Sequence[str] = ()
    """The columns that are NOT NULL in a new table."""
    _shared: Connection = None
    """The connection of a transaction that writes many tables, and commits after the last."""
    _stand_in: Table | None = None
    """The name that a new table has until then, if that transaction cannot create one."""

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        """Ignores other databases' keys, which DataPull's jobs give to all of them."""
        super().__pydantic_init_subclass__(**options)
        cls.IGNORED = (cls.IGNORED | _SHARED) - {f.alias or n for n, f in cls.model_fields.items()}

    @property
    @abstractmethod
    def address(self) -> str:
        """Identifies the database, without any secret."""

    @abstractmethod
    def connect(self, *, autocommit: bool) -> Connection:
        """Opens a connection. `connected` also sets its session up."""

    @abstractmethod
    def exists(self, connection: Connection, table: Table) -> bool: ...

    @abstractmethod
    def describe(self, connection: Connection, relation: str) -> list[Column]:
        """Lists the columns of a table or subquery, given as it would follow FROM."""

    @abstractmethod
    def check_overwrite(self, connection: Connection, table: Table) -> None:
        """Raises OverwriteError unless deleting its rows is known to change no other table."""

    def own_rows(self, connection: Connection, table: Table) -> str:
        """The FROM clause for this table's rows, without those of tables that inherit from it."""
        return self.sql_name(table)

    def hides_rows(self, connection: Connection, table: Table) -> bool:
        """Whether row-level security may hide some of the table's rows from this login."""
        return False

    def columns(self, connection: Connection, table: Table) -> list[Column]:
        """Lists the table's columns, with the checks that writing to them needs."""
        return self.describe(connection, self.sql_name(table))

    def generated(self, connection: Connection, table: Table) -> list[str]:
        """Lists the generated columns, which cannot be written."""
        return []

    def fold(self, name: str) -> str:
        """Changes the case of an unquoted name as the database does."""
        return name

    def quote(self, name: str) -> str:
        return quoted(name)

    def escape(self, text: str) -> str:
        """Escapes text for use between single quotes."""
        return text.replace("'", "''")

    def sql_name(self, table: Table) -> str:
        """The table's full name, quoted for SQL."""
        return ".".join(map(self.quote, (*table.within, table.name)))

    def name_list(self, columns: Columns) -> str:
        return ", ".join(self.quote(column.name) for column in columns)

    @property
    def table_name(self) -> Table:
        return self._stand_in or table_named(self.table, self.fold)

    @property
    def is_shared(self) -> bool:
        return self._shared is not None

    @property
    def location(self) -> str:
        try:
            return f"{self.address}/{table_named(self.table, self.fold)}"
        except ValueError:
            return f"{self.address}/(query)" if self.table else self.address

    @property
    def timeout(self) -> int:
        """How many seconds to wait for a reply."""
        return self.jdbcoptions.querytimeout or SILENT_SECONDS

    @contextmanager
    def connected(self, *, autocommit: bool = False) -> Iterator[Connection]:
        """Opens a connection and closes it afterwards, which rolls back what is not committed."""
        if self.is_shared:
            yield self._shared
            return
        with closing(self.connect(autocommit=autocommit)) as connection:
            yield self.set_up(connection, autocommit=autocommit)

    def apart(self) -> Self:
        """Gives a copy whose connections are its own, and not those of a shared transaction."""
        copy = self.model_copy()
        copy._shared = None
        return copy

    def set_up(self, connection: Connection, *, autocommit: bool = False) -> Connection:
        """Runs the job's and the database's session statements on a new connection."""
        for statement in filter(None, (self.jdbcoptions.sessioninitstatement, *self.SESSION)):
            self.run_script(connection, statement)
            if not autocommit:
                connection.commit()
        return connection

    def run(self, connection: Connection, statement: str, *parameters: Any) -> Any:
        """Executes a statement and returns its cursor.

        Without parameters, drivers leave `%` and `:x` alone.
        """
        cursor = connection.cursor()
        cursor.execute(statement, *([parameters] if parameters else []))
        return cursor

    def scalars(self, connection: Connection, query: str, *parameters: Any) -> list[Any]:
        """Runs a query and returns the first value of each row."""
        return [row[0] for row in self.run(connection, query, *parameters).fetchall()]

    def run_script(self, connection: Connection, script: str) -> None:
        """Executes one or more statements.

        It fetches every result, since only that raises a later statement's error.
        """
        cursor = self.run(connection, script)
        while hasattr(cursor, "nextset") and cursor.nextset():
            pass

    def execute(self, command: str) -> None:
        with self.connected(autocommit=True) as connection:
            self.run_script(connection, command)
            connection.commit()

    def make_scan(self, relation: str, columns: Columns, conditions: Sequence[str]) -> Scan:
        """Makes a scan with one partition for each condition, or a single one if there are none."""
        select = self.select(columns, relation)
        selects = [f"{select} where {condition}" for condition in conditions] or [select]
        partitions = [partial(self.read, one, columns) for one in selects]
        return Scan(pa.schema(c.field for c in columns), partitions, is_ordered=not conditions)

    def select(self, columns: Columns, relation: str) -> str:
        picked = ", ".join(column.select.format(self.quote(column.name)) for column in columns)
        return f"select {picked} from {relation}\n"

    def resolve_types(self, connection: Connection, relation: str, columns: Columns) -> Columns:
        """Resolves the Arrow types that the SQL types leave open, by reading all those values."""
        unsure = [column for column in columns if column.fallback is not None]
        surveys = {column.name: TypeSurvey(column) for column in unsure}
        for found in self.fetch(connection, self.select(unsure, relation)) if unsure else ():
            for survey, some in zip(surveys.values(), found, strict=True):
                survey.see(some)
        return [surveys[c.name].result() if c.name in surveys else c for c in columns]

    def read(self, select: str, columns: Columns) -> Batches:
        schema = pa.schema(column.field for column in columns)

        def as_batch(rows: list[Any]) -> pa.RecordBatch:
            pairs = zip(columns, zip(*rows, strict=True), strict=True)
            return pa.record_batch([column.array(some) for column, some in pairs], schema=schema)

        with self.connected() as connection:
            yield from bad_rows.converted(self._pages(connection, select), as_batch)

    def fetch(self, connection: Connection, select: str) -> Iterator[list[Sequence[Any]]]:
        """Runs a query and yields each page of rows as a list of columns."""
        return (list(zip(*rows, strict=True)) for rows in self._pages(connection, select))

    def _pages(self, connection: Connection, select: str) -> Iterator[list[Any]]:
        """Yields pages of rows, sized by their bytes.

        The first is small, since rows may be large.
        """
        cursor, count = self.stream(connection, select), 16
        most = min(self.jdbcoptions.fetchsize or BATCH_ROWS, BATCH_ROWS)
        while rows := cursor.fetchmany(min(count, most)):
            sample = rows[:: len(rows) // 16 + 1]
            size = sum(value.__sizeof__() for row in sample for value in row) // len(sample)
            count = min(count * 8, BATCH_BYTES // size + 1)
            yield rows

    def stream(self, connection: Connection, select: str) -> Any:
        """Runs a query and returns a cursor that does not hold all rows in memory."""
        return self.run(connection, select)

    def declare(self, connection: Connection, field: pa.Field) -> str:
        """Chooses the SQL type of a new column."""
        noted: str = (field.metadata or {}).get(f"{self.platform}.type".encode(), b"").decode()
        if _NOTED_TYPE.fullmatch(noted):
            return noted
        kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        if (name := sql_types.family(kind)) == "int128":
            name, kind = "decimal", pa.decimal128(20, 0)
        if name != "decimal":
            return self.TYPES.get(name, self.TYPES["text"])
        scale = max(kind.scale, 0)
        digits = max(kind.precision - kind.scale, 0) + scale
        fits = digits <= self.MOST_DIGITS[0] and scale <= self.MOST_DIGITS[1]
        return self.TYPES["decimal"].format(digits, scale) if fits else self.TYPES["text"]

    def declare_key(self, connection: Connection, field: pa.Field) -> str:
        """Chooses the SQL type of a column of a new primary key."""
        declared = self.declare(connection, field)
        sized = {self.TYPES[family]: kind for family, kind in self.KEY_TYPES.items()}
        size = self.KEY_SIZE // len(self._key)
        return sized[declared].format(size) if declared in sized else declared

    def definition(
        self, connection: Connection, types: dict[str, str], key: Sequence[str], spare: str
    ) -> str:
        """The column list of CREATE TABLE.

        `spare` names an extra column, if the server demands a key and there is none.
        """
        columns = [f"{self.quote(name)} {kind}" for name, kind in types.items()]
        return ", ".join(columns + [f"primary key ({', '.join(map(self.quote, key))})"] * bool(key))

    def begin(self, connection: Connection) -> None:
        """Begins the transaction of a load. Most drivers do that by themselves."""

    def before_insert(self, connection: Connection, table: Table, columns: Columns) -> None:
        """Checks the table and prepares the session, before rows go into these columns."""

    def advance_sequences(self, connection: Connection, table: Table, columns: Columns) -> None:
        """Moves these columns' sequences past the inserted values, if the database does not."""

    def insert(self, connection: Connection, table: Table, columns: Columns, data: Batches) -> None:
        statement = self.insertion(table, columns)
        for before, rows in self.bound_rows(columns, data):
            self.send(connection, statement, rows, before)

    def send(self, connection: Connection, statement: str, rows: list[Any], before: int) -> None:
        with self.naming_rows(before, len(rows)):
            connection.cursor().executemany(statement, rows)

    @contextmanager
    def naming_rows(
        self, before: int, count: int, find: Callable[[Exception], int | None] = lambda _: None
    ) -> Iterator[None]:
        """Adds row numbers to a database's error. `find` may say which of the rows was rejected."""
        try:
            yield
        except Exception as error:
            if self.is_retryable(error):
                raise
            where = (before, count) if (place := find(error)) is None else (before + place, 1)
            raise bad_rows.at_rows(self.explain(error), *where) from error

    def literal_rows(
        self, columns: Columns, batches: Batches, render: Callable[[Sequence[Any]], str]
    ) -> Iterator[tuple[int, list[str]]]:
        """Like `bound_rows`, but yields SQL literals, for drivers that send no parameters."""
        for before, rows in self.bound_rows(columns, batches):
            waiting, size = list[str](), 0
            for place, row in enumerate(map(render, rows)):
                if waiting and (size + len(row) > _STATEMENT_SIZE or len(waiting) == _MOST_ROWS):
                    yield before + place - len(waiting), waiting
                    waiting, size = [], 0
                waiting.append(f"({row})")
                size += len(row)
            yield before + len(rows) - len(waiting), waiting

    def insert_into(self, table: Table, columns: Columns) -> str:
        return f"insert into {self.sql_name(table)} ({self.name_list(columns)}) values "

    def insertion(self, table: Table, columns: Columns) -> str:
        return f"{self.insert_into(table, columns)}({', '.join('?' * len(columns))})"

    def bound_rows(self, columns: Columns, batches: Batches) -> Iterator[tuple[int, list[Any]]]:
        """Yields the number of rows so far and the parameter rows, for each INSERT."""

        def bound(batch: pa.RecordBatch) -> list[Any]:
            return list(zip(*map(self.bind, columns, batch.columns), strict=True))

        size, before = self.jdbcoptions.batchsize, 0
        for rows in bad_rows.converted(batches, bound):
            for start in range(0, len(rows), size):
                yield before + start, rows[start : start + size]
            before += len(rows)

    def bind(self, column: Column, array: pa.Array) -> list[Any]:
        """Converts a column's values to the driver's parameters."""
        array = column.fit(array)
        if pa.types.is_decimal(column.kind) and values.is_text(array.type):
            return [text and Decimal(text) for text in array.to_pylist()]
        try:
            return list((array.storage if values.is_json(array.type) else array).to_pylist())
        except (OverflowError, ValueError):  # Python's years end at 1 and at 9999.
            raise column.refusal() from None

    def delete_rows(self, connection: Connection, table: Table) -> None:
        """Deletes all rows. Unlike TRUNCATE, DELETE can be rolled back in every database."""
        self.run(connection, f"delete from {self.own_rows(connection, table)}")

    def run_ddl(self, connection: Connection, statement: str) -> None:
        """Runs DDL, and commits it if the database cannot roll it back."""
        self.run(connection, statement)
        if not self.HAS_DDL_ROLLBACK:
            connection.commit()

    def rename(self, connection: Connection, table: Table, to: Table) -> None:
        statement = f"alter table {self.sql_name(table)} rename to {self.quote(to.name)}"
        self.run_ddl(connection, statement)
