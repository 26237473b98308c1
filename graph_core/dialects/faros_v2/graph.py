"""A Faros V2 graph, behind the interface of `graph_core.dialects.interface`."""

import uuid
from dataclasses import replace
from functools import cached_property
from typing import cast

from graph_core.dialects.faros_account import FarosGraph
from graph_core.dialects.faros_v2.introspection import fetch_bindings
from graph_core.dialects.interface import Scan
from graph_core.dialects.tables.bindings import Binding
from graph_core.dialects.tables.graph import TableGraph
from graph_core.dialects.tables.write.delete import Deleter
from graph_core.dialects.user_query import parse_query, selected_fields
from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject
from graph_core.http.client import Http
from graph_core.http.graphql_client import GraphQLClient
from graph_core.model.floats import with_single_floats
from graph_core.model.schema import Schema


class FarosV2(FarosGraph, TableGraph):
    """A Faros V2 graph, or a local graph, which serves the same API."""

    def __init__(
        self, http: Http, name: str, tenant: str | None, rows_per_request: int, cursor: str | None
    ) -> None:
        FarosGraph.__init__(self, http, name, tenant)
        graphql = f"{self._path}/graphql?phantoms=include"
        # A replica might hide what was just written, so only scans may go to one.
        primary = GraphQLClient(http, graphql, {"noStaleReads": True})
        TableGraph.__init__(self, primary, rows_per_request, cursor)
        self._scan_client = GraphQLClient(http, graphql)
        # A user's query gives what it gives in Faros, where phantoms show only when referred to.
        self._query_client = GraphQLClient(http, f"{graphql}-nested-only")

    @cached_property
    def _document(self) -> JsonObject:
        return cast(JsonObject, self._http.request("GET", f"{self._path}/graphql/schema"))

    def _describe(self) -> tuple[list[Binding], Schema]:
        def ask(query: str) -> JsonObject:
            return self._learned.introspection(query, lambda: self._client.execute(query))

        bindings = fetch_bindings(ask, self._document)
        if not self.identity.startswith("local:"):
            bindings = [replace(b, model=with_single_floats(b.model)) for b in bindings]
        return bindings, Schema({})

    def scan_query(self, query: str) -> Scan:
        scan = super().scan_query(query)
        # Only a local graph has absent fields. They read as null, which would mislead a query.
        for name in selected_fields(parse_query(query), self._types):
            if name in self._document.get("absentFields", ()):
                raise ConfigError(
                    f"The query selects {name}, which its server computes and a local graph does "
                    "not hold. Leave it out, or query that server."
                )
        return scan

    @cached_property
    def _deleter(self) -> Deleter:
        if "set_ctx_result" not in self._document.get("tableNames", ()):
            return Deleter(self._api)
        # A graph that keeps history groups the deletions of one run under a session.
        return Deleter(self._api, f'ctx: setCtx(args: {{session: "{uuid.uuid4()}"}}) {{ success }}')
