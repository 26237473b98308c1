"""A Faros V2 graph, behind the interface of `graph_core.graph`."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from itertools import chain
from threading import Lock
from typing import cast

from graphql import IntrospectionQuery, build_client_schema, get_introspection_query

from graph_core.errors import ConfigError, MissingGraphError, RowError
from graph_core.exact_json import Object
from graph_core.faros_v2.client import Client, rows_at
from graph_core.faros_v2.deleter import Deleter
from graph_core.faros_v2.introspection import fetch_schema
from graph_core.faros_v2.paging import KeysetScan
from graph_core.faros_v2.queries import generated_query, parse_query, user_query
from graph_core.faros_v2.writer import Writer
from graph_core.graph import Condition, Scan
from graph_core.http import StatusError
from graph_core.rows import Row
from graph_core.schema import Model, Schema
from graph_core.sizing import RequestSize

_PROBES_PER_REQUEST = 200


class FarosV2:
    def __init__(self, client: Client, expected_tenant: str | None, rows_per_request: int) -> None:
        self._client, self._http = client, client.http
        self._expected_tenant, self._rows_per_request = expected_tenant, rows_per_request
        self._probe_size = RequestSize(_PROBES_PER_REQUEST)
        self._starting = Lock()

    @cached_property
    def _tenant(self) -> str:
        try:
            me = self._http.request("GET", "/users/me")
        except StatusError as error:
            raise ConfigError(f"This is not the address of a Faros API. {error}") from None
        if not isinstance(me, dict) or "tenantId" not in me:
            raise ConfigError(f"{self._http.url} does not answer as a Faros API does.")
        tenant = str(me["tenantId"])
        if self._expected_tenant not in (None, tenant):
            raise ConfigError(
                f"The API key belongs to tenant {tenant}, but tenant_id is "
                f"{self._expected_tenant}. Use that tenant's key."
            )
        return tenant

    @cached_property
    def identity(self) -> str:
        # A local graph's tenant is its UUID, which holds on whichever port it is served.
        if self._tenant.startswith("local:"):
            return self._tenant
        url = self._http.url.replace("://localhost", "://127.0.0.1", 1)
        return f"{url}{self._client.path} (tenant {self._tenant})"

    def check(self) -> None:
        self._tenant  # noqa: B018
        try:
            self._http.request("GET", f"{self._client.path}/statistics", read=bytes)
        except StatusError as error:
            if error.status != 404:
                raise
            raise MissingGraphError(f"There is no graph {self._client.graph}. {error}") from None

    def create(self) -> None:
        self._tenant  # noqa: B018
        self._http.request("PUT", self._client.path, read=bytes)

    def now(self) -> datetime:
        return self._http.server_time()

    @cached_property
    def _document(self) -> Object:
        return cast(Object, self._http.request("GET", f"{self._client.path}/graphql/schema"))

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
            raise RowError(
                f"It matches more than {most} row{'s' * (most != 1)}. If that is meant, raise "
                "max_delete (--max-delete); if not, look for a condition that a typo left out."
            )
        if ids:
            self._writer.ids.clear()
            self._deleter.delete_all(model, ids, where)
        return len(ids)

    def delete_unreferenced(self, model: Model, ids: Sequence[str], where: Condition) -> list[str]:
        self._writer.ids.clear()
        return self._deleter.delete_unreferenced(model, ids, where)

    def commit(self) -> None:
        """Each write has been committed by itself."""
