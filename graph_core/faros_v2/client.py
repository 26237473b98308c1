"""GraphQL requests to one V2 graph."""

from typing import Literal

from graphql import DocumentNode

from graph_core.errors import ServerError
from graph_core.exact_json import Object
from graph_core.faros_api import graph_path
from graph_core.graphql_client import GraphQLClient
from graph_core.http import Http

Phantoms = Literal["include", "include-nested-only"]


class Client:
    def __init__(self, http: Http, graph: str) -> None:
        self.http, self.graph = http, graph
        self._graphql = GraphQLClient(http)

    def execute(
        self,
        query: str | DocumentNode,
        variables: Object | None = None,
        *,
        phantoms: Phantoms = "include",
        can_shrink: bool = False,
        from_primary: bool = True,
    ) -> Object:
        """`from_primary` keeps a replica from hiding what was just written."""
        if from_primary:
            variables = {**(variables or {}), "noStaleReads": True}
        path = f"{graph_path(self.graph)}/graphql?phantoms={phantoms}"
        return self._graphql.execute(path, query, variables, can_shrink=can_shrink)


def rows_at(data: Object, name: str) -> list[Object]:
    """A missing list must not pass for an empty one."""
    rows = data.get(name)
    if type(rows) is not list:
        raise ServerError(f"The server's reply has no list of rows for {name}.")
    return rows
