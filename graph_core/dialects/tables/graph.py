"""What Faros V2 and Hasura share in reading and writing tables."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property, partial
from itertools import chain
from threading import Lock

from graphql import DocumentNode, GraphQLSchema

from graph_core.dialects.cursors import with_cursor
from graph_core.dialects.interface import Condition, Glimpse, Graph, Ids, Scan
from graph_core.dialects.tables.api import Api
from graph_core.dialects.tables.bindings import Binding
from graph_core.dialects.tables.learned import Caches, Learned
from graph_core.dialects.tables.read.generated_query import generated_query
from graph_core.dialects.tables.read.glance import OUTLINE, glimpses
from graph_core.dialects.tables.read.ids_to_keys import ReferenceKeys
from graph_core.dialects.tables.read.queries import user_query, with_model_names
from graph_core.dialects.tables.read.scan import KeysetScan
from graph_core.dialects.tables.write.delete import Deleter
from graph_core.dialects.tables.write.keys_to_ids import Writer
from graph_core.dialects.tables.write.plain_writer import PlainWriter
from graph_core.dialects.user_query import parse_query
from graph_core.errors import OverloadError, TooLargeError, TooManyMatchesError
from graph_core.http.graphql_client import GraphQLClient, RefusalError
from graph_core.http.request_size import RequestSize
from graph_core.model.rows import Row
from graph_core.model.schema import Model, Schema

log = logging.getLogger(__name__)

_PROBES_PER_REQUEST, _MODELS_PER_GLANCE = 200, 300


class TableGraph(ABC):
    """The base of the Hasura-style dialects. It implements `Graph`, except for the connection."""

    def __init__(
        self, client: GraphQLClient, rows_per_request: int, cursor_field: str | None
    ) -> None:
        self._client = self._scan_client = self._query_client = client
        self._rows_per_request, self._cursor_field = rows_per_request, cursor_field
        self._probe_size = RequestSize(_PROBES_PER_REQUEST)
        self._glance_size = RequestSize(_MODELS_PER_GLANCE)
        self._starting, self._learned = Lock(), Learned()

    @property
    @abstractmethod
    def instance(self) -> str: ...

    @abstractmethod
    def _describe(self) -> tuple[list[Binding], Schema]:
        """Fetches the models' bindings, and a schema that names only the views and partitions."""

    @cached_property
    def _api(self) -> Api:
        described, others = self._describe()
        schema = replace(others, models={b.model.name: b.model for b in described})
        schema = with_cursor(schema, self._cursor_field)
        bindings = {b.model.name: replace(b, model=schema.models[b.model.name]) for b in described}
        return Api(self._client, schema, bindings)

    @property
    def schema(self) -> Schema:
        return self._api.schema

    def close(self) -> None:
        self._client.http.close()

    def now(self) -> datetime:
        return self._client.http.server_time()

    def exists(self, probes: Sequence[tuple[str, Condition]]) -> list[bool]:
        return list(chain.from_iterable(self._probe_size.each(probes, self._probe)))

    def _probe(self, probes: Sequence[tuple[str, Condition]]) -> list[bool]:
        selects = [
            (model, where, next(iter(self._api.bindings[model].ids.columns), "__typename"))
            for model, where in probes
        ]
        found = self._api.select_each("exists", selects, most=1, can_shrink=len(probes) > 1)
        return list(map(bool, found))

    def count(self, probes: Sequence[tuple[str, Condition]]) -> list[int | None]:
        asked = {place: probe for place, probe in enumerate(probes) if self._can_count(probe[0])}
        parts = RequestSize(_PROBES_PER_REQUEST).each(list(asked.values()), self._count)
        counts = dict(zip(asked, chain.from_iterable(parts), strict=True))
        return [counts.get(place) for place in range(len(probes))]

    def _can_count(self, model: str) -> bool:
        return self._api.bindings[model].aggregate is not None

    def _count(self, probes: Sequence[tuple[str, Condition]]) -> Sequence[int | None]:
        try:
            return self._api.count_each(probes)
        except (OverloadError, RefusalError) as error:
            # After a timeout, smaller requests would only keep a busy server busier.
            if isinstance(error, TooLargeError) and len(probes) > 1:
                raise
            log.debug("Rows were not counted. %s", error)
            return [None] * len(probes)

    def outline(self) -> object:
        return self._client.execute(OUTLINE)

    def learn_from(self, other: Graph) -> None:
        assert isinstance(other, TableGraph)
        self._learned = other._learned

    @cached_property
    def _caches(self) -> Caches:
        return self._learned.caches(self.instance, self.schema)

    def glance(
        self, models: Sequence[str], since: datetime | None, *, totals: bool
    ) -> list[Glimpse]:
        # Where the scans go: a change that a replica gets late must show late here too.
        api = Api(self._scan_client, self.schema, self._api.bindings)
        ask = partial(glimpses, api, since, set(filter(self._can_count, models)), totals)
        return list(chain.from_iterable(self._glance_size.each(models, ask)))

    def scan(
        self, model: Model, *, where: Condition | None = None, keys_only: bool = False
    ) -> Scan:
        is_hashed = not (model.is_plain or self._api.bindings[model.name].has_ambiguous_ids)
        keys = self._reference_keys if is_hashed else None
        query = generated_query(self._api, model, where, keys, keys_only=keys_only)
        return KeysetScan(self._scan_client, self._api, query, self._rows_per_request)

    def among(self, model: Model, ids: Sequence[str]) -> Condition:
        return self._api.bindings[model.name].ids.among(ids)

    def between(self, model: Model, after: str | None, through: str | None) -> Condition:
        ids = self._api.bindings[model.name].ids
        ends = ((ids.after, after), (ids.through, through))
        return {"_and": [test(ids.position(None, [end])) for test, end in ends if end is not None]}

    def referring_to(self, model: Model, ids: Sequence[str]) -> list[tuple[str, Condition]]:
        return Deleter(self._api).referring_to(model, ids)

    @cached_property
    def _reference_keys(self) -> ReferenceKeys:
        return ReferenceKeys(self._api, self._caches.keys)

    def scan_query(self, query: str) -> Scan:
        checked = user_query(parse_query(query), self._types, self._api)
        return KeysetScan(self._query_client, self._api, checked, self._rows_per_request)

    def typed_query(self, query: str) -> tuple[DocumentNode, GraphQLSchema]:
        return with_model_names(parse_query(query), self._types, self._api), self._types

    @cached_property
    def _types(self) -> GraphQLSchema:
        ask = partial(self._client.introspect, descriptions=False)
        return self._learned.introspection("types", ask)

    @cached_property
    def _writer(self) -> Writer:
        return Writer(self._api, self._api.upsert, self._rows_per_request, self._caches.ids)

    @cached_property
    def _plain_writer(self) -> PlainWriter:
        return PlainWriter(self._api)

    @cached_property
    def _deleter(self) -> Deleter:
        return Deleter(self._api)

    def check_writable(self, models: Collection[str], *, deletes: bool = False) -> None:  # noqa: B027
        """Checks nothing. A subclass may know of limits."""

    def write(self, model: Model, rows: Sequence[Row]) -> str | None:
        if model.is_plain:
            self.write_together(rows)
            return None
        with self._starting:
            writer = self._writer
        return writer.write(model, rows)

    def write_together(self, rows: Sequence[Row]) -> None:
        with self._starting:
            writer = self._plain_writer
        writer.write(rows)

    def has_written(self, key: bytes) -> bool:
        return self._plain_writer.written.has(key)

    def delete(self, model: Model, where: Condition, *, most: int) -> int:
        ids = [row_id for row_id, _ in self._api.select(model.name, where, most=most + 1)]
        if len(ids) > most:
            raise TooManyMatchesError(most)
        if not ids:
            return 0
        self._writer.ids.clear()
        return self._deleter.delete_all(model, ids, where)

    def delete_unreferenced(self, model: Model, ids: Sequence[str], where: Condition) -> list[str]:
        self._writer.ids.clear()
        return self._deleter.delete_unreferenced(model, ids, where)

    def delete_together(self, rows: Ids) -> Ids:
        return self._deleter.delete_together(rows)

    def commit(self) -> None:  # noqa: B027
        """Does nothing, since each write commits by itself."""
