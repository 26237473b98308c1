"""Connects to MySQL or MariaDB, inspects its tables, and reads and writes their rows."""

import re
import ssl
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, ClassVar, Self

import pyarrow as pa
import pymysql
from pydantic import SecretStr
from pymysql.constants import CLIENT

from graph_core.errors import GraphferryError
from graphferry.migrations.arrow import values
from graphferry.migrations.arrow.casting import InexactError
from graphferry.migrations.platform_api import Batches
from graphferry.migrations.platforms.mysql import option_file, types
from graphferry.migrations.platforms.mysql.transaction import MySqlTransaction
from graphferry.migrations.platforms.shared.sql import overwrite, sql_types
from graphferry.migrations.platforms.shared.sql.columns import Column, Columns
from graphferry.migrations.platforms.shared.sql.database import LOCK_SECONDS, Connection
from graphferry.migrations.platforms.shared.sql.destination import SqlDestination
from graphferry.migrations.platforms.shared.sql.names import Table, table_named
from graphferry.migrations.platforms.shared.sql.server import ADDRESS, CONNECT_SECONDS, Server
from graphferry.migrations.platforms.shared.sql.source import SqlSource

_OURS = "table_schema = coalesce(%s, database()) and table_name = %s"
_CASCADING = """
select 1 from information_schema.key_column_usage k
left join information_schema.referential_constraints r
  using (constraint_schema, constraint_name, table_name)
where k.referenced_table_schema = coalesce(%s, database()) and k.referenced_table_name = %s
  and (k.table_schema, k.table_name) != (k.referenced_table_schema, k.referenced_table_name)
  and coalesce(delete_rule, 'unseen') not in ('RESTRICT', 'NO ACTION')
"""
_INDEXES = f"select 1 from information_schema.statistics where {_OURS}"
_CHECKS = """
select check_clause from information_schema.check_constraints
where constraint_schema = coalesce(%s, database()) and table_name = %s
"""
_CHANGES = "show session status where variable_name in ('Handler_delete', 'Handler_update')"
_KEY_SETTINGS = """
show variables where value = 'ON' and variable_name in
  ('sql_require_primary_key', 'sql_generate_invisible_primary_key', 'innodb_force_primary_key')
"""
_KEY = "bigint unsigned not null auto_increment invisible primary key"
_DENIED, _NO_SUCH_DATABASE, _UNKNOWN_TABLE, _NO_SUCH_TABLE = 1142, 1049, 1051, 1146
_ENGINE = f"""
select engine from information_schema.tables join information_schema.engines using (engine)
where {_OURS} and transactions = 'NO'
"""
_GENERATED = f"""
select column_name from information_schema.columns where {_OURS} and generation_expression != ''
"""
_STRICT = "STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION"
_RETRYABLE = {1040, 1053, 1205, 1213, 2003} | {0, 1927, 2006, 2013, 2014, 2045, 2055, 4031}
"""Too many connections, a shutdown, a lock timeout, a deadlock, no connection; and a lost one."""
_DISCONNECTED = "(?i)already closed|connection was killed|packet sequence number wrong"


class _Stream(pymysql.cursors.SSCursor):  # type: ignore[misc]
    def __del__(self) -> None:
        """Keeps PyMySQL from reading the remaining rows from a closed connection."""
        if self._result:
            self._result.unbuffered_active = False


class _Connection(pymysql.Connection):  # type: ignore[misc]
    def _create_ssl_ctx(self, given: Any) -> Any:
        """Skips loading CA certificates when TLS is optional, since PyMySQL then checks none."""
        if given:
            return given
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context


class MySql(Server):
    """A MySQL or MariaDB database."""

    PORT = 3306
    URL = rf"jdbc:(?:mysql|mariadb)://{ADDRESS}(?:/(?P<database>[^?]*))?(?:\?(?P<properties>.*))?"
    TYPES = sql_types.NEW_COLUMNS | {
        "float32": "float",
        "text": "longtext character set utf8mb4",
        "bytes": "longblob",
        "local": "datetime(6)",
        "instant": "datetime(6)",  # In UTC. A TIMESTAMP reaches only from 1970 to 2038.
    }
    KEY_TYPES: ClassVar = {"text": "varchar({}) collate utf8mb4_bin", "bytes": "varbinary({})"}
    KEY_SIZE = 760
    STAND_INS: ClassVar = {"json": "JSON text", "instant": "datetime(6), in UTC"}
    MOST_DIGITS = (65, 30)
    TABLE_OPTIONS = "engine = InnoDB default character set utf8mb4"
    SESSION = (f"set lock_wait_timeout = {LOCK_SECONDS}, net_write_timeout = 3600",)

    optionfile: str = ""
    """A file such as ~/.my.cnf. Its [client] gives the password, if the job has none."""

    def with_secrets(self) -> Self:
        if self.optionfile and not self.password:
            server = self.server, self.port or self.PORT
            if found := option_file.login_for(self.optionfile, *server, self.login):
                return self.model_copy(update={"login": found[0], "password": SecretStr(found[1])})
        return super().with_secrets()

    def connect(self, *, autocommit: bool) -> Connection:
        return _Connection(
            host=self.server,
            port=self.port or self.PORT,
            database=self.database or None,
            user=self.login or None,
            password=(self.plain_password or "").encode(),
            ssl=self.tls() if self.is_encrypted else None,
            charset="utf8mb4",
            connect_timeout=CONNECT_SECONDS,
            read_timeout=self.timeout,
            write_timeout=self.timeout,
            autocommit=autocommit,
            client_flag=CLIENT.MULTI_STATEMENTS if autocommit else 0,
        )

    def quote(self, name: str) -> str:
        return "`{}`".format(name.replace("`", "``"))

    def escape(self, text: str) -> str:
        return super().escape(text).replace("\\", "\\\\")

    def check_overwrite(self, connection: Connection, table: Table) -> None:
        """Rejects cascading foreign keys, and an indexed table whose referrers may be hidden.

        Only a table with an index can be referred to.
        """
        is_indexed = self.scalars(connection, _INDEXES, table.schema, table.name)
        is_blind = is_indexed and not self._sees_all_tables(connection, table)
        grant = f"REFERENCES on {self.quote(table.schema or self.database)}.*"
        overwrite.refuse_any(
            (self.scalars(connection, _CASCADING, table.schema, table.name), overwrite.FOREIGN_KEY),
            (is_blind, overwrite.UNSEEN.format(grant)),
        )

    def _sees_all_tables(self, connection: Connection, table: Table) -> bool:
        """Whether the login has a privilege on the whole database.

        Only such a login is told that a table does not exist.
        """
        probe = f"show create table {self.sql_name(table._replace(name=' absent'))}"
        return self._error_code(connection, probe, _DENIED, _NO_SUCH_TABLE) != _DENIED

    def exists(self, connection: Connection, table: Table) -> bool:
        missing = _NO_SUCH_DATABASE, _UNKNOWN_TABLE, _NO_SUCH_TABLE
        return not self._error_code(connection, f"describe {self.sql_name(table)}", *missing)

    def _error_code(self, connection: Connection, statement: str, *expected: int) -> int | None:
        """Runs the statement, and returns its error's code if that is an expected one."""
        try:
            self.run(connection, statement)
        except pymysql.Error as error:
            if error.args[0] not in expected:
                raise
            return int(error.args[0])
        return None

    def delete_rows(self, connection: Connection, table: Table) -> None:
        """Deletes all rows, and fails if a foreign key or a trigger involves another table.

        A login may not see triggers, or foreign keys in other databases, so a trial DELETE runs
        first. A plain foreign key makes it fail. A cascade would go unnoticed, so the real DELETE
        runs with foreign keys off.
        """
        delete = f"delete from {self.sql_name(table)}"
        if self.scalars(connection, _INDEXES, table.schema, table.name):
            for statement in ("savepoint trial", delete, "rollback to savepoint trial"):
                self.run(connection, statement)
        self.run(connection, "set @checks = @@foreign_key_checks, foreign_key_checks = 0")
        before = self._changes(connection)
        deleted = self.run(connection, delete).rowcount
        if self._changes(connection) > before + deleted:
            raise overwrite.OverwriteError(overwrite.TRIGGER)
        self.run(connection, "set foreign_key_checks = @checks")

    def _changes(self, connection: Connection) -> int:
        """How many rows this session has deleted or updated, in any table."""
        return sum(int(count) for _, count in self.run(connection, _CHANGES).fetchall())

    def declare_key(self, connection: Connection, field: pa.Field) -> str:
        """Gives text a collation that tells all keys apart, even by a space at the end."""
        exact = "nopad_bin" if "MariaDB" in connection.server_version else "0900_bin"
        return super().declare_key(connection, field).replace("utf8mb4_bin", f"utf8mb4_{exact}")

    def definition(
        self, connection: Connection, types: dict[str, str], key: Sequence[str], spare: str
    ) -> str:
        """Adds the invisible primary key that MySQL would generate, if the server demands one.

        Rows that already have that column keep its values.
        """
        has_key = key or any("primary key" in kind.lower() for kind in types.values())
        if not has_key and self.scalars(connection, _KEY_SETTINGS):
            types = {spare: _KEY} | types | {spare: _KEY}
        return super().definition(connection, types, key, spare)

    def columns(self, connection: Connection, table: Table) -> list[Column]:
        if engine := self.scalars(connection, _ENGINE, table.schema, table.name):
            raise GraphferryError(
                f"The table's engine, {engine[0]}, cannot undo a load that fails. Change it, with "
                "ALTER TABLE … ENGINE = InnoDB."
            )
        found = self.run(connection, f"show columns from {self.sql_name(table)}").fetchall()
        declared = {name: kind if type(kind) is str else kind.decode() for name, kind, *_ in found}
        return self._for_mariadb(connection, table, [types.column(*d) for d in declared.items()])

    def _for_mariadb(self, connection: Connection, table: Table, columns: Columns) -> list[Column]:
        if "MariaDB" not in connection.server_version:
            return list(columns)
        clauses = self.scalars(connection, _CHECKS, table.schema, table.name)
        return [types.on_mariadb(one, clauses) for one in columns]

    def generated(self, connection: Connection, table: Table) -> list[str]:
        return self.scalars(connection, _GENERATED, table.schema, table.name)

    def describe(self, connection: Connection, relation: str) -> list[Column]:
        names = "*"
        if not relation.startswith("("):  # A star would leave out a table's invisible columns.
            shown = self.scalars(connection, f"show columns from {relation}")
            names = ", ".join(map(self.quote, shown))
        # The public description does not say which columns are binary or unsigned.
        fields = self.run(connection, f"select {names} from {relation} limit 0")._result.fields
        return [types.column(field.name, types.declaration(field)) for field in fields]

    def read(self, select: str, columns: Columns) -> Batches:
        try:
            yield from super().read(select, columns)
        except GraphferryError as error:
            if not isinstance(error.__cause__, InexactError):
                raise
            raise GraphferryError(
                f"{error} If it is a zero date, read it as null or as text, with a table like "
                "(select …, nullif(day, 0) as day from …) x."
            ) from None

    def stream(self, connection: Connection, select: str) -> Any:
        cursor = connection.cursor(_Stream)
        cursor.execute(select)
        return cursor

    def insert(self, connection: Connection, table: Table, columns: Columns, data: Batches) -> None:
        render = partial(connection.cursor().mogrify, ", ".join(["%s"] * len(columns)))
        start = self.insert_into(table, columns)
        for before, rows in self.literal_rows(columns, data, render):
            find = partial(self._refused_row, connection, start, rows)
            with self.naming_rows(before, len(rows), find):
                self.run(connection, start + ", ".join(rows))

    def _refused_row(
        self, connection: Connection, start: str, rows: list[str], error: Exception
    ) -> int | None:
        """Finds the rejected row by sending the rows again one by one, since most errors name none.

        The load is rolled back afterwards.
        """
        for place, row in enumerate(rows):
            try:
                self.run(connection, start + row)
            except pymysql.Error as again:
                return place if again.args[0] == error.args[0] else None
        return None

    def bind(self, column: Column, array: pa.Array) -> list[Any]:
        if column.kind != types.VECTOR:
            return super().bind(column, array)
        if values.is_bytes(array.type):
            return list(array.to_pylist())
        if (vectors := column.fit(array)).flatten().null_count:
            raise column.refusal()
        return [None if v is None else types.as_vector(v) for v in vectors.to_pylist()]

    def begin(self, connection: Connection) -> None:
        """Turns strict mode on. Without it, MySQL truncates or zeroes what does not fit."""
        self.run(connection, f"set sql_mode = '{_STRICT}'")

    def before_insert(self, connection: Connection, table: Table, columns: Columns) -> None:
        """Sets the session to UTC if a TIMESTAMP is written.

        Otherwise the server's zone stays, since defaults and triggers may rely on it.
        """
        if any(column.kind == sql_types.INSTANT for column in columns):
            self.run(connection, "set time_zone = '+00:00'")

    def rename(self, connection: Connection, table: Table, to: Table) -> None:
        self.run(connection, f"rename table {self.sql_name(table)} to {self.sql_name(to)}")

    def is_retryable(self, error: Exception) -> bool:
        if not isinstance(error, pymysql.Error) or "CERTIFICATE" in str(error):
            return False
        is_lost = re.search(_DISCONNECTED, str(error))
        return bool(is_lost or (error.args and error.args[0] in _RETRYABLE))

    def explain(self, error: Exception) -> str:
        if not isinstance(error, pymysql.Error) or len(error.args) != 2:
            return super().explain(error)
        quoted = r"(?s)\b(entry|value:?|near) '.*?('(?= for (key|column) [^']*('[^']*')?[^']*$)|$)"
        message = re.sub(r" at row \d+$", "", str(error.args[1]))  # It counts in one statement.
        return re.sub(quoted, r"\1 …", message) or "The connection is closed"


class MySqlSource(SqlSource, MySql):
    """A table or a query in MySQL or MariaDB."""

    def describe(self, connection: Connection, relation: str) -> list[Column]:
        columns = super().describe(connection, relation)
        if relation.startswith("(") or not self._parses_json:
            return columns
        return self._for_mariadb(connection, table_named(relation, str), columns)


class MySqlDestination(SqlDestination, MySql):
    """A table in MySQL or MariaDB."""

    def transaction(self, stack: ExitStack) -> MySqlTransaction:
        return MySqlTransaction(self, stack)
