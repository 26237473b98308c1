"""Connects to Oracle, inspects its tables, and reads and writes their rows."""

import re
from functools import partial
from typing import Any, ClassVar

import oracledb

from graph_core.errors import GraphferryError
from graphferry.migrations.platform_api import Batches
from graphferry.migrations.platforms.oracle.types import as_stored, bind_type, column, placeholder
from graphferry.migrations.platforms.shared.sql import overwrite, sql_types
from graphferry.migrations.platforms.shared.sql.columns import Column, Columns
from graphferry.migrations.platforms.shared.sql.database import Connection
from graphferry.migrations.platforms.shared.sql.destination import SqlDestination
from graphferry.migrations.platforms.shared.sql.names import Table, table_named
from graphferry.migrations.platforms.shared.sql.server import ADDRESS, CONNECT_SECONDS, Server
from graphferry.migrations.platforms.shared.sql.source import SqlSource

_ENCODINGS = {"AL32UTF8": "utf-8", "UTF8": "utf-8", "WE8ISO8859P1": "latin-1"}
_ENCODINGS |= {"WE8ISO8859P15": "iso8859-15", "WE8MSWIN1252": "cp1252", "EE8MSWIN1250": "cp1250"}
_CHARACTER_SET = "select value from nls_database_parameters where parameter = 'NLS_CHARACTERSET'"
_NAMED = "(select coalesce(:1, sys_context('userenv', 'current_schema')) as o, :2 as t from dual)"
_OBSTACLES = f"""
select (select count(*) from all_tables where owner = o and table_name = t),
       (select count(*) from all_triggers where table_owner = o and table_name = t
          and status = 'ENABLED' and triggering_event like '%DELETE%'),
       (select count(*) from all_constraints where owner = o and table_name = t
          and constraint_type in ('P', 'U')),
       (select count(*) from all_tab_privs where table_schema = o and table_name = t
          and privilege = 'REFERENCES')
     + (select count(*) from all_col_privs where table_schema = o and table_name = t
          and privilege = 'REFERENCES') + decode(o, user, 0, 1)
from {_NAMED}
"""
"""Counts the table, its delete triggers, its keys, and other users who can refer to those."""
_CASCADING = f"""
select 1 from {{0}}_constraints child, {{0}}_constraints parent, {_NAMED}
where parent.owner = o and parent.table_name = t and child.r_owner = o
  and child.r_constraint_name = parent.constraint_name and child.delete_rule != 'NO ACTION'
  and (child.owner != o or child.table_name != t)
"""
_POLICIES = f"""
select 1 from all_policies, {_NAMED}
where object_owner = o and object_name = t and enable = 'YES' and 'YES' in (sel, del)
  and not exists (select 1 from session_privs where privilege = 'EXEMPT ACCESS POLICY')
"""
_INVISIBLE = f"""
select column_name from all_tab_cols c, {_NAMED}
where hidden_column = 'YES' and user_generated = 'YES' and (c.owner, c.table_name) in (
  select o, t from dual union all
  select table_owner, table_name from all_synonyms where owner = o and synonym_name = t)
order by internal_column_id
"""
_IDENTITY = f"""
select i.column_name, c.default_on_null from all_tab_identity_cols i, all_tab_cols c, {_NAMED}
where i.owner = o and i.table_name = t and i.generation_type != 'ALWAYS'
  and c.owner = o and c.table_name = t and c.column_name = i.column_name
"""
"""Lists the identity columns that accept values. Oracle itself rejects values for the others."""
_NO_SUCH_TABLE = "ORA-00942"
_RETRYABLE = re.compile(
    "^(ORA-(00054|00060|08177|12516|12520)|DPY-(4024|6005)"
    "|ORA-(00028|01033|02396|03113|03114|03135)|DPI-(1010|1080)|DPY-(1001|4011))|not connected"
)
"""The first line is locks, a full listener and no answer. The second is a lost connection."""


def _refused_row(cursor: Any, error: Exception) -> int | None:
    """Finds the rejected row: after an error, the cursor counts the rows inserted before it."""
    return cursor.rowcount if str(error).startswith("ORA-") else None


class Oracle(Server):
    """An Oracle database."""

    PORT = 1521
    URL = (
        rf"jdbc:oracle:thin:(?:(?P<login>[^/@]+)/\"?(?P<password>.*?)\"?)?@"
        rf"(?:tcp(?P<sslenabled>s)?:)?(?://)?{ADDRESS}(?:/(?P<database>[\w.$#-]+)|:(?P<sid>\w+))"
    )
    KEY_TYPES: ClassVar = {"text": "varchar2({})", "bytes": "raw({})"}
    KEY_SIZE = 2000
    TYPES: ClassVar = {
        "bool": "number(1)",
        "int16": "number(5)",
        "int32": "number(10)",
        "int64": "number(19)",
        "float32": "binary_float",
        "float64": "binary_double",
        "decimal": "number({}, {})",
        "text": "varchar2(4000)",
        "json": "clob",
        "bytes": "blob",
        "date": "date",
        "local": "timestamp(6)",
        "instant": "timestamp(6) with time zone",
    }

    sid: str = ""
    """The instance's SID, in place of `database`, which is a service name."""

    def connect(self, *, autocommit: bool) -> Connection:
        connection = oracledb.connect(
            host=self.server,
            port=self.port or self.PORT,
            service_name=None if self.sid else self.database,
            sid=self.sid or None,
            user=self.login,
            password=self.plain_password,
            protocol="tcps" if self.is_encrypted else "tcp",
            ssl_context=self.tls() if self.is_encrypted else None,
            ssl_server_dn_match=True,
            tcp_connect_timeout=CONNECT_SECONDS,
            expire_time=1,
        )
        connection.call_timeout, connection.autocommit = self.timeout * 1000, autocommit
        return connection

    @property
    def address(self) -> str:
        return super().address + self.sid

    def fold(self, name: str) -> str:
        return name.upper()

    def run(self, connection: Connection, statement: str, *parameters: Any) -> Any:
        cursor = connection.cursor()
        cursor.arraysize = min(self.jdbcoptions.fetchsize or 1000, 1000)
        cursor.outputtypehandler = as_stored
        cursor.execute(statement, parameters or None, fetch_lobs=False, fetch_decimals=True)
        return cursor

    def exists(self, connection: Connection, table: Table) -> bool:
        """Whether the table exists. It parses a query, so that a synonym counts too."""
        try:
            connection.cursor().parse(f"select * from {self.sql_name(table)}")
        except oracledb.DatabaseError as error:
            if str(error).startswith(_NO_SUCH_TABLE):
                return False
            raise
        return True

    def check_overwrite(self, connection: Connection, table: Table) -> None:
        """Rejects views, delete triggers and cascading foreign keys.

        ALL_CONSTRAINTS leaves out tables that the login has no privilege on, so a shared table
        needs DBA_CONSTRAINTS.
        """
        name = table.schema, table.name
        is_table, triggers, keys, is_shared = self.run(connection, _OBSTACLES, *name).fetchall()[0]
        overwrite.refuse_any((not is_table, overwrite.NO_TABLE), (triggers, overwrite.TRIGGER))
        query = _CASCADING.format("dba" if keys and is_shared else "all")
        try:
            cascades = self.scalars(connection, query, *name)
        except oracledb.DatabaseError as error:
            if not str(error).startswith(_NO_SUCH_TABLE):
                raise
            reason = overwrite.UNSEEN.format("SELECT on DBA_CONSTRAINTS")
            raise overwrite.OverwriteError(reason) from None
        if cascades:
            raise overwrite.OverwriteError(overwrite.FOREIGN_KEY)

    def hides_rows(self, connection: Connection, table: Table) -> bool:
        return any(self.scalars(connection, _POLICIES, table.schema, table.name))

    def describe(self, connection: Connection, relation: str) -> list[Column]:
        encoding = _ENCODINGS.get(self.scalars(connection, _CHARACTER_SET)[0], "ascii")
        if relation.startswith("("):
            select = f"select * from {relation}"
        else:  # A star leaves out a table's invisible columns.
            table = table_named(relation, str)
            invisible = self.scalars(connection, _INVISIBLE, table.schema, table.name)
            select = f"select {', '.join(['t.*', *map(self.quote, invisible)])} from {relation} t"
        cursor = connection.cursor()
        cursor.parse(select)
        return [column(found, encoding) for found in cursor.description]

    def before_insert(self, connection: Connection, table: Table, columns: Columns) -> None:
        self._check_counter(connection, table, {column.name for column in columns})
        if any(column.kind == sql_types.INSTANT for column in columns):
            self.run(connection, "alter session set time_zone = '+00:00'")

    def _check_counter(self, connection: Connection, table: Table, names: set[str]) -> None:
        """Rejects values for an identity column, unless a post command restarts its counter.

        Only DDL moves that counter, and DDL would commit the load half way.
        """
        commands = [self.post_migrate_command, *(c.query for c in self.post_migrate_commands)]
        if re.search(r"(?i)start\s+with", " ".join(commands)):
            return
        for name, on_null in self.run(connection, _IDENTITY, table.schema, table.name).fetchall():
            if name in names:
                kind = "by default" + " on null" * (on_null == "YES")
                raise GraphferryError(
                    f"The column {name} is an identity, whose counter would stay below the loaded "
                    "values. Leave it out with mappings, or add the post_migrate_command: alter "
                    f"table {self.sql_name(table)} modify {self.quote(name)} generated {kind} as "
                    "identity (start with limit value)"
                )

    def insert(self, connection: Connection, table: Table, columns: Columns, data: Batches) -> None:
        marks = ", ".join(placeholder(*pair) for pair in enumerate(columns, 1))
        statement = f"{self.insert_into(table, columns)}({marks})"
        for before, rows in self.bound_rows(columns, data):
            cursor = connection.cursor()
            with cursor, self.naming_rows(before, len(rows), partial(_refused_row, cursor)):
                cursor.setinputsizes(*map(bind_type, columns))
                cursor.executemany(statement, rows)

    def is_retryable(self, error: Exception) -> bool:
        if not isinstance(error, oracledb.Error):
            return super().is_retryable(error)
        is_permanent = re.search("CERTIFICATE|DPY-600[136]", str(error))
        return not is_permanent and bool(_RETRYABLE.search(str(error)))

    def explain(self, error: Exception) -> str:
        """Describes an error without its values. From 23ai on, some messages quote the row."""
        lines = super().explain(error).splitlines()
        if lines[0].startswith("DPY-6005"):
            return " ".join(lines)
        return re.sub(r"^(ORA-(?:01722|018\d\d)): .*", r"\1: a value cannot be converted", lines[0])


class OracleSource(SqlSource, Oracle):
    """A table or a query in Oracle."""


class OracleDestination(SqlDestination, Oracle):
    """A table in Oracle."""
