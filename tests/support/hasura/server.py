"""Hasura's routes on loopback, with its way of refusing at each."""

import json
import threading
from collections import defaultdict
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.graphs import decode, encode
from tests.support.hasura.engine import Engine
from tests.support.hasura.literals import Number, RequestError
from tests.support.hasura.postgres import Postgres
from tests.support.hasura.roles import role_of
from tests.support.hasura.tables import DatabaseError, track

SECRET = "admin-secret-9d41b7"
_VIOLATIONS = {
    "23502": ("constraint-violation", "Not-NULL violation. "),
    "23503": ("constraint-violation", "Foreign key violation. "),
    "23505": ("constraint-violation", "Uniqueness violation. "),
    "23514": ("permission-error", "Check constraint violation. "),
}


def serve(stack, tables, *, locale="C.utf8", session="", **options):
    """Takes tables, or the SQL that makes them. `session` sets the database's defaults."""
    described = {"setup": tables} if isinstance(tables, str) else {"tables": tables}
    database = stack.enter_context(closing(Postgres(**described, locale=locale, session=session)))
    return stack.enter_context(closing(Hasura(database, **options)))


class Hasura:
    def __init__(
        self,
        database,
        *,
        secret=SECRET,
        has_metadata_api=True,
        shows_internal_errors=True,
        settings=None,
        roles=None,
        unauthorized_role=None,
        **engine,
    ):
        """`settings` has more metadata for some tables, or None for one that is not tracked.

        `roles` has each role's `Permission` by table.
        """
        self.roles, self._unauthorized_role = roles or {}, unauthorized_role
        self.database, self.secret, self._has_metadata_api = database, secret, has_metadata_api
        self._shows_internal_errors = shows_internal_errors
        self.requests, self.customization, self.other_sources = [], {}, []
        settings = settings or {}
        entries = track([t for n, t in database.tables.items() if settings.get(n, {}) is not None])
        self.entries = {name: entry | settings.get(name, {}) for name, entry in entries.items()}
        for name, entry in self.entries.items():
            for trigger in entry.get("event_triggers", ()):
                database.execute(_event_trigger(database.tables[name], trigger["name"]))
        self._options, self._lock = engine, threading.Lock()
        self.reload()
        hasura = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                status, reply = hasura._answer(self.path, self.headers, body)
                self.send_response(status)
                self.send_header("content-length", len(content := encode(reply)))
                self.end_headers()
                self.wfile.write(content)

            do_GET = do_POST  # noqa: N815

            def finish(self):
                super().finish()
                database.end_thread()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.address = f"hasura+{self.url}"
        self.endpoint = {"edition": "community", "hasura_url": self.url}
        self.endpoint |= {"hasura_admin_secret": secret}

    def reload(self):
        self._engine = Engine(self.database, self.entries, **self._options)
        self._engines = {
            name: Engine(self.database, self.entries, role=role, **self._options)
            for name, role in self.roles.items()
        }

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def seed(self, **tables):
        for name, rows in tables.items():
            self.database.seed(name, rows)
        return self

    def rows(self, name, *columns):
        """Straight from the database, in key order: whole, or as tuples of some columns."""
        table = self.database.tables[name]
        rows = self.database.select(table, order=[(column, False) for column in table.key])
        return [tuple(row[column] for column in columns) for row in rows] if columns else rows

    def dump(self):
        return self.database.dump()

    def events(self):
        """Those that event triggers have logged, each of which Hasura sends to a webhook."""
        return self.database.query("select trigger_name, op from hdb_catalog.event_log")

    def graphql(self, query, variables=None):
        request = encode({"query": query, "variables": variables})
        _, reply = self._answer("/v1/graphql", {"x-hasura-admin-secret": self.secret}, request)
        return decode(encode(reply))

    def _answer(self, path, headers, body):
        routes = {"/v1/graphql": lambda request: self._graphql(request, role)}
        if self._has_metadata_api:
            routes |= {"/v1/metadata": self._metadata, "/v2/query": self._run_sql}
        if path not in routes:
            return 404, {"code": "not-found", "error": "resource does not exist", "path": "$"}
        try:
            role = role_of(headers, self.secret, self._unauthorized_role)
            request = _parsed(body)
            self.requests.append((path, headers, request))
            if role != "admin" and path != "/v1/graphql":  # `authorizeV1MetadataApi` in App.hs
                return 400, {"code": "access-denied", "error": "restricted access : admin only"}
            with self.database.transaction():
                return 200, routes[path](request)
        except RequestError as error:
            details = {"code": error.code, "error": str(error)}
        except DatabaseError as error:
            details = _described(error, body, is_graphql=path == "/v1/graphql")
        if not self._shows_internal_errors:  # HASURA_GRAPHQL_ADMIN_INTERNAL_ERRORS=false
            details.pop("internal", None)
        if path == "/v1/graphql":
            return 200, {"errors": [{"message": details.pop("error"), "extensions": details}]}
        is_wrong = details["code"] == "access-denied" and "x-hasura-admin-secret" in headers
        return 401 if is_wrong else 400, details

    def _graphql(self, request, role):
        engine = self._engine if role == "admin" else self._engines[role]
        with self._lock:
            return {"data": engine.answer(request["query"], request.get("variables") or {})}

    def _metadata(self, request):
        assert request == {"type": "export_metadata", "version": 2, "args": {}}
        tables = defaultdict(list)
        for entry in self.entries.values():
            tables[self._source_of(entry)].append(entry)
        common = {"kind": "postgres", "customization": self.customization}
        sources = [common | {"name": name, "tables": own} for name, own in tables.items()]
        sources += self.other_sources
        return {"resource_version": 1, "metadata": {"version": 3, "sources": sources}}

    def _source_of(self, entry):
        """A table that is set to be in another source is out of reach of this one's SQL."""
        return entry.get("source", "default")

    def _run_sql(self, request):
        given = request["args"]
        assert request["type"] == "run_sql"
        for name, entry in self.entries.items():
            if self._source_of(entry) != given["source"] and f'."{name}"' in given["sql"]:
                raise DatabaseError("42P01", f'relation "{name}" does not exist')
        result = self.database.run_sql(given["sql"], read_only=given.get("read_only", False))
        return {"result_type": "TuplesOk", "result": result}


def _event_trigger(table, name):
    """As in src-rsr/trigger.sql.shakespeare: a trigger for each operation, which logs an event."""
    triggers = (
        f"""create function hdb_catalog."notify_hasura_{name}_{op}"() returns trigger
          language plpgsql as $$ begin
            insert into hdb_catalog.event_log values ('{name}', tg_op); return null; end $$;
        create trigger "notify_hasura_{name}_{op}" after {op} on {table.sql_name}
          for each row execute procedure hdb_catalog."notify_hasura_{name}_{op}"();"""
        for op in ("INSERT", "UPDATE", "DELETE")
    )
    return (
        "create schema if not exists hdb_catalog;"
        "create table if not exists hdb_catalog.event_log (trigger_name text, op text);"
    ) + "".join(triggers)


def _parsed(body):
    """Hasura reads no gzip."""
    try:
        return json.loads(body, parse_float=Number)
    except ValueError:
        raise RequestError("invalid-json", "Error in $: not a valid json value") from None


def _described(error, body, *, is_graphql):
    if is_graphql and error.state in _VIOLATIONS:
        code, prefix = _VIOLATIONS[error.state]
        return {"code": code, "error": f"{prefix}{error}"}
    if is_graphql and error.state.startswith("22"):
        return {"code": "data-exception", "error": str(error)}
    cause = {"status_code": error.state, "message": str(error)}
    internal = {"internal": {"error": cause, "statement": body.decode()}}
    if is_graphql:
        return {"code": "unexpected", "error": "database query error"} | internal
    return {"code": "postgres-error", "error": "query execution failed"} | internal
