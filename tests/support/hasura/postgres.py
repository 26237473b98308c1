"""A real PostgreSQL behind the stand-in, given the SQL that Hasura would give it."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
from psycopg import sql

from tests.support.graphs import decode, encode
from tests.support.hasura.tables import Column, DatabaseError, Table, definitions, quoted

_OPERATORS = {"_eq": "=", "_neq": "<>", "_gt": ">", "_gte": ">=", "_lt": "<", "_lte": "<="}
_PKEY = """create function pkey(variadic text[]) returns text immutable language sql
  return array_to_string($1, '|', '')"""
_IN_USE = set()
_SCHEMAS = "select nspname from pg_namespace where nspname !~ '^(pg_|information_schema)'"
_COLUMNS = """
select table_schema, table_name, table_type = 'VIEW', column_name, udt_name, is_nullable = 'NO',
  identity_generation = 'ALWAYS', generation_expression
from information_schema.columns join information_schema.tables using (table_schema, table_name)
where table_schema not in ('pg_catalog', 'information_schema') order by ordinal_position
"""
_CONSTRAINTS = """
select relname, conname, pg_get_constraintdef(k.oid) from pg_constraint k
join pg_class c on c.oid = conrelid where contype in ('p', 'u', 'f') order by contype, conname
"""


@contextmanager
def running():
    """Gives the folder of the server's socket. It listens on no port."""
    if not (found := sorted(Path("/usr/lib/postgresql").glob("*/bin"))):
        env = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        subprocess.run(["apt-get", "update"], check=True)
        subprocess.run(["apt-get", "install", "-y", "postgresql"], check=True, env=env)
        found = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    user = "postgres" if os.getuid() == 0 else None  # PostgreSQL refuses to run as root.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:

        def run(program, *arguments):
            command = [found[-1] / program, "-D", f"{folder}/db", *arguments]
            subprocess.run(command, check=True, user=user, cwd=folder, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(folder, user)
        run("initdb", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--locale=C", "--no-sync")
        run("pg_ctl", "-l", "log", "-o", f"-h '' -k {folder} -F -c timezone=UTC", "start")
        try:
            yield folder
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


class Postgres:
    def __init__(self, folder, tables=(), setup=""):
        """Takes the first database that no other test has open. Making one is slow."""
        with psycopg.connect(host=folder, user="postgres", autocommit=True) as server:
            name = f"d{min(set(range(9)) - _IN_USE)}"
            with suppress(psycopg.errors.DuplicateDatabase):
                server.execute(f"create database {name}")
        self._number = int(name[1:])
        _IN_USE.add(self._number)
        self._db = psycopg.connect(host=folder, user="postgres", dbname=name, autocommit=True)
        self.clear()
        stamps = [
            f'alter table "{t.name}" alter "refreshedAt" set default now()'
            for t in tables
            if "refreshedAt" in t.columns
        ]
        self.execute(";".join([_PKEY, *definitions(tables), *stamps, setup]))

    def close(self):
        self._db.close()
        _IN_USE.remove(self._number)

    def clear(self):
        schemas = quoted(name for (name,) in self.query(_SCHEMAS))
        self._run(f"drop schema {schemas} cascade; create schema public")

    def execute(self, statements):
        """Also reads the tables anew."""
        self._run(statements)
        self.tables = {}
        for schema, name, is_view, column, kind, required, identity, made in self.query(_COLUMNS):
            table = self.tables.setdefault(name, Table(name, {}, is_view=is_view, schema=schema))
            kind = f"{kind[1:]}[]" if kind.startswith("_") else kind
            table.columns[column] = Column(column, kind, required, False, bool(identity), made)
        for name, constraint, text in self.query(_CONSTRAINTS):
            if table := self.tables.get(name):
                parts = text.replace('"', "").replace(")", "(").split("(")
                columns = tuple(parts[1].split(", "))
                if text.startswith("FOREIGN"):
                    parent = parts[2].split()[-1].split(".")[-1]
                    table.links.append((columns, parent, tuple(parts[3].split(", "))))
                else:
                    table.constraints[constraint] = columns
                    table.key = columns if text.startswith("PRIMARY") else table.key

    def query(self, statement):
        return self._run(statement).fetchall()

    def transaction(self):
        return self._db.transaction()

    def select(self, table, where=("_and", []), order=(), limit=None, offset=0):
        keys = ", ".join(f'"{name}" {"desc" if down else "asc"}' for name, down in order)
        return self._rows(
            f"select * from {table.sql_name} t where {_condition(where)}"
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
        self._run(
            f"set local session_replication_role = replica; insert into {table.sql_name} ({names})"
            f" overriding system value select {names} from json_populate_recordset("
            f"null::{table.sql_name}, {_text(encode(rows).decode())})"
        )

    def dump(self):
        """Every row in PostgreSQL's own text, which shows each digit."""
        found = {
            name: sorted(self.query(f"select t::text from {table.sql_name} t"))
            for name, table in self.tables.items()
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
        found = self.query(f"with found as ({statement}) select to_json(found)::text from found")
        return [decode(text) for (text,) in found]

    def _run(self, statements):
        try:
            return self._db.execute(statements.encode())
        except psycopg.DatabaseError as error:
            raise DatabaseError(error.sqlstate, error.diag.message_primary) from None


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
        case ("_in" | "_nin" as word, column, texts):
            test = (
                f'{row}."{column.name}" in ({", ".join(map(_text, texts))})' if texts else "false"
            )
            return test if word == "_in" else f"not ({test})"
        case (word, column, text):
            return f'{row}."{column.name}" {_OPERATORS[word]} {_text(text)}'
