"""A Faros V2 graph, behind the interface of `graph_core.graph`."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from threading import Lock
from typing import cast

from graphql import IntrospectionQuery, build_client_schema, get_introspection_query

from graph_core.errors import TooManyMatchesError
from graph_core.exact_json import Object
from graph_core.faros_api import FarosGraph
from graph_core.faros_v2.client import Client, rows_at
from graph_core.faros_v2.deleter import Deleter
from graph_core.faros_v2.introspection import fetch_schema
from graph_core.faros_v2.paging import KeysetScan
from graph_core.faros_v2.queries import generated_query, user_query
from graph_core.faros_v2.writer import Writer
from graph_core.graph import Condition, Scan
from graph_core.query_text import parse_query
from graph_core.rows import Row
from graph_core.schema import Model, Schema
from graph_core.sizing import RequestSize

_PROBES_PER_REQUEST = 200


class FarosV2(FarosGraph):
    def __init__(self, client: Client, expected_tenant: str | None, rows_per_request: int) -> None:
        super().__init__(client.http, client.graph, expected_tenant)
        self._client, self._rows_per_request = client, rows_per_request
        self._probe_size = RequestSize(_PROBES_PER_REQUEST)
        self._starting = Lock()

    @cached_property
    def _document(self) -> Object:
        return cast(Object, self._http.request("GET", f"{self._path}/graphql/schema"))

    @cached_property
    def schema(self) -> Schema:
        return fetch_schema(self._client, self._document)

    def exists(self, probes: Sequence[tuple[str, Condition]]) -> list[bool]:
        return list(chain.from_iterable(self._probe_size.each(probes, self._probe)))

    def _probe(self, probes: Sequence[tuple[str, Condition]]) -> list[bool]:
        named = {f"p{place}": probe for place, probe in enumerate(probes)}
        declared = " ".join(f"${n}: {model}_bool_exp!" for n, (model, _) in named.items())
        roots = " ".join(f"{n}: {m}(where: ${n}, limit: 1) {{ id }}" for n, (m, _) in named.items())
        data = self._client.execute(
            f"query exists({declared}) {{ {roots} }}",
            {name: where for name, (_, where) in named.items()},
            can_shrink=len(probes) > 1,
        )
        return [bool(rows_at(data, name)) for name in named]

    def scan(
        self, model: Model, *, where: Condition | None = None, keys_only: bool = False
    ) -> Scan:
        query = generated_query(self.schema, model, keys_only=keys_only)
        size = self._rows_per_request
        return KeysetScan(
            self._client, model, query, page_size=size, phantoms="include", where=where
        )

    def scan_query(self, query: str) -> Scan:
        document = parse_query(query)
        introspection = self._client.execute(get_introspection_query(descriptions=False))
        types = build_client_schema(cast(IntrospectionQuery, introspection), assume_valid=True)
        checked = user_query(document, types, self.schema)
        model, size = self.schema.models[checked.root.name.value], self._rows_per_request
        # A user's query gives what it gives in Faros, where phantoms show only when referred to.
        return KeysetScan(
            self._client, model, checked, page_size=size, phantoms="include-nested-only"
        )

    @cached_property
    def _writer(self) -> Writer:
        return Writer(self._client, self.schema, self._rows_per_request)

    @cached_property
    def _deleter(self) -> Deleter:
        has_sessions = "set_ctx_result" in self._document.get("tableNames", ())
        return Deleter(self._client, self.schema, has_sessions=has_sessions)

    def write(self, model: Model, rows: Sequence[Row]) -> str | None:
        with self._starting:
            writer = self._writer
        return writer.write(model, rows)

    def delete(self, model: Model, where: Condition, *, most: int) -> int:
        ids = self._deleter.matching(model, where, most=most + 1)
        if len(ids) > most:
            raise TooManyMatchesError(most)
        if ids:
            self._writer.ids.clear()
            self._deleter.delete_all(model, ids, where)
        return len(ids)

    def delete_unreferenced(self, model: Model, ids: Sequence[str], where: Condition) -> list[str]:
        self._writer.ids.clear()
        return self._deleter.delete_unreferenced(model, ids, where)

    def commit(self) -> None:
        """Each write has been committed by itself."""
