"""Real PostGraphile 4 and 5 on loopback, each in front of a real PostgreSQL database."""

import hashlib
from functools import cache

import requests

from tests.support import pagila, postgres_server, servers
from tests.support.installed import from_npm

PACKAGES = {4: "postgraphile@4.14.1", 5: "postgraphile@5.1.5"}
# Version 5 asks for Node.js 22, of which Node.js 20 lacks one function that it calls. And by
# default it cannot name the enum value PG-13, and so leaves out Pagila's films.
_CONFIG_OF_5 = """
import { PostGraphileAmberPreset } from "postgraphile/presets/amber";
Promise.withResolvers ??= () => {
  const parts = {};
  parts.promise = new Promise((resolve, reject) => Object.assign(parts, { resolve, reject }));
  return parts;
};
const enumValue = (previous, _, value, codec) => previous(value, codec).replace("-", "_");
const plugin = { name: "EnumNames", version: "1.0.0", inflection: { replace: { enumValue } } };
export default { extends: [PostGraphileAmberPreset], plugins: [plugin] };
"""


@cache
def _postgres():
    def start(folder):
        return postgres_server.start(folder, ("fsync=off", "timezone=UTC", "jit=off"))

    return postgres_server.Postgres(**servers.shared("postgraphile-db", start))


class Database:
    """Made once in a run for each name and setup, so a test that writes needs its own name."""

    def __init__(self, name, setup, fill=lambda connection: None):
        self.name = f"{name}_{hashlib.sha256(setup.encode()).hexdigest()[:8]}"
        server = _postgres()

        def create(_):
            server.sql(f"drop database if exists {self.name}")
            server.sql(f"create database {self.name}")
            with self.connect() as connection:
                connection.execute(setup.encode())
                fill(connection)
                connection.execute("analyze")

        servers.shared(f"postgraphile-db-{self.name}", create)

    def connect(self):
        return _postgres().connect(self.name)

    def sql(self, statement):
        """Runs it with PostgreSQL's own driver, and gives the rows if there are any."""
        with self.connect() as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None


def pagila_database(name="pagila", *, rows=True):
    def fill(connection):
        tables, sequences = pagila.data()
        connection.execute("set session_replication_role = replica")
        for statement, lines in tables if rows else ():
            with connection.cursor().copy(statement) as copy:
                copy.write(lines)
        connection.execute(sequences * rows + "; refresh materialized view rental_by_category")

    return Database(name + "_empty" * (not rows), pagila.schema(), fill)


class PostGraphile:
    """Serves a database's `public` schema. It starts once in a run, and reads the tables then."""

    def __init__(self, version, database, *options):
        def start(folder):
            modules, port = from_npm(PACKAGES[version]), servers.free_port()
            (folder / "node_modules").symlink_to(modules)
            (folder / "graphile.config.mjs").write_text(_CONFIG_OF_5)
            place = f"postgresql://postgres@127.0.0.1:{_postgres().port}/{database.name}"
            command = ["node", modules / ".bin/postgraphile", "-c", place, "-s", "public"]
            command += [
                "-n",
                "127.0.0.1",
                "-p",
                port,
                *["--disable-query-log"] * (version == 4),
                *options,
            ]
            self.url = f"http://127.0.0.1:{port}/graphql"
            env = {"PGPASSWORD": postgres_server.PASSWORD, "NODE_ENV": "production"}
            servers.launch(folder, command, port=port, is_ready=self._is_up, env=env)
            return self.url

        tag = hashlib.sha256(repr((database.name, options)).encode()).hexdigest()[:8]
        self.url = servers.shared(f"postgraphile{version}-{tag}", start)
        self.address, self.database = f"graphql+{self.url}", database

    def query(self, text, **variables):
        """The whole reply, with `data` and any `errors`."""
        return requests.post(self.url, json={"query": text, "variables": variables}).json()

    def _is_up(self):
        try:
            return "data" in self.query("{ __typename }")
        except OSError:
            return False
