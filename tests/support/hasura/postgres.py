"""A real PostgreSQL behind the stand-in, given the SQL that Hasura would give it."""

import os
import re
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

import psycopg
from psycopg import sql

from tests.support import postgres_server, servers
from tests.support.graphs import decode, encode
from tests.support.hasura.tables import Column, DatabaseError, Table, definitions, quoted
from tests.support.installed import apt_install, locked

_OPERATORS = {"_eq": "=", "_neq": "<>", "_gt": ">", "_gte": ">=", "_lt": "<", "_lte": "<="}
_OPERATORS |= {"_contains": "@>", "_contained_in": "<@"}
_PKEY = """create function pkey(variadic text[]) returns text immutable language sql
  return array_to_string($1, '|', '')"""
_EXTENSIONS = {"citext": "citext", "hstore": "hstore", "postgis": "geometry|geography"}
_IN_USE = set()
_OWN = "nspname !~ '^(pg_|information_schema|extensions)'"
# As Hasura's pg_table_metadata.sql has it: a domain shows as its base type, and partitions,
# materialized views and inheriting tables are tables like any other.
_COLUMNS = f"""
select nspname, relname, relkind, attname, coalesce(base.typname, t.typname), attnotnull,
  attidentity = 'a', case when attgenerated <> '' then pg_get_expr(adbin, adrelid) end
from pg_class c join pg_namespace n on n.oid = relnamespace
join pg_attribute on attrelid = c.oid and attnum > 0 and not attisdropped
join pg_type t on t.oid = atttypid left join pg_type base on base.oid = t.typbasetype
left join pg_attrdef on adrelid = attrelid and adnum = attnum
where relkind in ('r', 'p', 'v', 'm') and {_OWN} and nspname <> 'hdb_catalog' order by attnum
"""
_CONSTRAINTS = """
select c.relname, conname, contype, parent.relname,
  array(select attname::text from unnest(conkey) with ordinality u (number, place)
    join pg_attribute on attrelid = conrelid and attnum = number order by place),
  array(select attname::text from unnest(confkey) with ordinality u (number, place)
    join pg_attribute on attrelid = confrelid and attnum = number order by place)
from pg_constraint join pg_class c on c.oid = conrelid
left join pg_class parent on parent.oid = confrelid
where contype in ('p', 'u') or contype = 'f' and conparentid = 0 order by contype, conname
"""


@cache
def _server():
    def start(folder):
        settings = ("fsync=off", "timezone=UTC", "search_path=public,extensions", "jit=off")
        facts = postgres_server.start(folder, settings)
        postgres_server.Postgres(**facts).sql("create role hasura")
        return facts

    return postgres_server.Postgres(**servers.shared("hasura", start))


def install_postgis():
    with locked("postgis"):
        newest = max(Path("/usr/lib/postgresql").iterdir()).name
        if not Path(f"/usr/share/postgresql/{newest}/extension/postgis.control").exists():
            apt_install("--no-install-recommends", f"postgresql-{newest}-postgis-3")


class Postgres:
    """All runs as a role that owns the database but is no superuser, as on a managed service."""

    def __init__(self, tables=(), setup="", *, locale="C.utf8", session=""):
        """Takes the first database that no other test has open. Making one is slow."""
        names = (f"d{os.getpid()}_{locale.replace('.', '').lower()}_{n}" for n in range(99))
        self._name = next(name for name in names if name not in _IN_USE)
        _IN_USE.add(self._name)
        with suppress(psycopg.errors.DuplicateDatabase):
            _server().sql(
                f"create database {self._name} owner hasura template template0 locale '{locale}'"
            )
        self._session, self._local, self._connections = session, threading.local(), []
        self.clear()
        stamps = [
            f'alter table "{t.name}" alter "refreshedAt" set default now()'
            for t in tables
            if "refreshedAt" in t.columns
        ]
        self.execute(";".join([_PKEY * bool(tables), *definitions(tables), *stamps, setup]))

    @property
    def _db(self):
        """One for each thread, so that requests overlap as they do in Hasura's pool."""
        if not hasattr(self._local, "db"):
            self._local.db = _server().connect(self._name)
            self._connections.append(self._local.db)
            self._local.db.execute(f"set role hasura; {self._session}")
        return self._local.db

    def end_thread(self):
        if hasattr(self._local, "db"):
            self._local.db.close()

    def close(self):
        for connection in self._connections:
            connection.close()
        _IN_USE.remove(self._name)

    def clear(self):
        found = self.query(f"select nspname from pg_namespace where {_OWN}")
        self.as_superuser(f"drop schema {quoted(name for (name,) in found)} cascade")
        self._run("create schema public")

    def as_superuser(self, statements):
        with self.transaction():
            self._run(f"set local role none; {statements}")

    def execute(self, statements):
        """Also installs the extensions whose types the statements name, and reads the tables."""
        for name, types in _EXTENSIONS.items():
            if re.search(rf"\b({types})\b", statements):
                if name == "postgis":
                    install_postgis()
                self.as_superuser(
                    "create schema if not exists extensions authorization hasura;"
                    f"create extension if not exists {name} schema extensions"
                )
        self._run(statements)
        self.tables = {}
        for schema, name, form, column, kind, required, identity, made in self.query(_COLUMNS):
            described = Table(name, {}, is_view=form in "vm", schema=schema)
            table = self.tables.setdefault(name, described)
            kind = f"{kind[1:]}[]" if kind.startswith("_") else kind
            table.columns[column] = Column(column, kind, required, False, bool(identity), made)
        for name, constraint, kind, parent, columns, targets in self.query(_CONSTRAINTS):
            if (table := self.tables.get(name)) and kind == "f":
                table.links.append((tuple(columns), parent, tuple(targets)))
            elif table:
                table.constraints[constraint] = tuple(columns)
                table.key = tuple(columns) if kind == "p" else table.key

    def load(self, copy_statement, lines):
        """Foreign keys and triggers are off."""
        with self.transaction():
            self._run("set local role none; set local session_replication_role = replica")
            with self._db.cursor().copy(copy_statement) as copy:
                copy.write(lines)

    def query(self, statement):
        return self._run(statement).fetchall()

    def transaction(self, **options):
        return self._db.transaction(**options)

    def select(self, table, where=("_and", []), order=(), limit=None, offset=0, columns=None):
        keys = ", ".join(f't."{name}" {"desc" if down else "asc"}' for name, down in order)
        return self._rows(
            f"select {_shown(table, columns)} from {table.sql_name} t where {_condition(where)}"
            f" {'order by' * bool(order)} {keys} limit {_text(limit)} offset {offset}"
        )

    def insert(self, table, given, constraint=None, update=(), only=("_and", [])):
        if not given:
            return []
        names = [name for name in table.columns if any(name in row for row in given)]
        rows = (", ".join(_text(r[n]) if n in r else "default" for n in names) for r in given)
        settings = ", ".join(f'"{name}" = excluded."{name}"' for name in update)
        action = f"update set {settings} where {_condition(only)}" if update else "nothing"
        conflict = f'on conflict on constraint "{constraint}" do {action}' if constraint else ""
        return self._rows(
            f"insert into {table.sql_name} as t ({quoted(names)})"
            f" values ({'), ('.join(rows)}) {conflict} returning *"
        )

    def update(self, table, where, texts):
        settings = ", ".join(f'"{name}" = {_text(text)}' for name, text in texts.items())
        return self._rows(
            f"update {table.sql_name} t set {settings} where {_condition(where)} returning *"
        )

    def delete(self, table, where):
        return self._rows(f"delete from {table.sql_name} t where {_condition(where)} returning *")

    def seed(self, name, rows):
        """Foreign keys go unchecked, so that tables can be filled in any order."""
        table = self.tables[name]
        names = quoted(n for n in table.columns if any(n in row for row in rows))
        self.as_superuser(
            f"set local session_replication_role = replica; insert into {table.sql_name} ({names})"
            f" overriding system value select {names} from json_populate_recordset("
            f"null::{table.sql_name}, {_text(encode(rows).decode())})"
        )

    def dump(self):
        """The rows that each table itself stores, in PostgreSQL's own text."""
        with self.transaction():
            self._run("set local datestyle = iso; set local timezone = utc")
            self._run("set local intervalstyle = postgres; set local extra_float_digits = 3")
            found = {
                name: sorted(self.query(f"select (t.*)::text from only {table.sql_name} t"))
                for name, table in self.tables.items()
                if not table.is_view
            }
        return {name: rows for name, rows in found.items() if rows}

    def run_sql(self, statements, *, read_only):
        self._run(f"set transaction read {'only' if read_only else 'write'}")
        cursor = self._run(statements)
        while cursor.nextset():
            pass
        result = cursor.pgresult
        cells = (
            [
                (result.get_value(row, column) or b"NULL").decode()
                for column in range(result.nfields)
            ]
            for row in range(result.ntuples)
        )
        return [[column.name for column in cursor.description], *cells]

    def _rows(self, statement):
        found = self.query(f"with found as ({statement}) select to_json(found.*)::text from found")
        return [decode(text) for (text,) in found]

    def _run(self, statements):
        try:
            return self._db.execute(statements.encode())
        except psycopg.DatabaseError as error:
            raise DatabaseError(error.sqlstate, error.diag.message_primary) from None


def _shown(table, wanted):
    """Hasura's `toJSONableExp` gives shapes as GeoJSON, with 15 decimals and a long CRS."""
    return ", ".join(
        f'st_asgeojson(t."{name}", 15, 4)::json as "{name}"'
        if column.type in ("geometry", "geography")
        else f't."{name}"'
        for name, column in table.columns.items()
        if wanted is None or name in wanted
    )


def _text(value):
    return sql.Literal(value).as_string()


def _condition(where, row="t"):
    match where:
        case ("_and" | "_or" as word, parts):
            joined = f" {word[1:]} ".join(_condition(part, row) for part in parts)
            return f"({joined or word == '_and'})"
        case ("_not", part):
            return f"not ({_condition(part, row)})"
        case ("exists", table, pairs, part):
            joins = "".join(f'{row}."{near}" = {row}t."{far}" and ' for near, far in pairs)
            rest = _condition(part, f"{row}t")
            return f"exists (select from {table.sql_name} {row}t where {joins}{rest})"
        case ("_is_null", column, wanted):
            return f'({row}."{column.name}" is null) = {wanted}'
        case ("_in" | "_nin" as word, column, array):
            test = f'{row}."{column.name}" = any ({_text(array)})'
            return test if word == "_in" else f"not ({test})"
        case (word, column, text):
            return f'{row}."{column.name}" {_OPERATORS[word]} {_text(text)}'
