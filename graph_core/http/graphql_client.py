"""A GraphQL client that keeps every digit, and tells retryable errors from refusals."""

from functools import lru_cache
from typing import Any

import gql
import graphql
from gql.transport import Transport
from graphql import DocumentNode, ExecutionResult, GraphQLSchema, OperationType

from graph_core.errors import ServerError
from graph_core.exact_json import JsonObject
from graph_core.http.attempt import SlowError, TransientError
from graph_core.http.client import Http, read_json
from graph_core.http.request_size import PAGE_BYTES

_DEADLOCK, _NOT_SERIALIZABLE, _STATEMENT_TIMEOUT = "40P01", "40001", "57014"


def _text_at(value: Any, *path: str) -> str:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, str) else ""


class RefusalError(ServerError):
    """A reply with `errors`. Any data beside them is incomplete, and is not used."""

    def __init__(self, error: Any) -> None:
        self.code = _text_at(error, "extensions", "code")
        self.sql_state = _text_at(error, "extensions", "internal", "error", "status_code")
        self.is_timeout = self.sql_state == _STATEMENT_TIMEOUT
        cause = _text_at(error, "extensions", "internal", "error", "message")
        message = _text_at(error, "message") or str(error)
        self.reason = f"{message}: {cause}" if cause else message
        super().__init__(f"The server answered with an error: {self.reason.rstrip('.')}.")

    def retryable_or_self(self) -> ServerError:
        """Returns a retryable error for a deadlock, conflict or timeout, and else this error."""
        if self.sql_state in (_DEADLOCK, _NOT_SERIALIZABLE):
            return TransientError(str(self))
        return SlowError(str(self)) if self.is_timeout else self


def read_data(content: bytes) -> JsonObject:
    match read_json(content):
        case {"errors": [first, *_]} | {"errors": dict() | str() as first}:
            raise RefusalError(first).retryable_or_self()
        case {"data": dict(data)}:
            return data
    raise ServerError("The server answered with neither data nor errors.")


class _ExactTransport(Transport):
    """Sends through `Http`, since gql's own transport would round numbers in both directions."""

    def __init__(self, http: Http, path: str) -> None:
        self._http, self._path = http, path

    def execute(self, request: gql.GraphQLRequest, *_: Any, **options: Any) -> ExecutionResult:
        """The option `text` is the query as written. gql would print it anew for each request."""
        values = request.variable_values
        body = {"query": options.pop("text")} | ({"variables": values} if values else {})
        # A mutation has run by the time that its reply comes, so that one is always read.
        operation = graphql.get_operation_ast(request.document)
        is_read = operation and operation.operation is OperationType.QUERY
        options["most_bytes"] = PAGE_BYTES if is_read and options["can_shrink"] else None
        data = self._http.request("POST", self._path, body, read=read_data, **options)
        return ExecutionResult(data)


@lru_cache(maxsize=1024)
def _parsed(query: str) -> DocumentNode:
    return graphql.parse(query, no_location=True)


class GraphQLClient:
    """Sends GraphQL requests to one path of a server."""

    def __init__(self, http: Http, path: str, always: JsonObject | None = None) -> None:
        """`always` has variables that every request carries, for a gateway to read."""
        self.http, self._always = http, always or {}
        self._session = gql.Client(transport=_ExactTransport(http, path)).connect_sync()

    def execute(
        self, query: str, variables: JsonObject | None = None, *, can_shrink: bool = False
    ) -> JsonObject:
        values = (variables or {}) | self._always
        request = gql.GraphQLRequest(_parsed(query), variable_values=values)
        data: JsonObject = self._session.execute(request, text=query, can_shrink=can_shrink)
        return data

    def introspect(self, *, descriptions: bool = True) -> GraphQLSchema:
        reply: Any = self.execute(graphql.get_introspection_query(descriptions=descriptions))
        return graphql.build_client_schema(reply, assume_valid=True)


def rows_at(data: JsonObject, name: str) -> list[JsonObject]:
    """Returns a reply's list of rows. A missing list is an error, never an empty one."""
    rows = data.get(name)
    if type(rows) is not list:
        raise ServerError(f"The server's reply has no list of rows for {name}.")
    return rows
