"""Reads and writes tables in a SQLite file."""

import re
import sqlite3
from decimal import Decimal
from functools import cached_property
from math import isnan
from operator import length_hint
from pathlib import Path
from typing import Any, ClassVar
from weakref import WeakSet

import pyarrow as pa
import pyarrow.compute as pc

from graph_core.config.base import Name
from graph_core.config.files import local_path
from graphferry import project
from graphferry.migrations.arrow import values
from graphferry.migrations.platform_api import Destination, MissingError, Scan, Source
from graphferry.migrations.platforms.shared.sql import checks, overwrite, sql_types
from graphferry.migrations.platforms.shared.sql.columns import Column, Columns
from graphferry.migrations.platforms.shared.sql.database import LOCK_SECONDS, Connection, Database
from graphferry.migrations.platforms.shared.sql.destination import SqlDestination
from graphferry.migrations.platforms.shared.sql.names import Table
from graphferry.migrations.platforms.shared.sql.source import SqlSource

_AFFINITIES = {
    "int": "integer",
    "char|clob|text": "text",
    "blob|^$": "blob",
    "real|floa|doub": "real",
    "": "numeric",
}
"""SQLite's type affinity, by the first of these patterns that the column's type contains."""
_STORED = {"integer": pa.int64(), "text": pa.string(), "blob": pa.binary(), "real": pa.float64()}
_MEANT = {
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "datetime": sql_types.LOCAL,
    "json_text": values.JSON,
    "time": sql_types.TIME,
    "timestamp": sql_types.LOCAL,
    "timestamptz": sql_types.INSTANT,
}
_FLOAT_DIGITS = 15
"""How many significant digits of a float SQLite keeps and shows."""
_WHOLE = ("bool", "int16", "int32", "int64")
_NUMBER = re.compile(r"\s*[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?\s*", re.ASCII | re.IGNORECASE)
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d{1,3})?", re.IGNORECASE)
_REFERRING = """
select 1 from sqlite_master m, pragma_foreign_key_list(m.name) k
where k."table" = ?1 collate nocase and m.name != ?1 collate nocase
"""


class _Connection(sqlite3.Connection):
    """A connection that also closes its cursors.

    A cursor that an error's traceback holds would otherwise keep the file locked.
    """

    @cached_property
    def _cursors(self) -> WeakSet[sqlite3.Cursor]:
        return WeakSet()

    def cursor(self) -> sqlite3.Cursor:  # type: ignore[override]
        self._cursors.add(cursor := super().cursor())
        return cursor

    def close(self) -> None:
        for cursor in self._cursors:
            cursor.close()
        self.rollback()
        super().close()


class Sqlite(Database):
    """A SQLite database file."""

    TYPES = sql_types.NEW_COLUMNS | {
        **dict.fromkeys(("int16", "int64"), "integer"),
        "float64": "real",
        "time": "time",
        "local": "timestamp",
        "instant": "timestamptz",
        "json": "json_text",
    }
    STAND_INS: ClassVar = dict.fromkeys(("date", "time", "local", "instant"), "ISO 8601 text") | {
        "bool": "0 or 1",
        "decimal": "a number, or text if it is too long for one",
        "json": "JSON text",
    }
    MOST_DIGITS = (76, 76)
    HAS_DDL_ROLLBACK = WRITERS_BLOCK_READERS = True
    MOMENT = "'{}'"
    # A table's own ON CONFLICT clause would drop rows without a word.
    COPY_ROWS = Database.COPY_ROWS.replace("insert", "insert or abort")

    path: Name
    """The database's file."""
    _is_paired: bool = False

    @property
    def address(self) -> str:
        return str(local_path(self.path).resolve())

    def connect(self, *, autocommit: bool) -> Connection:
        if isinstance(self, Destination):
            project.check_unprotected(self.address)
            Path(self.address).parent.mkdir(parents=True, exist_ok=True)
        elif not Path(self.address).exists():
            raise MissingError("There is no such file.")
        path, wait = self.address, self.jdbcoptions.querytimeout or LOCK_SECONDS
        return _Connection(path, timeout=wait, isolation_level=None, check_same_thread=False)

    def begin(self, connection: Connection) -> None:
        connection.execute("pragma legacy_alter_table = on")  # A rename leaves views alone.
        connection.execute("begin immediate")

    def run_script(self, connection: Connection, script: str) -> None:
        connection.executescript(script)

    def exists(self, connection: Connection, table: Table) -> bool:
        found = "select 1 from pragma_table_info(?, ?)"
        return any(self.scalars(connection, found, table.name, table.schema or "main"))

    def check_overwrite(self, connection: Connection, table: Table) -> None:
        """Rejects foreign keys to the table, and triggers that change other tables.

        It finds the triggers' targets through the authorizer, which SQLite calls while it plans a
        DELETE.
        """
        changed: set[str] = set()

        def note(action: int, target: str, _column: str, _schema: str, trigger: str) -> int:
            if trigger and action in (sqlite3.SQLITE_DELETE, sqlite3.SQLITE_UPDATE):
                changed.add(target.lower())
            return sqlite3.SQLITE_OK

        connection.set_authorizer(note)
        self.scalars(connection, f"explain delete from {self.sql_name(table)}")
        connection.set_authorizer(None)
        overwrite.refuse_any(
            (self.scalars(connection, _REFERRING, table.name), overwrite.FOREIGN_KEY),
            (changed - {table.name.lower()}, overwrite.TRIGGER),
        )

    def generated(self, connection: Connection, table: Table) -> list[str]:
        query = "select name from pragma_table_xinfo(?) where hidden > 1"
        return self.scalars(connection, query, table.name)

    def describe(self, connection: Connection, relation: str) -> list[Column]:
        connection.execute(f"create temp view graphferry as select * from {relation}")
        declared = connection.execute("select name, type from pragma_table_info('graphferry')")
        columns = [self._column(*row) for row in declared.fetchall()]
        connection.execute("drop view temp.graphferry")
        return columns

    def _column(self, name: str, declared: str) -> Column:
        base, sizes = sql_types.parse(declared)
        kind = _STORED.get(_affinity(declared), pa.null())
        if base == "decimal_blob" and sizes:
            kind = sql_types.exact_decimal(*sizes) or kind
        if self._is_paired:
            return Column(name, declared, kind, fallback=pa.null(), metadata={"sqlite": declared})
        if base in ("decimal", "numeric", "decimal_text") and sizes:
            kind = sql_types.exact_decimal(*sizes) or kind
        return Column(name, declared, _MEANT.get(base, kind), fallback=pa.null())

    def declare(self, connection: Connection, field: pa.Field) -> str:
        if self._is_paired and field.metadata:
            declared = field.metadata[b"sqlite"].decode()
            return declared if re.fullmatch(r"[\w ]*(\([\d, ]+\))?", declared) else ""
        declared = super().declare(connection, field)
        base, sizes = sql_types.parse(declared)
        # With `blob` in its type, a column leaves alone the text of a number that is too long.
        is_long = base == "decimal" and sizes[0] > _FLOAT_DIGITS
        return declared.replace("decimal", "decimal_blob") if is_long else declared

    def insertion(self, table: Table, columns: Columns) -> str:
        return super().insertion(table, columns).replace("insert", "insert or abort", 1)

    def send(self, connection: Connection, statement: str, rows: list[Any], before: int) -> None:
        left = iter(rows)
        with self.naming_rows(before, len(rows), lambda _: len(rows) - length_hint(left) - 1):
            connection.cursor().executemany(statement, left)

    def bind(self, column: Column, array: pa.Array) -> list[Any]:
        affinity, kind = _affinity(column.declared), sql_types.family(array.type)
        found: list[Any]
        if affinity == "blob" and pa.types.is_decimal(column.kind):
            exact = Column(column.name, column.declared, column.kind).fit(array)
            return list(map(_number_if_exact, exact.to_pylist()))
        if self._is_paired and kind in ("json", "decimal"):  # The source's values are mixed.
            found = values.python_leaf(array)
        elif kind == "bytes" or (kind in _WHOLE and affinity not in ("text", "real")):
            return list(array.to_pylist())
        elif kind in _WHOLE and affinity == "real":
            found = array.to_pylist()
        elif affinity != "text" and kind.startswith("float"):
            wide = values.as_text(array).cast(pa.float64()) if kind == "float32" else array
            if affinity != "blob" and checks.negative_zero(wide).true_count:
                raise column.refusal()  # SQLite would store 0.
            # SQLite would store NaN as null.
            return [v if v is None or not isnan(v) else "NaN" for v in wide.to_pylist()]
        elif affinity != "text" and kind in ("local", "instant"):
            # In the format of SQLite's own times, since it compares them as text.
            return list(pc.replace_substring(values.as_text(array), "T", " ").to_pylist())
        else:
            found = values.as_text(array).to_pylist()
        if affinity == "text":
            return [str(v) if type(v) in (float, Decimal) else v for v in found]
        return [_unchanged(value, affinity, column) for value in found]

    def is_retryable(self, error: Exception) -> bool:
        return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED"))

    def explain(self, error: Exception) -> str:
        return re.sub(r"(?s) with text '.*", "", super().explain(error))


def _affinity(declared: str) -> str:
    return next(name for sign, name in _AFFINITIES.items() if re.search(sign, declared.lower()))


def _number_if_exact(number: Decimal | None) -> int | float | str | None:
    if number is None:
        return None
    if number == int(number) and -(2**63) <= number < 2**63:
        return int(number)
    is_exact = Decimal(f"{float(number):.{_FLOAT_DIGITS}g}") == number
    return float(number) if is_exact else f"{number:f}"


def _unchanged(value: Any, affinity: str, column: Column) -> Any:
    """Converts what looks like a number as SQLite would, and raises if that changes it."""
    if type(value) is str:
        if affinity == "blob" or not _NUMBER.fullmatch(value):
            return value
        if not _PLAIN_NUMBER.fullmatch(value):
            raise column.refusal()
    elif type(value) not in (int, Decimal):
        return value
    number = Decimal(value)
    is_whole = number == number.to_integral_value() and -(2**63) <= number < 2**63
    stored = int(number) if is_whole and affinity != "real" else float(number)
    is_for_numbers = re.search("int|real|floa|doub|num|dec|bool", column.declared.lower())
    is_reformatted = type(value) is str and not is_for_numbers and str(stored) != value
    loses_sign = affinity == "real" and number.is_zero() and number.is_signed()
    if is_reformatted or loses_sign or Decimal(str(stored)) != number:
        raise column.refusal()
    return stored


class SqliteSource(SqlSource, Sqlite):
    """A table or a query in a SQLite file."""


class SqliteDestination(SqlDestination, Sqlite):
    """A table in a SQLite file."""

    def holdings(self) -> tuple[list[str], int]:
        return super().holdings() if Path(self.address).exists() else ([], 0)

    def read_back(self) -> Scan:
        if not Path(self.address).exists():
            raise MissingError("There is no such file.")
        return super().read_back()

    def paired(self, source: Source) -> tuple[Source, Destination]:
        """Between SQLite files, copies values as stored, so that dates keep their format."""
        if not isinstance(source, SqliteSource):
            return source, self
        reader, writer = source.model_copy(), self.model_copy()
        reader._is_paired = writer._is_paired = True
        return reader, writer


SOURCE, DESTINATION = SqliteSource, SqliteDestination
