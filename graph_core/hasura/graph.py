"""Hasura, behind the interface of `graph_core.graph`."""

from collections.abc import Sequence
from functools import cached_property

from graphql import GraphQLSchema

from graph_core.errors import ConfigError
from graph_core.exact_json import Object
from graph_core.hasura.admin import Admin
from graph_core.hasura.catalog import source_namespaces, tracked_tables
from graph_core.hasura.community import faros_binding, is_faros_model
from graph_core.hasura.roots import namespaces, table_roots
from graph_core.hasura.tables import Tables
from graph_core.hasura.writer import DatabaseWriter
from graph_core.http import Http, StatusError
from graph_core.rows import Row
from graph_core.schema import Model
from graph_core.table_api.api import Binding
from graph_core.table_api.client import Client
from graph_core.table_api.graph import TableGraph
from graph_core.table_api.plain_writer import PlainWriter


class Hasura(TableGraph):
    def __init__(
        self, http: Http, rows_per_request: int, cursor_field: str | None, *, has_secret: bool
    ) -> None:
        super().__init__(Client(http, "/v1/graphql"), rows_per_request, cursor_field)
        self._http, self._admin, self._has_secret = http, Admin(http), has_secret

    @property
    def identity(self) -> str:
        return "hasura+" + self._http.url.replace("://localhost", "://127.0.0.1", 1)

    @property
    def instance(self) -> str:
        return self.identity

    @cached_property
    def _metadata(self) -> Object | None:
        metadata = self._admin.metadata()
        if metadata is None:
            try:
                self._client.execute("query reachable { __typename }")
            except StatusError as error:
                raise ConfigError(
                    f"This is not the address of Hasura. Give it without /v1/graphql. {error}"
                ) from None
            if not self._has_secret:
                raise ConfigError(
                    f"{self._http.url} has its metadata API turned off, so only its admin secret "
                    "can ensure that it shows every row. Set HASURA_ADMIN_SECRET."
                )
        return metadata

    def check(self) -> None:
        self._metadata  # noqa: B018

    def create(self) -> None:
        raise ConfigError("graphferry makes no tables in Hasura. Apply your migrations first.")

    @cached_property
    def _types(self) -> GraphQLSchema:
        return self._introspect(descriptions=True)

    @cached_property
    def _tables(self) -> Tables:
        """Raises rather than let a copy pass over tables that it cannot see."""
        sources = self._metadata["sources"] if self._metadata else None
        nested = namespaces(self._types) if sources is None else list(source_namespaces(sources))
        if nested:
            raise ConfigError(
                f"Hasura keeps tables under the root field namespace {nested[0]}, which graphferry "
                "cannot query. Give their source a prefix instead."
            )
        roots = table_roots(self._types)
        tables = Tables(roots, list(tracked_tables(self._admin, sources or [])))
        if (count := sum(len(source.get("tables", ())) for source in sources or ())) > len(roots):
            raise ConfigError(
                f"Hasura tracks {count} tables, but graphferry can query only {len(roots)}. Look "
                "for inconsistent metadata, or a source that is not PostgreSQL."
            )
        return tables

    def _describe(self) -> tuple[list[Binding], tuple[str, ...]]:
        tables = self._tables.by_name
        if not tables:
            raise ConfigError(f"{self._http.url} tracks no tables. Track them in Hasura first.")
        views = tuple(name for name, t in tables.items() if t.tracked and t.tracked.facts.is_view)
        models = {name for name, table in tables.items() if is_faros_model(table)}
        bindings = [
            faros_binding(table, self._tables, models)
            if name in models
            else self._tables.plain(table)
            for name, table in tables.items()
            if name not in views
        ]
        return bindings, views

    @cached_property
    def _plain_writer(self) -> PlainWriter:
        return DatabaseWriter(self._api, self._admin, self._tables.by_name)

    def write_together(self, rows: Sequence[Row]) -> None:
        for name in {row.model for row in rows}:
            self._check_writable(name)
        super().write_together(rows)

    def _before_deleting(self, model: Model) -> None:
        super()._before_deleting(model)
        self._check_writable(model.name)
        tracked = self._tables.by_name[model.name].tracked
        if tracked and (hidden := tracked.facts.untracked_dependents):
            raise ConfigError(
                f"Deleting from {model.name} could change rows of {', '.join(hidden)}, which "
                "Hasura does not track. Track them, so that what refers to a row can be seen."
            )

    def _check_writable(self, name: str) -> None:
        if self._tables.by_name[name].tracked is None:
            raise ConfigError(
                f"{name} can only be read. To write it, graphferry must see its foreign keys and "
                "sequences, which takes PostgreSQL, and `metadata` in HASURA_GRAPHQL_ENABLED_APIS."
            )
