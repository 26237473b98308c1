"""Connects to SQL Server, inspects its tables, and reads and writes their rows."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from tempfile import NamedTemporaryFile
from threading import Lock
from typing import Any, ClassVar

import pymssql

from graph_core.errors import GraphferryError
from graphferry.migrations.platform_api import Batches
from graphferry.migrations.platforms.mssql.types import column, literal
from graphferry.migrations.platforms.shared.sql import overwrite, sql_types
from graphferry.migrations.platforms.shared.sql.columns import Column, Columns
from graphferry.migrations.platforms.shared.sql.database import LOCK_SECONDS, Connection
from graphferry.migrations.platforms.shared.sql.destination import SqlDestination
from graphferry.migrations.platforms.shared.sql.names import Table, table_named
from graphferry.migrations.platforms.shared.sql.server import CONNECT_SECONDS, Server
from graphferry.migrations.platforms.shared.sql.source import SqlSource

_DESCRIBE = """
select name, coalesce(system_type_name, 'varbinary(max)'), collation_name,
  cast(collationproperty(collation_name, 'CodePage') as int), is_identity_column, error_message
from sys.dm_exec_describe_first_result_set(%s, null, 0) order by column_ordinal
"""
_OBSTACLES = """
select (select count(*) from {0}sys.tables where object_id = o),
       (select count(*) from {0}sys.foreign_keys where referenced_object_id = o
          and parent_object_id != o and delete_referential_action > 0),
       (select count(*) from {0}sys.triggers t join {0}sys.trigger_events e
          on e.object_id = t.object_id
        where parent_id = o and is_disabled = 0 and e.type_desc = 'DELETE'),
       (select count(*) from {0}sys.indexes where object_id = o and is_unique = 1),
       has_perms_by_name(quotename(coalesce(%s, db_name())), 'DATABASE', 'VIEW DEFINITION')
from (select object_id(%s) as o) t
"""
_FILTERS = """
if object_id('sys.security_predicates') is null select 0 else
select count(*) from {0}sys.security_predicates p join {0}sys.security_policies s
  on s.object_id = p.object_id
where target_object_id = object_id(%s) and predicate_type = 0 and is_enabled = 1
"""
"""Counts row-level security filters. Versions before 2016 lack these views."""
_HIDDEN = """
if object_id('sys.periods') is null select null else
exec {}sys.sp_executesql N'select name from sys.columns where object_id = object_id(@table)
  and is_hidden = 1 and generated_always_type > 0 order by column_id', N'@table nvarchar(max)', %s
"""
"""Lists the hidden period and ledger columns, which `select *` leaves out. They came with 2016."""
_MASKED = """
if object_id('sys.masked_columns') is null select null else
select name from {}sys.masked_columns where object_id = object_id(%s) and is_masked = 1
  and isnull(has_perms_by_name(%s, 'OBJECT', 'UNMASK', name, 'COLUMN'), 0) = 0
  and isnull(has_perms_by_name(quotename(coalesce(%s, db_name())), 'DATABASE', 'UNMASK'), 0) = 0
"""
"""Lists the columns masked for this login. Before 2022, UNMASK covers a whole database."""
_IGNORING = "select name from {}sys.indexes where object_id = object_id(%s) and ignore_dup_key = 1"
_RETRYABLE = (1205, 1222, 40197, 40501, 40613)
"""A deadlock, a lock timeout, and Azure being busy."""
_DISCONNECTED = re.compile(
    "Unable to connect|Adaptive Server connection timed out|Net-Lib error during Connection reset"
    "|Error 10054|Not connected to any MS SQL|Connection is closed|message 200(03|06|17|47)"
    "|The server failed to resume the transaction"
)
"""FreeTDS's numbers are a timeout, a failed write, an unexpected EOF and a dead connection.

The phrases are long, since an error may also quote a row that speaks of connections.
"""
_TAIL = "DB-Lib error message 20018|The duplicate key value|Truncated value"
_QUOTED = r"(?s)\b(value|near) (?:'|= ).*?( to data type \w+\.$| overflowed an? \w+ column|$)"
_NAME_LENGTH = 128
_IDENTITY = {"mssql": "identity"}
_CONFIGURING = Lock()


class SqlServer(Server):
    """A SQL Server database."""

    PORT = 1433
    URL = (
        r"jdbc:(?:jtds:)?sqlserver://(?P<server>[\w.\\-]+)(?::(?P<port>\d+))?"
        r"(?:/(?P<database>[^;]*))?(?:;(?P<properties>.*))?"
    )
    PROPERTIES: ClassVar = {"domain": "domain", "integratedsecurity": "iswindowsauthenticated"}
    TYPES = sql_types.NEW_COLUMNS | {
        "bool": "bit",
        "int32": "int",
        "float64": "float",
        "text": "nvarchar(max)",
        "bytes": "varbinary(max)",
        "local": "datetime2(6)",
        "instant": "datetimeoffset(6)",
    }
    KEY_TYPES: ClassVar = {
        "text": "nvarchar({}) collate Latin1_General_100_BIN2",
        "bytes": "varbinary({})",
    }
    KEY_SIZE = 450
    HAS_DDL_ROLLBACK = WRITERS_BLOCK_READERS = HAS_WINDOWS_LOGIN = True
    SESSION = (f"set xact_abort on; set lock_timeout {LOCK_SECONDS * 1000}",)
    TO_UTC = "switchoffset({}, 0)"
    MOMENT = "cast('{}' as datetime2)"

    domain: str = ""
    """The domain of a Windows login."""

    @classmethod
    def properties(cls, text: str) -> list[tuple[str, str]]:
        pairs = re.findall(r"\s*([^;=]+)=(?:\{((?:[^}]|\}\})*)\}|([^;]*))", text)
        found = [(name, braced.replace("}}", "}") or plain) for name, braced, plain in pairs]
        has_domain = any(name.lower() == "domain" for name, _ in found)
        return found + [("integratedsecurity", "true")] * has_domain

    def connect(self, *, autocommit: bool) -> Connection:
        domain = f"{self.domain}\\" if self.iswindowsauthenticated and self.domain else ""
        if self.iswindowsauthenticated and "\\" not in domain + self.login:
            raise GraphferryError(
                "iswindowsauthenticated needs domain, or a login like DOMAIN\\name."
            )
        with _CONFIGURING, self._checking_certificate() if self.is_encrypted else nullcontext():
            return pymssql.connect(
                # As in JDBC, a port wins over an instance. pymssql would ignore the port.
                server=self.server.partition("\\")[0] if self.port else self.server,
                port=str(self.port or self.PORT),
                database=self.database,
                user=domain + self.login,  # With a domain, FreeTDS logs in by NTLM.
                password=self.plain_password or "",
                encryption="require" if self.is_encrypted else None,
                appname="graphferry",
                tds_version="7.4",
                login_timeout=CONNECT_SECONDS,
                timeout=self.timeout,
                autocommit=autocommit,
            )

    @contextmanager
    def _checking_certificate(self) -> Iterator[None]:
        """Points FREETDSCONF at a file that turns certificate checks on, and then restores it.

        FreeTDS has no other way to be told. Every connection is opened under one lock, so that none
        reads another's file.
        """
        with NamedTemporaryFile("w") as file:
            trusted = f"ca file = {self.ca_file()}\ncheck certificate hostname = yes"
            print("[global]", trusted, sep="\n", file=file, flush=True)
            before, os.environ["FREETDSCONF"] = os.environ.get("FREETDSCONF"), file.name
            try:
                yield
            finally:
                if before is None:
                    del os.environ["FREETDSCONF"]
                else:
                    os.environ["FREETDSCONF"] = before

    def quote(self, name: str) -> str:
        if len(name) > _NAME_LENGTH:  # sp_rename would cut it.
            raise GraphferryError(f"The name {name} is over {_NAME_LENGTH} characters long.")
        return f"[{name.replace(']', ']]')}]"

    def _catalog(self, table: Table) -> str:
        return "".join(f"{self.quote(name)}." for name in table.within[:-1])

    def exists(self, connection: Connection, table: Table) -> bool:
        return any(self.scalars(connection, "select object_id(%s)", self.sql_name(table)))

    def check_overwrite(self, connection: Connection, table: Table) -> None:
        """Rejects views, cascading foreign keys, delete triggers, and keys with unseen referrers.

        A login sees a foreign key only if it sees that key's table. Only a unique index can be
        referred to.
        """
        query = _OBSTACLES.format(self._catalog(table))
        found = self.run(connection, query, _database(table), self.sql_name(table)).fetchall()
        ((is_table, cascades, triggers, keys, sees_all),) = found
        overwrite.refuse_any(
            (not is_table, overwrite.NO_TABLE),
            (cascades, overwrite.FOREIGN_KEY),
            (triggers, overwrite.TRIGGER),
            (keys and not sees_all, overwrite.UNSEEN.format("VIEW DEFINITION on the database")),
        )

    def hides_rows(self, connection: Connection, table: Table) -> bool:
        query = _FILTERS.format(self._catalog(table))
        return any(self.scalars(connection, query, self.sql_name(table)))

    def describe(self, connection: Connection, relation: str) -> list[Column]:
        columns = []
        names = ", ".join(["*", *map(self.quote, self._hidden(connection, relation))])
        found = self.run(connection, _DESCRIBE, f"select {names} from {relation}").fetchall()
        for name, declared, collation, code_page, is_identity, error in found:
            if error:
                raise GraphferryError(error)
            one = column(name, declared + f" collate {collation}" * bool(collation), code_page)
            columns.append(replace(one, metadata=_IDENTITY) if is_identity else one)
        return columns

    def _hidden(self, connection: Connection, relation: str) -> list[str]:
        if relation.startswith("("):
            return []
        query = _HIDDEN.format(self._catalog(table_named(relation, str)))
        return list(filter(None, self.scalars(connection, query, relation)))

    def columns(self, connection: Connection, table: Table) -> list[Column]:
        query = _IGNORING.format(self._catalog(table))
        if found := self.scalars(connection, query, self.sql_name(table)):
            raise GraphferryError(
                f"The index {found[0]} has IGNORE_DUP_KEY, so rows could be dropped unnoticed. "
                "Write to another table, and merge from it in a post_migrate_command."
            )
        return super().columns(connection, table)

    def before_insert(self, connection: Connection, table: Table, columns: Columns) -> None:
        if table == self.table_name and any(column.metadata == _IDENTITY for column in columns):
            self.run(connection, f"set identity_insert {self.sql_name(table)} on")

    def advance_sequences(self, connection: Connection, table: Table, columns: Columns) -> None:
        """Turns IDENTITY_INSERT off, since a session may have it on for only one table."""
        if self.is_shared and any(column.metadata == _IDENTITY for column in columns):
            self.run(connection, f"set identity_insert {self.sql_name(table)} off")

    def insert(self, connection: Connection, table: Table, columns: Columns, data: Batches) -> None:
        for before, rows in self.literal_rows(columns, data, lambda r: ", ".join(map(literal, r))):
            with self.naming_rows(before, len(rows)):
                self.run(connection, self.insert_into(table, columns) + ", ".join(rows))

    def rename(self, connection: Connection, table: Table, to: Table) -> None:
        statement = f"exec {self._catalog(table)}sys.sp_rename %s, %s"
        self.run(connection, statement, self.sql_name(table), to.name)

    def is_retryable(self, error: Exception) -> bool:
        code, message = _details(error)
        if code == 18456 or "Login failed" in message:
            return False
        is_lost = bool(_DISCONNECTED.search(message))
        return is_lost or code in _RETRYABLE or super().is_retryable(error)

    def explain(self, error: Exception) -> str:
        message = re.sub(_QUOTED, r"\1 …\2", re.split(_TAIL, _details(error)[1])[0])
        return " ".join(re.sub(r"DB-Lib error message \d+, severity \d+:", "", message).split())


def _database(table: Table) -> str | None:
    return table.within[0] if table.within[1:] else None


def _details(error: Exception) -> tuple[Any, str]:
    """The error's number and text, which pymssql gives as two arguments or as one pair."""
    given = error.args[0] if error.args and type(error.args[0]) is tuple else error.args
    if len(given) == 2 and type(given[1]) is bytes:
        return given[0], given[1].decode(errors="replace")
    return None, str(error)


class SqlServerSource(SqlSource, SqlServer):
    """A table or a query in SQL Server."""

    def own_rows(self, connection: Connection, table: Table) -> str:
        query, name = _MASKED.format(self._catalog(table)), self.sql_name(table)
        if any(masked := self.scalars(connection, query, name, name, _database(table))):
            raise GraphferryError(
                f"The column {masked[0]} is masked for this login. Grant it UNMASK. To copy the "
                f"values as it sees them, give table as (select * from {name}) x."
            )
        return name


class SqlServerDestination(SqlDestination, SqlServer):
    """A table in SQL Server."""
