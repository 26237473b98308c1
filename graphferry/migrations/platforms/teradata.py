"""Reads and writes tables in Teradata."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from typing import Any, ClassVar

import pyarrow as pa
import teradatasql
import teradatasqlalchemy  # type: ignore[import-untyped]  # noqa: F401
from sqlalchemy import NullPool, create_engine, inspect
from sqlalchemy.exc import DBAPIError

from graph_core.errors import GraphferryError
from graphferry.migrations.platform_api import Destination
from graphferry.migrations.platforms.shared.sql import checks, overwrite, sql_types
from graphferry.migrations.platforms.shared.sql.columns import Column, Columns, any_number
from graphferry.migrations.platforms.shared.sql.database import Connection
from graphferry.migrations.platforms.shared.sql.destination import SqlDestination
from graphferry.migrations.platforms.shared.sql.names import Table
from graphferry.migrations.platforms.shared.sql.server import CONNECT_SECONDS, Server
from graphferry.migrations.platforms.shared.sql.source import SqlSource
from graphferry.migrations.platforms.shared.sql.times import ExactTime

_KINDS = sql_types.ARROW_TYPES | {
    "byteint": pa.int8(),
    "float": pa.float64(),
    **dict.fromkeys(("byte", "varbyte", "blob"), pa.binary()),
}
_TRIGGERS = """
select 1 from DBC.TriggersV
where SubjectTableDataBaseName = coalesce(?, database) (not casespecific)
  and TableName = ? (not casespecific) and Event = 'D' and EnabledFlag = 'Y'
"""
_ALWAYS_GENERATED = """
select ColumnName from DBC.ColumnsV where DatabaseName = coalesce(?, database) (not casespecific)
  and TableName = ? (not casespecific) and IdColType = 'GA'
"""
_RETRYABLE = r"\[Error (2631|2825|2828|3120|3598)\]"
"""A deadlock, a restart, and a concurrent change."""
_DISCONNECTED = r"Failed to connect|broken pipe|reset by peer|\bEOF"


def column(name: str, declared: str) -> Column:
    base, sizes = sql_types.parse(declared)
    base = base.partition(" char set")[0]
    plain = Column(name, declared, _KINDS.get(base, pa.string()))
    if base == "number":
        return any_number(name, declared, 38, sizes[1] if sizes[1:] else None)
    if base == "decimal":
        return replace(plain, kind=sql_types.exact_decimal(*sizes))
    if base.startswith("time"):
        timed = replace(plain, checks=tuple(map(checks.finer_than, sizes)))
        return ExactTime.of(timed, "teradata", "{}") if plain.kind == sql_types.INSTANT else timed
    if base == "char":  # It comes padded to its greatest size in bytes.
        return replace(plain, select="trim(trailing from {})", checks=(checks.containing(" $"),))
    if base in ("varchar", "varbyte", "byte"):
        limit = checks.padded_to if base == "byte" else checks.longer_than
        return replace(plain, checks=tuple(map(limit, sizes)))
    return replace(plain, checks=(checks.not_finite, checks.negative_zero) * (base == "float"))


class Teradata(Server):
    """A Teradata database."""

    PORT = 1025
    URL = r"jdbc:teradata://(?P<server>[\w.-]+)(?:/(?P<properties>.*))?"
    PROPERTIES: ClassVar = {"logmech": "logmech", "sslca": "sslcafile", "tmode": "tmode"}
    TYPES = sql_types.NEW_COLUMNS | {
        "bool": "byteint",
        "float32": "float",
        "float64": "float",
        "text": "varchar(4000) character set unicode",
        "json": "clob character set unicode",
    }
    WRITERS_BLOCK_READERS = HAS_WINDOWS_LOGIN = True
    TO_UTC = "{} at time zone 0"
    TABLE_OPTIONS = "no primary index"
    SESSION = ("set session character set unicode pass through on",)

    logmech: str = ""
    """The logon mechanism, such as TD2 or LDAP."""
    tmode: str = "TERA"
    """The transaction mode of queries and commands.

    Rows are always written in ANSI mode, which never truncates text.
    """

    @classmethod
    def properties(cls, text: str) -> list[tuple[str, str]]:
        pairs = re.findall(r"\s*([^,=]+)=(?:'((?:[^']|'')*)'|([^,]*))", text)
        return [(name, quoted.replace("''", "'") or plain) for name, quoted, plain in pairs]

    def connect(self, *, autocommit: bool) -> Connection:
        settings = {
            "host": self.server,
            "dbs_port": str(self.port or self.PORT),
            "database": self.database,
            "user": self.login,
            "password": self.plain_password,
            "logmech": self.logmech or ("LDAP" if self.iswindowsauthenticated else "TD2"),
            "tmode": "ANSI" if isinstance(self, Destination) and not autocommit else self.tmode,
            "connect_timeout": str(CONNECT_SECONDS * 1000),
            "logon_timeout": str(CONNECT_SECONDS),
            "request_timeout": str(self.timeout),
        }
        if self.is_encrypted:
            settings |= {"sslmode": "VERIFY-FULL", "sslca": self.ca_file()}
            if self.port not in (None, self.PORT):  # TLS has a port of its own, by default 443.
                settings["https_port"] = settings.pop("dbs_port")
        given = {key: value for key, value in settings.items() if value}
        connection = teradatasql.connect(**given)  # type: ignore[no-untyped-call]
        connection.autocommit = autocommit
        return connection

    def execute(self, command: str) -> None:
        """Runs a command. The driver commits it, and forbids a second commit."""
        with self.connected(autocommit=True) as connection:
            self.run_script(connection, command)

    @contextmanager
    def inspector(self) -> Iterator[Any]:
        """Opens SQLAlchemy's inspector, on a connection of its own since SQLAlchemy changes it."""

        def connect() -> Connection:
            return self.set_up(self.connect(autocommit=False))

        engine = create_engine("teradatasql://", creator=connect, poolclass=NullPool)
        try:
            with engine.connect() as connection:
                yield inspect(connection)
        except DBAPIError as error:  # The driver's own error says whether to try again.
            raise error.orig or error from None

    def exists(self, connection: Connection, table: Table) -> bool:
        with self.inspector() as inspector:
            return bool(inspector.has_table(table.name, table.schema))

    def check_overwrite(self, connection: Connection, table: Table) -> None:
        """Rejects delete triggers. Teradata's foreign keys never cascade."""
        if self.scalars(connection, _TRIGGERS, table.schema, table.name):
            raise overwrite.OverwriteError(overwrite.TRIGGER)

    def describe(self, connection: Connection, relation: str) -> list[Column]:
        cursor = self.run(connection, f"select * from {relation} where 1 = 0")
        found = zip(cursor.description, cursor.columntypename, strict=True)
        return [
            column(name, f"{kind}({precision}, {scale})" if kind == "DECIMAL" else kind)
            for (name, *_, precision, scale, _), kind in found
        ]

    def columns(self, connection: Connection, table: Table) -> list[Column]:
        """Lists the columns from the catalog, since a result's description lacks text sizes."""
        columns = []
        with self.inspector() as inspector:
            for found in inspector.get_columns(table.name, table.schema):
                declared = found["type"].compile(inspector.dialect).strip()
                if declared == "NUMBER" and found["type"].scale >= 0:  # It is NUMBER(*, scale).
                    declared = f"NUMBER(38, {found['type'].scale})"
                columns.append(column(found["name"], declared))
        return columns

    def before_insert(self, connection: Connection, table: Table, columns: Columns) -> None:
        """Rejects GENERATED ALWAYS columns, whose values Teradata would silently replace."""
        found = self.scalars(connection, _ALWAYS_GENERATED, table.schema, table.name)
        generated = {name.rstrip().lower() for name in found}
        if names := [column.name for column in columns if column.name.lower() in generated]:
            raise GraphferryError(
                f"The column {names[0]} is GENERATED ALWAYS AS IDENTITY, so its values would be "
                "replaced. Leave it out with mappings, or drop its IDENTITY."
            )

    def insertion(self, table: Table, columns: Columns) -> str:
        """Adds type hints for binary columns, which reject the text nulls that the driver sends."""
        hints = (
            f"{{fn teradata_parameter({place}, {column.declared})}}"
            for place, column in enumerate(columns, 1)
            if column.kind == pa.binary()
        )
        return "".join(hints) + super().insertion(table, columns)

    def bind(self, column: Column, array: pa.Array) -> list[Any]:
        found = super().bind(column, array)
        if isinstance(column, ExactTime):
            return [text and datetime.fromisoformat(text) for text in found]
        return found

    def rename(self, connection: Connection, table: Table, to: Table) -> None:
        self.run_ddl(connection, f"rename table {self.sql_name(table)} to {self.sql_name(to)}")

    def is_retryable(self, error: Exception) -> bool:
        is_known = re.search(f"{_RETRYABLE}|{_DISCONNECTED}", str(error))
        return bool(is_known and "certificate" not in str(error)) or super().is_retryable(error)

    def explain(self, error: Exception) -> str:
        """Describes an error without the driver's version, session number and stack trace."""
        lines = super().explain(error).splitlines()
        message = " ".join(line for line in lines if not line.startswith(" at "))
        return re.sub(r"\[(Version|Session) [^]]*\] ", "", message)


class TeradataSource(SqlSource, Teradata):
    """A table or a query in Teradata."""


class TeradataDestination(SqlDestination, Teradata):
    """A table in Teradata."""


SOURCE, DESTINATION = TeradataSource, TeradataDestination
