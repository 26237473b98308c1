"""A Faros V1 graph, behind the interface of `graph_core.dialects.interface`."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property, partial
from threading import Lock

from graphql import DocumentNode, GraphQLSchema

from graph_core.dialects.faros_account import FarosGraph
from graph_core.dialects.faros_v1.avro_schema import EntrySchema
from graph_core.dialects.faros_v1.deleter import Deleter
from graph_core.dialects.faros_v1.paging import CursorScan
from graph_core.dialects.faros_v1.query_tree import printed, user_query, with_probes
from graph_core.dialects.faros_v1.reader import Reader
from graph_core.dialects.faros_v1.revisions import Revisions
from graph_core.dialects.faros_v1.schema import NOT_V1, V1Schema
from graph_core.dialects.faros_v1.writer import Writer
from graph_core.dialects.interface import Condition, Refusal, Scan
from graph_core.dialects.nested_lists import without_probes
from graph_core.dialects.user_query import parse_query
from graph_core.errors import ConfigError, ServerError
from graph_core.http.client import Http, StatusError
from graph_core.http.graphql_client import GraphQLClient
from graph_core.http.request_size import RequestSize
from graph_core.model.rows import Row
from graph_core.model.schema import Model, Schema


class FarosV1(FarosGraph):
    """A Faros V1 graph. It is `Staged`: writes and deletions take effect at `commit`."""

    def __init__(
        self, http: Http, name: str, tenant: str | None, rows_per_request: int, lock_expiration: str
    ) -> None:
        super().__init__(http, name, tenant)
        self._client = GraphQLClient(http, f"{self._path}/graphql")
        self._revisions = Revisions(http, self._path, lock_expiration)
        self._rows_per_request = rows_per_request
        self._starting = Lock()

    @property
    def identity(self) -> str:
        """Starts with `v1+`, since a V2 graph of the same name is another graph."""
        return f"v1+{super().identity}"

    def create(self) -> None:
        super().create()
        # Only a graph that is made here gets Faros's models: no write changes a schema.
        headers = {"content-type": "application/graphql"}
        path = f"{self._path}/models?schema=canonical"
        self._http.request("POST", path, headers=headers, read=bytes)

    @cached_property
    def _v1(self) -> V1Schema:
        try:
            reply = self._http.request("GET", f"{self._path}/revisions/entries/schema")
        except StatusError as error:
            raise ConfigError(f"The graph has no entry schema. {NOT_V1} {error}") from None
        try:
            return V1Schema(self._client.introspect(), EntrySchema(reply["schema"]))
        except (KeyError, TypeError, AttributeError) as error:
            raise ServerError("The server's schema is not that of a Faros V1 graph.") from error

    @property
    def schema(self) -> Schema:
        return self._v1.schema

    @cached_property
    def _reader(self) -> Reader:
        return Reader(self._client, self._v1, self._rows_per_request)

    def exists(self, probes: Sequence[tuple[str, Condition]]) -> list[bool]:
        return self._reader.exists(probes)

    def count(self, probes: Sequence[tuple[str, Condition]]) -> list[int | None]:
        """V1's connections have no total, so only an empty model can be counted."""
        has_rows = self.exists([(model, {}) for model, _ in probes])
        return [None if found else 0 for found in has_rows]

    def scan(
        self, model: Model, *, where: Condition | None = None, keys_only: bool = False
    ) -> Scan:
        """Plans a read of a model. V1 lists no phantoms: they show only in references."""
        return self._reader.scan(model, where or {}, keys_only=keys_only)

    def scan_query(self, query: str) -> Scan:
        asked = user_query(parse_query(query), self._v1.types)
        return CursorScan(
            self._client,
            RequestSize(self._rows_per_request),
            asked.model,
            path=tuple(step.name for step in asked.path[:-1]),
            selection=printed(with_probes(asked.nodes.children)),
            filter=asked.filter,
            to_row=partial(without_probes, asked.model),
            nested=asked.nested,
            limit=asked.limit,
        )

    def typed_query(self, query: str) -> tuple[DocumentNode, GraphQLSchema]:
        return parse_query(query), self._v1.types

    @cached_property
    def _writer(self) -> Writer:
        return Writer(self._v1, self._reader, self._revisions)

    @cached_property
    def _deleter(self) -> Deleter:
        return Deleter(self._v1, self._reader, self._writer.pending)

    def check_writable(self, models: Collection[str], *, deletes: bool = False) -> None:
        """Checks nothing, since what V1 refuses depends on the rows."""

    def write(self, model: Model, rows: Sequence[Row]) -> None:
        with self._starting:
            writer = self._writer
        writer.write(model, rows)

    def delete(self, model: Model, where: Condition, *, most: int) -> int:
        return self._deleter.delete(model, where, most=most)

    def delete_unreferenced(self, model: Model, ids: Sequence[str], where: Condition) -> list[str]:
        return self._deleter.delete_unreferenced(model, ids, where)

    def refusals(self) -> Iterator[Refusal]:
        return self._writer.refusals()

    def commit(self) -> None:
        self._writer.commit()
