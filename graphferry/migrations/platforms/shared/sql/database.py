"""A relational database: all that reading and writing need to know of one, with the usual ways."""

import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from decimal import Decimal
from functools import partial
from typing import Any, ClassVar

import pyarrow as pa

from graphferry.migrations import bad_rows
from graphferry.migrations.arrow import values
from graphferry.migrations.platform_api import BATCH_BYTES, BATCH_ROWS, Batches, QueryCommands, Scan
from graphferry.migrations.platforms.shared.sql import sql_types
from graphferry.migrations.platforms.shared.sql.columns import Column, Survey
from graphferry.migrations.platforms.shared.sql.names import Table, quoted, table_named
from graphferry.migrations.platforms.shared.sql.options import JdbcOptions

CONNECT_SECONDS, LOCK_SECONDS, SILENT_SECONDS = 30, 600, 6 * 3600
_STATEMENT_SIZE, _MOST_ROWS = 500_000, 1000
"""Of one INSERT. MySQL limits the first, and SQL Server the second."""
_NOTED_TYPE = re.compile(r"(time\w*|datetime\w+|vector)(\(\d+\))?( with (local )?time zone)?", re.I)
"""The types that a source may note for a new table of its own kind. A note may come from a file."""
_SHARED = {"domain", "typeforteradata"}

Connection = Any
"""Of Python's database API."""


class Database(QueryCommands):
    TYPES: ClassVar[dict[str, str]]
    """For new tables, by `columns.family`. A family that is not here is stored as text."""
    MOST_DIGITS: ClassVar[tuple[int, int]] = (38, 38)
    """Of a decimal: in all, and after the point."""
    SESSION: ClassVar[tuple[str, ...]] = ()
    HAS_DDL_ROLLBACK: ClassVar[bool] = False
    WRITERS_BLOCK_READERS: ClassVar[bool] = False
    TABLE_OPTIONS: ClassVar[str] = ""
    MOMENT: ClassVar[str] = "timestamp '{}'"
    TO_UTC: ClassVar[str] = "{} at time zone 'UTC'"
    COPY_ROWS: ClassVar[str] = "insert into {table} ({names}) select {names} from {other}"

    table: str = ""
    """A name, or schema.name. A source may have `(select …) x`."""
    jdbcoptions: JdbcOptions = JdbcOptions()

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        """Each database puts up with the keys that DataPull's jobs give to all of them."""
        super().__pydantic_init_subclass__(**options)
        cls.IGNORED = (cls.IGNORED | _SHARED) - {f.alias or n for n, f in cls.model_fields.items()}

    @property
    @abstractmethod
    def home(self) -> str:
        """Names the database, with no secret."""

    @abstractmethod
    def connect(self, *, autocommit: bool) -> Connection: ...

    @abstractmethod
    def exists(self, connection: Connection, table: Table) -> bool: ...

    @abstractmethod
    def describe(self, connection: Connection, relation: str) -> list[Column]:
        """The columns of whatever may follow FROM."""

    @abstractmethod
    def check_overwrite(self, connection: Connection, table: Table) -> None:
        """Raises OverwriteError unless deleting its rows is known to leave other tables alone."""

    def own_rows(self, connection: Connection, table: Table) -> str:
        """What follows FROM to reach the table's rows, and no other table's."""
        return self.spelt(table)

    def hides_rows(self, connection: Connection, table: Table) -> bool:
        """Whether a security policy may keep some of its rows from this login."""
        return False

    def columns(self, connection: Connection, table: Table) -> list[Column]:
        """For writing."""
        return self.describe(connection, self.spelt(table))

    def generated(self, connection: Connection, table: Table) -> list[str]:
        """The columns that are computed from others, and take no values."""
        return []

    def fold(self, name: str) -> str:
        return name

    def quote(self, name: str) -> str:
        return quoted(name)

    def escape(self, text: str) -> str:
        """For a place between single quotes."""
        return text.replace("'", "''")

    def spelt(self, table: Table) -> str:
        return ".".join(map(self.quote, (*table.within, table.name)))

    def listed(self, columns: Sequence[Column]) -> str:
        return ", ".join(self.quote(column.name) for column in columns)

    @property
    def named(self) -> Table:
        return table_named(self.table, self.fold)

    @property
    def location(self) -> str:
        try:
            return f"{self.home}/{self.named}"
        except ValueError:
            return f"{self.home}/(query)"

    @property
    def patience(self) -> int:
        """Seconds to wait for a reply."""
        return self.jdbcoptions.querytimeout or SILENT_SECONDS

    @contextmanager
    def connected(self, *, autocommit: bool = False) -> Iterator[Connection]:
        """What is not committed by the end is rolled back."""
        with closing(self.connect(autocommit=autocommit)) as connection:
            yield self.prepared(connection, autocommit=autocommit)

    def prepared(self, connection: Connection, *, autocommit: bool = False) -> Connection:
        for statement in filter(None, (self.jdbcoptions.sessioninitstatement, *self.SESSION)):
            self.run_script(connection, statement)
            if not autocommit:
                connection.commit()
        return connection

    def run(self, connection: Connection, statement: str, *parameters: Any) -> Any:
        """Gives the cursor. With no parameters, drivers leave `%` and `:x` alone."""
        cursor = connection.cursor()
        cursor.execute(statement, *([parameters] if parameters else []))
        return cursor

    def listing(self, connection: Connection, query: str, *parameters: Any) -> list[Any]:
        """The first value of each row."""
        return [row[0] for row in self.run(connection, query, *parameters).fetchall()]

    def run_script(self, connection: Connection, script: str) -> None:
        """A later statement's error shows only when its result is asked for."""
        cursor = self.run(connection, script)
        while hasattr(cursor, "nextset") and cursor.nextset():
            pass

    def execute(self, command: str) -> None:
        with self.connected(autocommit=True) as connection:
            self.run_script(connection, command)
            connection.commit()

    def scanned(self, relation: str, columns: list[Column], conditions: Sequence[str]) -> Scan:
        """Each condition makes a partition."""
        select = self.select(columns, relation)
        selects = [f"{select} where {condition}" for condition in conditions] or [select]
        partitions = [partial(self.read, one, columns) for one in selects]
        return Scan(pa.schema(c.field for c in columns), partitions, is_ordered=not conditions)

    def select(self, columns: Sequence[Column], relation: str) -> str:
        picked = ", ".join(column.select.format(self.quote(column.name)) for column in columns)
        return f"select {picked} from {relation}\n"

    def settled(self, connection: Connection, relation: str, columns: list[Column]) -> list[Column]:
        """For reading. Where a declared type does not settle Arrow's, all the values do."""
        unsure = [column for column in columns if column.fallback is not None]
        surveys = {column.name: Survey(column) for column in unsure}
        for found in self.fetch(connection, self.select(unsure, relation)) if unsure else ():
            for survey, some in zip(surveys.values(), found, strict=True):
                survey.see(some)
        return [surveys[c.name].result() if c.name in surveys else c for c in columns]

    def read(self, select: str, columns: Sequence[Column]) -> Batches:
        schema = pa.schema(column.field for column in columns)

        def as_batch(rows: list[Any]) -> pa.RecordBatch:
            pairs = zip(columns, zip(*rows, strict=True), strict=True)
            return pa.record_batch([column.array(some) for column, some in pairs], schema=schema)

        with self.connected() as connection:
            yield from bad_rows.converted(self._pages(connection, select), as_batch)

    def fetch(self, connection: Connection, select: str) -> Iterator[list[Sequence[Any]]]:
        """Gives the values by column."""
        return (list(zip(*rows, strict=True)) for rows in self._pages(connection, select))

    def _pages(self, connection: Connection, select: str) -> Iterator[list[Any]]:
        """It takes few rows at first, since they may be large."""
        cursor, count = self.stream(connection, select), 16
        most = min(self.jdbcoptions.fetchsize or BATCH_ROWS, BATCH_ROWS)
        while rows := cursor.fetchmany(min(count, most)):
            sample = rows[:: len(rows) // 16 + 1]
            size = sum(value.__sizeof__() for row in sample for value in row) // len(sample)
            count = min(count * 8, BATCH_BYTES // size + 1)
            yield rows

    def stream(self, connection: Connection, select: str) -> Any:
        return self.run(connection, select)

    def declare(self, connection: Connection, field: pa.Field) -> str:
        """The type of a new column."""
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

    def definition(self, connection: Connection, types: dict[str, str], key: str) -> str:
        """The columns of a new table. `key` names one more, for a server that demands a key."""
        return ", ".join(f"{self.quote(name)} {kind}" for name, kind in types.items())

    def begin(self, connection: Connection) -> None:
        """Most drivers begin a transaction by themselves."""

    def expect(self, connection: Connection, table: Table, columns: Sequence[Column]) -> None:
        """Runs before rows go into these columns."""

    def catch_up(self, connection: Connection, table: Table, columns: Sequence[Column]) -> None:
        """Moves the counters of these columns past their values, if the database does not."""

    def insert(
        self, connection: Connection, table: Table, columns: Sequence[Column], batches: Batches
    ) -> None:
        statement = self.insertion(table, columns)
        for before, rows in self.bound_rows(columns, batches):
            self.send(connection, statement, rows, before)

    def send(self, connection: Connection, statement: str, rows: list[Any], before: int) -> None:
        with self.naming_rows(before, len(rows)):
            connection.cursor().executemany(statement, rows)

    @contextmanager
    def naming_rows(
        self, before: int, count: int, find: Callable[[Exception], int | None] = lambda _: None
    ) -> Iterator[None]:
        """Says which rows the database refused. `find` may give the place of the one among them."""
        try:
            yield
        except Exception as error:
            if self.is_retryable(error):
                raise
            where = (before, count) if (place := find(error)) is None else (before + place, 1)
            raise bad_rows.at_rows(self.explain(error), *where) from error

    def spelt_rows(
        self, columns: Sequence[Column], batches: Batches, spell: Callable[[Sequence[Any]], str]
    ) -> Iterator[tuple[int, list[str]]]:
        """As `bound_rows`, for drivers that send no parameters. `spell` gives a row's literals."""
        for before, rows in self.bound_rows(columns, batches):
            waiting, size = list[str](), 0
            for place, row in enumerate(map(spell, rows)):
                if waiting and (size + len(row) > _STATEMENT_SIZE or len(waiting) == _MOST_ROWS):
                    yield before + place - len(waiting), waiting
                    waiting, size = [], 0
                waiting.append(f"({row})")
                size += len(row)
            yield before + len(rows) - len(waiting), waiting

    def insert_into(self, table: Table, columns: Sequence[Column]) -> str:
        return f"insert into {self.spelt(table)} ({self.listed(columns)}) values "

    def insertion(self, table: Table, columns: Sequence[Column]) -> str:
        return f"{self.insert_into(table, columns)}({', '.join('?' * len(columns))})"

    def bound_rows(
        self, columns: Sequence[Column], batches: Batches
    ) -> Iterator[tuple[int, list[Any]]]:
        """The rows of each statement, after the number of rows that went before them."""

        def bound(batch: pa.RecordBatch) -> list[Any]:
            return list(zip(*map(self.bind, columns, batch.columns), strict=True))

        size, before = self.jdbcoptions.batchsize, 0
        for rows in bad_rows.converted(batches, bound):
            for start in range(0, len(rows), size):
                yield before + start, rows[start : start + size]
            before += len(rows)

    def bind(self, column: Column, array: pa.Array) -> list[Any]:
        """The values for the driver."""
        array = column.fit(array)
        if pa.types.is_decimal(column.kind) and values.is_text(array.type):
            return [text and Decimal(text) for text in array.to_pylist()]
        try:
            return list((array.storage if values.is_json(array.type) else array).to_pylist())
        except (OverflowError, ValueError):  # Python's years end at 1 and at 9999.
            raise column.refusal() from None

    def empty(self, connection: Connection, table: Table) -> None:
        """Unlike TRUNCATE, this can be rolled back everywhere."""
        self.run(connection, f"delete from {self.own_rows(connection, table)}")

    def change(self, connection: Connection, statement: str) -> None:
        """Runs DDL."""
        self.run(connection, statement)
        if not self.HAS_DDL_ROLLBACK:
            connection.commit()

    def rename(self, connection: Connection, table: Table, to: Table) -> None:
        self.change(connection, f"alter table {self.spelt(table)} rename to {self.quote(to.name)}")
