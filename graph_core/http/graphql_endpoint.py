"""GraphQL requests to one address."""

from graphql import DocumentNode

from graph_core.errors import ServerError
from graph_core.exact_json import JsonObject
from graph_core.http.client import Http
from graph_core.http.graphql_client import GraphQLClient


class Client:
    def __init__(self, http: Http, path: str, standing: JsonObject | None = None) -> None:
        """`standing` are variables that every request carries, for a gateway to read."""
        self.http, self._path, self._standing = http, path, standing or {}
        self._graphql = GraphQLClient(http)

    def execute(
        self,
        query: str | DocumentNode,
        variables: JsonObject | None = None,
        *,
        can_shrink: bool = False,
    ) -> JsonObject:
        variables = (variables or {}) | self._standing
        return self._graphql.execute(self._path, query, variables, can_shrink=can_shrink)


def rows_at(data: JsonObject, name: str) -> list[JsonObject]:
    """A missing list must not pass for an empty one."""
    rows = data.get(name)
    if type(rows) is not list:
        raise ServerError(f"The server's reply has no list of rows for {name}.")
    return rows
