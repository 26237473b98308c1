"""Connects to PostgreSQL, inspects its tables, and moves rows with COPY."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import ClassVar

import psycopg
import pyarrow as pa

from graph_core.errors import GraphferryError
from graphferry.migrations import bad_rows
from graphferry.migrations.arrow import values
from graphferry.migrations.arrow.inference import decimal_type
from graphferry.migrations.platform_api import Batches
from graphferry.migrations.platforms.postgres import copy, sequences, types
from graphferry.migrations.platforms.shared.sql import overwrite, sql_types
from graphferry.migrations.platforms.shared.sql.columns import Column, Columns
from graphferry.migrations.platforms.shared.sql.database import LOCK_SECONDS, Connection
from graphferry.migrations.platforms.shared.sql.names import Table
from graphferry.migrations.platforms.shared.sql.server import ADDRESS, CONNECT_SECONDS, Server

# With no handler, Python would print its warnings about a connection that has already failed.
logging.getLogger("psycopg").addHandler(logging.NullHandler())

_TYPE_NAMES = """
select format_type(type, modifier)
from unnest(%s::oid[], %s::int[]) with ordinality as t (type, modifier, place) order by place
"""
_HAS_CHILDREN = """
select relkind != 'p' and exists (
  select from pg_inherits join pg_class sub on sub.oid = inhrelid
  where inhparent = c.oid and sub.relnamespace::regnamespace::text != '_timescaledb_internal')
from pg_class c where oid = %s::regclass
"""
"""Leaves out partitions and TimescaleDB's chunks, whose rows are the table's own."""
_FAMILY = """
with recursive family (oid) as (
  select %s::regclass::oid union select inhrelid from pg_inherits, family
  where inhparent = family.oid and not %s)
"""
_OBSTACLES = f"""{_FAMILY}
select exists (select from pg_constraint where confdeltype in ('c', 'n', 'd')
               and confrelid in (table family) and conrelid not in (table family)),
       exists (select from pg_trigger where tgrelid in (table family) and tgenabled != 'D'
               and tgtype & 7 = 7)
"""
"""Finds a foreign key that cascades, and a trigger that runs before each row is inserted."""
_CHANGED_ELSEWHERE = f"""{_FAMILY}
select coalesce(sum(n_tup_del + n_tup_upd), 0) from pg_stat_xact_user_tables
where relid not in (table family)
"""
_ROUTED = "would double the rows that its trigger may send to the tables which inherit from it"
_NAME_BYTES = 63
_GENERATED = "select attname from pg_attribute where attrelid = %s::regclass and attgenerated != ''"
_COPY_PLACE = r"^COPY .*?, line (\d+)(?:, column (.*?))?(?:: |$)"
_RETRYABLE_STATES = ("08", "40001", "40P01", "53300", "55P03", "57P01", "57P02", "57P03")
_PERMANENT = "password|certificate|SSL is not|not support SSL|pg_hba|does not exist|not permitted"


class Postgres(Server):
    """A PostgreSQL database."""

    PORT = 5432
    URL = rf"jdbc:postgresql://{ADDRESS}(?:/(?P<database>[^?]*))?(?:\?(?P<properties>.*))?"
    PROPERTIES: ClassVar = {"currentschema": "currentschema"}
    TYPES = types.NEW
    STAND_INS: ClassVar = {}
    MOST_DIGITS = (76, 76)
    HAS_DDL_ROLLBACK = True
    SESSION = (
        "set timezone = 'UTC'; set datestyle = 'ISO'; set intervalstyle = 'iso_8601';"
        "set extra_float_digits = 3; set bytea_output = 'hex';"
        "set standard_conforming_strings = on; set array_nulls = on; set xmloption = content",
    )
    COPY_ROWS = "insert into {table} ({names}) overriding system value select {names} from {other}"

    currentschema: str = ""
    """The search path: the schemas in which unqualified names are looked up."""
    _peer: "Postgres | None" = None
    """The other PostgreSQL table, if rows are copied directly between the two."""

    def connect(self, *, autocommit: bool) -> Connection:
        connection = psycopg.connect(
            host=self.server,
            port=self.port or self.PORT,
            dbname=self.database or None,
            user=self.login or None,
            password=self.plain_password,
            sslmode="verify-full" if self.is_encrypted else None,
            sslrootcert=self.ca_file() if self.is_encrypted else None,
            client_encoding="utf8",
            application_name="graphferry",
            connect_timeout=CONNECT_SECONDS,
            keepalives_idle=60,
            autocommit=autocommit,
            prepare_threshold=None,
        )
        settings = {"lock_timeout": f"{LOCK_SECONDS}s"}
        if self.currentschema:
            settings["search_path"] = self.currentschema
        if self.jdbcoptions.querytimeout:
            settings["statement_timeout"] = f"{self.jdbcoptions.querytimeout}s"
        for setting in settings.items():
            connection.execute("select set_config(%s, %s, false)", setting)
        return connection

    def fold(self, name: str) -> str:
        return re.sub("[A-Z]+", lambda found: found[0].lower(), name)

    def exists(self, connection: Connection, table: Table) -> bool:
        return any(self.scalars(connection, "select to_regclass(%s)", self.sql_name(table)))

    def quote(self, name: str) -> str:
        if len(name.encode()) > _NAME_BYTES:
            raise GraphferryError(
                f"The name {name} is over {_NAME_BYTES} bytes long. PostgreSQL would cut it, and "
                "could take it for another. Use a shorter one."
            )
        return super().quote(name)

    def has_children(self, connection: Connection, table: Table) -> bool:
        """Whether other tables inherit from it."""
        return any(self.scalars(connection, _HAS_CHILDREN, self.sql_name(table)))

    def own_rows(self, connection: Connection, table: Table) -> str:
        return "only " * self.has_children(connection, table) + self.sql_name(table)

    def check_overwrite(self, connection: Connection, table: Table) -> None:
        name, has_children = self.sql_name(table), self.has_children(connection, table)
        cascades, routes = self.run(connection, _OBSTACLES, name, has_children).fetchone()
        overwrite.refuse_any((cascades, overwrite.FOREIGN_KEY), (has_children and routes, _ROUTED))

    def generated(self, connection: Connection, table: Table) -> list[str]:
        return self.scalars(connection, _GENERATED, self.sql_name(table))

    def hides_rows(self, connection: Connection, table: Table) -> bool:
        return any(self.scalars(connection, "select row_security_active(%s)", self.sql_name(table)))

    def describe(self, connection: Connection, relation: str) -> list[Column]:
        """Lists the columns of a prepared query, which needs no privilege and resolves domains."""
        libpq = connection.pgconn
        self.run(connection, "select")  # Begins a transaction, which holds a pooler's connection.
        outcome = libpq.prepare(b"", f"select * from {relation}".encode())
        if outcome.status == psycopg.pq.ExecStatus.FATAL_ERROR:
            raise psycopg.errors.error_from_result(outcome)
        found = libpq.describe_prepared(b"")
        places = range(found.nfields)
        kinds, modifiers = ([ask(place) for place in places] for ask in (found.ftype, found.fmod))
        declared = self.run(connection, _TYPE_NAMES, kinds, modifiers).fetchall()
        return [types.column(found.fname(place).decode(), declared[place][0]) for place in places]

    def peer_types(self) -> dict[str, str]:
        """The SQL types by column name, for the other side of a direct copy to compare."""
        raise NotImplementedError

    def resolve_types(self, connection: Connection, relation: str, columns: Columns) -> Columns:
        same = self._verbatim(columns)
        loose = [c for c in columns if c.declared == "numeric" and c.name not in same]
        kinds = self._number_types(connection, relation, loose) if loose else {}
        typed = (replace(c, kind=kinds.get(c.name, c.kind)) for c in columns)
        return [types.marked(types.verbatim(c) if c.name in same else c) for c in typed]

    def _verbatim(self, columns: Columns) -> set[str]:
        """The columns to copy as the server's own text, since both sides have the same type.

        That is exact, and the fastest.
        """
        if not self._peer:
            return set()
        with self._peer.explaining_errors():
            theirs = {name.lower(): kind for name, kind in self._peer.peer_types().items()}
        return {c.name for c in columns if theirs.get(c.name.lower(), c.declared) == c.declared}

    def _number_types(
        self, connection: Connection, relation: str, columns: Columns
    ) -> dict[str, pa.DataType]:
        """For each unsized numeric, finds the decimal that holds all its values, or else text."""
        names = [self.quote(column.name) for column in columns]
        asked = ", ".join(f"max(abs({name})), max(scale({name}))" for name in names)
        found = self.run(connection, f"select {asked} from {relation}").fetchone()
        kinds = {}
        for column, largest, scale in zip(columns, found[::2], found[1::2], strict=True):
            if (largest := largest or Decimal(0)).is_finite():
                whole_digits = max(largest.adjusted() + 1, 38 - (scale or 0), 0)
                kinds[column.name] = decimal_type(whole_digits, scale or 0) or pa.string()
        return kinds

    def read(self, select: str, columns: Columns) -> Batches:
        with self.connected() as connection:
            yield from copy.batches(copy.chunks(connection, select, self.timeout), columns)

    def declare(self, connection: Connection, field: pa.Field) -> str:
        if declared := types.mark(field):
            # A mark may come from a file, so it is used only if it is a type, and nothing more.
            is_plain = re.fullmatch(r'(?:[\w .]|"[^"]+"|\([\d,-]+\)|\[\])+', declared)
            if is_plain and any(self.scalars(connection, "select to_regtype(%s)", declared)):
                return declared
        item = field.type.value_field if values.is_list(field.type) else None
        if item is not None and sql_types.family(item.type) not in ("json", "bytes"):
            return f"{super().declare(connection, item)}[]"
        return "uuid" if field.type == pa.uuid() else super().declare(connection, field)

    def definition(
        self, connection: Connection, types: dict[str, str], key: Sequence[str], spare: str
    ) -> str:
        """Leaves the key to `rename`, where it is built faster and gets its table's name."""
        return super().definition(connection, types, (), spare)

    def rename(self, connection: Connection, table: Table, to: Table) -> None:
        super().rename(connection, table, to)
        if key := ", ".join(map(self.quote, self._key)):
            self.run(connection, f"alter table {self.sql_name(to)} add primary key ({key})")

    def insert(self, connection: Connection, table: Table, columns: Columns, data: Batches) -> None:
        statement = f"copy {self.sql_name(table)} ({self.name_list(columns)}) from stdin"
        formatted = partial(copy.formatted, columns=columns, is_paired=bool(self._peer))
        with connection.cursor().copy(statement) as stream:
            for lines in bad_rows.converted(data, formatted):
                stream.write(lines)
                copy.flush(connection, self.timeout)

    def before_insert(self, connection: Connection, table: Table, columns: Columns) -> None:
        sequences.find(connection, self.sql_name(table), [column.name for column in columns])

    def advance_sequences(self, connection: Connection, table: Table, columns: Columns) -> None:
        sequences.advance(connection, self.sql_name(table), [column.name for column in columns])

    def delete_rows(self, connection: Connection, table: Table) -> None:
        """Deletes all rows, and fails if a trigger changed another table.

        The lock admits readers. Without it, two overwrites at once would both leave their rows.
        """
        self.run(connection, f"lock table {self.own_rows(connection, table)} in exclusive mode")
        family = self.sql_name(table), self.has_children(connection, table)
        before = self.scalars(connection, _CHANGED_ELSEWHERE, *family)
        super().delete_rows(connection, table)
        if self.scalars(connection, _CHANGED_ELSEWHERE, *family) != before:
            raise overwrite.OverwriteError(overwrite.TRIGGER)

    def is_retryable(self, error: Exception) -> bool:
        if state := getattr(error, "sqlstate", None):
            return bool(state.startswith(_RETRYABLE_STATES))
        # A failure to connect has no code.
        is_lost = isinstance(error, psycopg.OperationalError | ConnectionError | TimeoutError)
        return is_lost and not re.search(_PERMANENT, str(error))

    def explain(self, error: Exception) -> str:
        if not (isinstance(error, psycopg.Error) and (message := error.diag.message_primary)):
            return super().explain(error).split("\n")[0]
        if (error.sqlstate or "").startswith("22"):
            message = re.sub(r'(?s)".*"', "…", message)
        place = re.search(_COPY_PLACE, error.diag.context or "", re.MULTILINE)
        if place and (column := place[2]):
            message += f", in the column {column}"
        return str(bad_rows.at_rows(message, int(place[1]) - 1)) if place else message
