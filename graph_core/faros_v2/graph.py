"""A Faros V2 graph, behind the interface of `graph_core.graph`."""

import uuid
from functools import cached_property
from typing import cast

from graph_core.exact_json import Object
from graph_core.faros_api import FarosGraph
from graph_core.faros_v2.introspection import fetch_bindings
from graph_core.http import Http
from graph_core.schema import Schema
from graph_core.table_api.bindings import Binding
from graph_core.table_api.client import Client
from graph_core.table_api.deleter import Deleter
from graph_core.table_api.graph import TableGraph


class FarosV2(FarosGraph, TableGraph):
    def __init__(
        self,
        http: Http,
        graph: str,
        expected_tenant: str | None,
        rows_per_request: int,
        cursor_field: str | None,
    ) -> None:
        FarosGraph.__init__(self, http, graph, expected_tenant)
        graphql = f"{self._path}/graphql?phantoms=include"
        # A replica might hide what was just written, so only scans may go to one.
        primary = Client(http, graphql, {"noStaleReads": True})
        TableGraph.__init__(self, primary, rows_per_request, cursor_field)
        self._scan_client = Client(http, graphql)
        # A user's query gives what it gives in Faros, where phantoms show only when referred to.
        self._query_client = Client(http, f"{graphql}-nested-only")

    @cached_property
    def _document(self) -> Object:
        return cast(Object, self._http.request("GET", f"{self._path}/graphql/schema"))

    def _describe(self) -> tuple[list[Binding], Schema]:
        return fetch_bindings(self._client, self._document), Schema({})

    @cached_property
    def _deleter(self) -> Deleter:
        if "set_ctx_result" not in self._document.get("tableNames", ()):
            return Deleter(self._api)
        # A graph that keeps history groups the deletions of one run under a session.
        return Deleter(self._api, f'ctx: setCtx(args: {{session: "{uuid.uuid4()}"}}) {{ success }}')
