"""Whole PostgreSQL databases, with pg_dump and each table's own text as the judges."""

import os
import re
import subprocess
from pathlib import Path
from uuid import uuid4

from tests.support import pagila
from tests.support.migrations import run
from tests.support.postgres_server import PASSWORD

_TABLES = """
select oid::regclass::text from pg_class where relkind = 'r' and relname != 'spatial_ref_sys'
  and relnamespace::regnamespace::text !~ '^(pg_|information_schema)'
"""


def program(name):
    return max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))


class Database:
    def __init__(self, server, setup=""):
        self.server, self.name = server, f"d{uuid4().hex[:12]}"
        server.sql(f"create database {self.name}")
        self.sql(setup or "select")

    def keys(self, **more):
        return self.server.keys(database=self.name) | {"table": None} | more

    def sql(self, statement):
        with self.server.connect(self.name) as connection:
            connection.execute("set datestyle = iso; set intervalstyle = postgres")
            cursor = connection.execute(statement.encode())
            return cursor.fetchall() if cursor.description else None

    def rows(self):
        """Each table's and partition's own rows, as text."""
        with self.server.connect(self.name) as connection:
            texts = "select (whole.*)::text from only {} whole order by 1"
            names = [name for (name,) in connection.execute(_TABLES)]
            return {name: connection.execute(texts.format(name)).fetchall() for name in names}

    def definitions(self, without=()):
        """pg_dump's entries by kind and name, with the positions of sequences."""
        command = [program("pg_dump"), "-h", "127.0.0.1", "-U", "postgres"]
        command += ["-p", str(self.server.port), "--no-owner", self.name]
        env = os.environ | {"PGPASSWORD": PASSWORD}
        text = subprocess.run(command, env=env, check=True, capture_output=True).stdout.decode()
        entry = r"(?ms)^-- Name: (.*?); Type: (.*?); Schema: (.*?);.*?\n--\n(.*?)\n\n+--\n"
        found = {(kind, schema, name): sql for name, kind, schema, sql in re.findall(entry, text)}
        return {
            key: re.sub(r"(?m)^SET .*", "", sql).strip()
            for key, sql in found.items()
            if key[0] not in without
        }


def pagila_in(server):
    database = Database(server, pagila.schema())
    tables, sequences = pagila.data()
    with server.connect(database.name) as connection:
        connection.execute("set session_replication_role = replica")
        for statement, lines in tables:
            with connection.cursor().copy(statement) as copy:
                copy.write(lines)
        connection.execute(sequences)
    return database


def move(source, destination, *, fails=False, **keys):
    """Runs a job of many tables, and gives its report."""
    report = run({"source": source, "destination": destination, "no_of_retries": 0} | keys)
    assert bool(report.error) == fails, report.cause
    return report
