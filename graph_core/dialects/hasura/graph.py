"""Hasura, behind the interface of `graph_core.dialects.interface`."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from graphql import GraphQLSchema

from graph_core.dialects.hasura import pg_catalog
from graph_core.dialects.hasura.admin_api import AdminApi
from graph_core.dialects.hasura.community import faros_binding, is_faros_model
from graph_core.dialects.hasura.exact_reads import ExactReads
from graph_core.dialects.hasura.pg_catalog import DELETE, INSERT, UPDATE
from graph_core.dialects.hasura.role_writer import RoleWriter
from graph_core.dialects.hasura.roles import SHOWS_A_PART
from graph_core.dialects.hasura.root_fields import namespaces, table_roots
from graph_core.dialects.hasura.sql.deleter import SqlDeleter
from graph_core.dialects.hasura.sql.faros_upserts import FarosUpserts
from graph_core.dialects.hasura.sql.input_rows import SPATIAL_TYPES
from graph_core.dialects.hasura.sql.plain_writer import SqlWriter
from graph_core.dialects.hasura.sql.transaction import Transactions
from graph_core.dialects.hasura.tables import HIDDEN_ROWS, Tables
from graph_core.dialects.hasura.without_sql import refuse_partition
from graph_core.dialects.interface import Condition, Ids, Scan
from graph_core.dialects.tables.bindings import Binding
from graph_core.dialects.tables.graph import TableGraph
from graph_core.dialects.tables.id_cache import Cache
from graph_core.dialects.tables.learned import MAX_CACHED
from graph_core.dialects.tables.write.keys_to_ids import Writer
from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject
from graph_core.http.client import Http, StatusError
from graph_core.http.graphql_client import GraphQLClient, RefusalError
from graph_core.model.rows import Row
from graph_core.model.schema import Model, Schema


class Hasura(TableGraph):
    """A Hasura server. It is read through GraphQL, and written through SQL unless by a role."""

    def __init__(
        self, http: Http, rows_per_request: int, cursor_field: str | None, *, fire_triggers: bool
    ) -> None:
        super().__init__(GraphQLClient(http, "/v1/graphql"), rows_per_request, cursor_field)
        self._http, self._admin = http, AdminApi(http)
        self._role = http.headers.get("x-hasura-role")
        """None if a token decides."""
        self._transactions = Transactions(self._admin, fire_triggers=fire_triggers)

    @property
    def identity(self) -> str:
        return "hasura+" + self._http.url.replace("://localhost", "://127.0.0.1", 1)

    @property
    def instance(self) -> str:
        return self.identity

    @cached_property
    def _metadata(self) -> JsonObject | None:
        """None for a role, and where the metadata API is turned off."""
        try:
            metadata = None if self._role not in (None, "admin") else self._admin.metadata()
        except ConfigError:
            if self._role == "admin":
                raise
            metadata = None  # The token's role is not admin. If it is invalid, GraphQL says so.
        if metadata is None:
            try:
                self._client.execute("query reachable { __typename }")
            except StatusError as error:
                raise ConfigError(
                    f"This is not the address of Hasura. Give it without /v1/graphql. {error}"
                ) from None
            except RefusalError as error:
                raise ConfigError(f"{self._http.url} refuses the headers. {error}") from None
            if self._role == "admin" and "x-hasura-admin-secret" not in self._http.headers:
                raise ConfigError(
                    f"{self._http.url} has its metadata API turned off, so only its admin secret "
                    "can ensure that it shows every row. Set HASURA_ADMIN_SECRET."
                )
        return metadata

    def restriction(self) -> str | None:
        return SHOWS_A_PART if self._metadata is None and self._role != "admin" else None

    def check(self) -> None:
        self._metadata  # noqa: B018

    def create(self) -> None:
        raise ConfigError("graphferry makes no tables in Hasura. Apply your migrations first.")

    @cached_property
    def _types(self) -> GraphQLSchema:
        if self._metadata is None:  # Keys then come from the types, and an outline lacks some.
            return self._client.introspect()
        return self._learned.introspection("types", self._client.introspect)

    @cached_property
    def _tables(self) -> Tables:
        """The tracked tables. Raises ConfigError if a copy would silently miss any of them."""
        sources = self._metadata["sources"] if self._metadata else None
        nested = namespaces(self._types) if sources is None else pg_catalog.namespaces(sources)
        for name in nested:
            raise ConfigError(
                f"Hasura keeps tables under the root field namespace {name}, which graphferry "
                "cannot query. Give their source a prefix instead."
            )
        roots = table_roots(self._types)
        tables = Tables(roots, list(pg_catalog.tracked_tables(self._admin, sources or [])))
        if (count := sum(len(source.get("tables", ())) for source in sources or ())) > len(roots):
            raise ConfigError(
                f"Hasura tracks {count} tables, but graphferry can query only {len(roots)}. Look "
                "for inconsistent metadata, or a source that is not PostgreSQL."
            )
        return tables

    def _describe(self) -> tuple[list[Binding], Schema]:
        tables = self._tables.by_name
        if not tables and self.restriction():
            raise ConfigError(f"{self._http.url} lets this role select no table. Permit it some.")
        if not tables:
            raise ConfigError(f"{self._http.url} tracks no tables. Track them in Hasura first.")
        views = tuple(name for name, t in tables.items() if t.tracked and t.tracked.catalog.is_view)
        models = {name for name, table in tables.items() if is_faros_model(table)}
        bindings = [
            faros_binding(table, self._tables, models)
            if name in models
            else self._tables.plain(table)
            for name, table in tables.items()
            if name not in views and name not in self._tables.covered
        ]
        return bindings, Schema({}, views, self._tables.covered)

    def scan(
        self, model: Model, *, where: Condition | None = None, keys_only: bool = False
    ) -> Scan:
        table = self._tables.by_name[model.name]
        table.check_columns()
        names = [n for n in (model.key if keys_only else model.fields) if n in model.fields]
        if not table.tracked:
            refuse_partition(self._api, table, self._tables.by_name.values())
        # GraphQL fails on a shape that GeoJSON lacks, and SQL will read these anyway.
        spatial = {n for n in names if table.tracked and model.fields[n].type in SPATIAL_TYPES}
        asked = {n: f for n, f in model.fields.items() if n not in spatial or n in model.key}
        scan = super().scan(replace(model, fields=asked), where=where, keys_only=keys_only)
        return self._exact_reads.scan(scan, {name: name for name in names})

    def scan_query(self, query: str) -> Scan:
        scan = super().scan_query(query)
        return self._exact_reads.query(scan, *self.typed_query(query))

    @cached_property
    def _exact_reads(self) -> ExactReads:
        return ExactReads(self, self._api, self._admin, self._tables.by_name)

    def exists(self, probes: Sequence[tuple[str, Condition]]) -> list[bool]:
        for table in (self._tables.by_name[name] for name, _ in probes):
            if table.tracked and table.catalog.hides_rows:  # It may only look empty.
                raise ConfigError(HIDDEN_ROWS.format(table.name))
        return super().exists(probes)

    def _can_count(self, model: str) -> bool:
        table = self._tables.by_name[model]
        is_inexact = table.has_children or (table.tracked and table.catalog.hides_rows)
        return super()._can_count(model) and not is_inexact

    def check_writable(self, models: Collection[str], *, deletes: bool = False) -> None:
        if isinstance(writer := self._plain_writer, RoleWriter):
            # Given the whole schema, the caller does not know yet which tables it will write.
            known = models is not self.schema.models
            names = [n for n in self.schema.models if n in models] if known else writer.writable()
            writer.check(names or models, deletes=deletes)
            return
        tables = (self._tables.by_name[name] for name in self.schema.models if name in models)
        self._transactions.check(tables, INSERT | UPDATE | DELETE * deletes)

    @cached_property
    def _writer(self) -> Writer:
        upserts = FarosUpserts(self._transactions, self._tables.by_name)
        # No id is kept from an earlier run: a relationship may lack the foreign key to refuse it.
        return Writer(self._api, upserts.upsert, self._rows_per_request, Cache(MAX_CACHED))

    @cached_property
    def _plain_writer(self) -> SqlWriter | RoleWriter:
        if self.restriction():
            fires = self._transactions.fire_triggers
            return RoleWriter(self._api, self._types, self._tables.by_name, fire_triggers=fires)
        return SqlWriter(self._api, self._transactions, self._tables.by_name)

    @cached_property
    def _deleter(self) -> SqlDeleter:
        return SqlDeleter(self._api, self._transactions, self._tables.by_name)

    def write_together(self, rows: Sequence[Row]) -> None:
        self.check_writable({row.model for row in rows})
        super().write_together(rows)

    def replace_together(self, rows: Sequence[Row], stale: Ids) -> None:
        if isinstance(writer := self._plain_writer, RoleWriter):
            self.check_writable({row.model for row in rows}, deletes=bool(stale))
            writer.write(rows)
            return
        for names in self._by_database({row.model for row in rows} | stale.keys()):
            own = [row for row in rows if row.model in names]
            writer.replace(own, {name: stale[name] for name in names & stale.keys()})

    def delete_together(self, rows: Ids) -> Ids:
        if self.restriction():
            self.check_writable(rows, deletes=True)
        held: Ids = {}
        for names in self._by_database(rows):
            held |= self._deleter.delete_together({name: rows[name] for name in names})
        return held

    def _by_database(self, models: Iterable[str]) -> Iterable[set[str]]:
        """Groups models by Hasura source, since a statement reaches only one database."""
        sources = defaultdict[str, set[str]](set)
        for name in models:
            sources[self._tables.by_name[name].source].add(name)
        return sources.values()

    def delete(self, model: Model, where: Condition, *, most: int) -> int:
        self.check_writable([model.name], deletes=True)
        return super().delete(model, where, most=most)
