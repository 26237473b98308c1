"""Executes GraphQL requests on a local graph."""

from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from sqlite3 import Connection, IntegrityError

from graphql import GraphQLError

from graph_core import exact_json
from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject
from graphferry.local_graph.errors import QueryError, StatusError
from graphferry.local_graph.graphql.introspection import Introspection
from graphferry.local_graph.graphql.operation import Operation, Selection, operation_of, validated
from graphferry.local_graph.graphql.schema_document import schema_document
from graphferry.local_graph.graphql.types import graphql_schema
from graphferry.local_graph.sql.reads import Phantoms, Read
from graphferry.local_graph.sql.writes import Outcome, Writer, violation
from graphferry.local_graph.storage import copy_history, damage, graph_file
from graphferry.local_graph.storage.copy_history import CopyRecord
from graphferry.local_graph.storage.tables import Table, tables_of
from graphferry.local_graph.storage.transactions import Database

# Longer queries have rows written into them, and never come twice.
_CACHED_QUERY_LENGTH = 100_000
_INTROSPECTION = ("__schema", "__type")


class Graph:
    """An open local graph, which answers each request in one transaction."""

    def __init__(self, path: Path, copy: CopyRecord | None, refusal: str | None = None) -> None:
        damage.check(path)
        self._refusal = refusal
        header = graph_file.read_header(path)
        tables = tables_of(header.schema, header.uuid)
        try:
            self._schema = graphql_schema(tables)
        except (TypeError, GraphQLError) as error:
            raise ConfigError(f"The models of {path} make no GraphQL schema. {error}") from None
        self.uuid, self.file_id = header.uuid, graph_file.file_id(path)
        self._models, self._schema_version = header.schema, None
        self.document = exact_json.encode(schema_document(header.schema, tables))
        self._validated = lru_cache(maxsize=512)(partial(validated, self._schema))
        self._last_introspection: tuple[list[Selection], bytes] = ([], b"{}")
        self.database = Database(path, copy or copy_history.edit("a client of its API", tables))

    def execute(
        self,
        query: str,
        name: str | None,
        variables: JsonObject,
        phantoms: Phantoms,
        most_bytes: float,
    ) -> bytes:
        """Runs a query or a mutation, and returns the JSON of the reply's `data`."""
        is_short = len(query) <= _CACHED_QUERY_LENGTH
        document = self._validated(query) if is_short else validated(self._schema, query)
        operation = operation_of(self._schema, document, name, variables)
        if all(root.name in _INTROSPECTION for root in operation.roots):
            return self._introspect(operation.roots)
        if operation.writes and self._refusal:
            raise StatusError(405, self._refusal)
        work = partial(self._answer, operation, phantoms, most_bytes)
        return self.database.transact(work, writes=operation.writes)

    def _introspect(self, roots: list[Selection]) -> bytes:
        asked, reply = self._last_introspection
        if roots != asked:
            reply = _object(roots, Introspection(self._schema).answer)
            self._last_introspection = roots, reply
        return reply

    def _answer(
        self, operation: Operation, phantoms: Phantoms, most_bytes: float, connection: Connection
    ) -> bytes:
        self._check_schema(connection)
        introspection, writer = Introspection(self._schema), Writer(connection)

        def answer_root(root: Selection) -> bytes:
            try:
                if root.name in _INTROSPECTION:
                    return introspection.answer(root)
                if operation.writes:
                    return _mutate(connection, writer, root)
                return _query(Read(connection, phantoms), root, most_bytes)
            except IntegrityError as error:
                raise violation(error, root.name) from None
            except QueryError as error:
                error.path = error.path or f"$.selectionSet.{root.name}"
                raise

        return _object(operation.roots, answer_root)

    def _check_schema(self, connection: Connection) -> None:
        """Refuses a request if a copy has changed the models since the file was opened."""
        [version] = connection.execute("PRAGMA schema_version").fetchone()
        is_new = version != self._schema_version
        if is_new and graph_file.header_in(connection).schema != self._models:
            raise StatusError(410, "A copy has changed this local graph's schema. Open it again.")
        self._schema_version = version


def _object(selections: list[Selection], answer: Callable[[Selection], bytes]) -> bytes:
    def member(field: Selection) -> bytes:
        is_type_name = field.name == "__typename"
        value = exact_json.encode(field.parent_type) if is_type_name else answer(field)
        return b'"%b":%b' % (field.alias.encode(), value)

    return b"{%b}" % b",".join(map(member, selections))


def _query(read: Read, root: Selection, most_bytes: float) -> bytes:
    table = root.definition.extensions["table"]
    if root.definition.extensions["action"] == "select":
        return read.rows(table, root, most_bytes)
    count = read.count(table, root)
    return _object(root.children, lambda aggregate: _object(aggregate.children, lambda _: count))


def _mutate(connection: Connection, writer: Writer, root: Selection) -> bytes:
    table: Table = root.definition.extensions["table"]
    arguments, on_conflict = root.arguments, root.arguments.get("on_conflict")

    def rows(selection: Selection, outcome: Outcome) -> bytes:
        return Read(connection, Phantoms.INCLUDE).rows_by_id(table, selection, outcome.ids)

    def response(outcome: Outcome) -> bytes:
        fields, count = root.children, b"%d" % outcome.affected_rows
        return _object(fields, lambda f: rows(f, outcome) if f.name == "returning" else count)

    match root.definition.extensions["action"]:
        case "insert":
            return response(writer.insert(table, arguments["objects"], on_conflict))
        case "insert_one":
            outcome = writer.insert(table, [arguments["object"]], on_conflict)
            return rows(root, outcome)[1:-1] or b"null"
        case "update":
            return response(writer.update(table, arguments["where"], arguments.get("_set") or {}))
        case _:
            ids = writer.matching(table, arguments["where"])
            reply = response(Outcome(ids, len(ids)))
            writer.delete(table, ids)
            return reply
