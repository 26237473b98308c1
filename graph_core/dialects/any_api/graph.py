"""Any GraphQL API as a graph to read."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from functools import cached_property, partial
from itertools import compress
from typing import Any, NoReturn

from graphql import DocumentNode, GraphQLSchema

from graph_core.dialects.any_api.api import Api
from graph_core.dialects.any_api.conditions import is_about_changes, meets
from graph_core.dialects.any_api.plan.keys import Keys
from graph_core.dialects.any_api.plan.rows import Rows
from graph_core.dialects.any_api.plan.user_query import UserPlan
from graph_core.dialects.any_api.plan.whole_api import WholeApi
from graph_core.dialects.any_api.read.peek import empty_lists, totals
from graph_core.dialects.any_api.read.scan import ApiScan
from graph_core.dialects.any_api.reading import Reading
from graph_core.dialects.interface import Condition, Scan, Span
from graph_core.dialects.user_query import parse_query
from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject
from graph_core.model.rows import Row
from graph_core.model.schema import Model, Schema


class AnyApi:
    """The `graphql+` dialect."""

    def __init__(self, api: Api, page_size: int, reading: Reading) -> None:
        self.api, self._page_size, self._reading = api, page_size, reading

    @property
    def identity(self) -> str:
        return "graphql+" + self.api.http.url.replace("://localhost", "://127.0.0.1", 1)

    @property
    def instance(self) -> str:
        return self.identity

    @cached_property
    def schema(self) -> Schema:
        """With a query, this is the one model of its rows."""
        if isinstance(self._plan, UserPlan):
            return Schema({self._plan.model.name: self._plan.model}, is_partial=True)
        return self._plan.schema(self._have_rows)

    def check(self) -> None:
        self.api.query("{ __typename }")

    def create(self) -> None:
        self._refuse("create a graph")

    def close(self) -> None:
        self.api.http.close()

    def now(self) -> datetime:
        return self.api.http.server_time()

    def exists(self, probes: Sequence[tuple[str, Condition]]) -> list[bool]:
        """Reads a model until its conditions are met. There may always be rows since a time."""
        found = {n for n, (_, where) in enumerate(probes) if is_about_changes(where)}
        plain = [n for n, (_, where) in enumerate(probes) if not where]
        found.update(compress(plain, self._have_rows([probes[n][0] for n in plain])))
        waiting = defaultdict[str, dict[int, Condition]](dict)
        for number, (name, where) in enumerate(probes):
            if where and number not in found:
                waiting[name][number] = where
        for name, conditions in waiting.items():
            for page in self.scan(self.schema.models[name]).pages(Span()):
                for number, where in conditions.items():
                    if number not in found and any(meets(where, row) for row in page.rows):
                        found.add(number)
                if found.issuperset(conditions):
                    break
        return [number in found for number in range(len(probes))]

    def count(self, probes: Sequence[tuple[str, Condition]]) -> list[int | None]:
        # Several lists of one model may overlap.
        names = [name for name, where in probes if not where and len(self._queries(name)) == 1]
        counts = dict(
            zip(names, totals(self.api, [self._queries(n)[0] for n in names]), strict=True)
        )
        return [None if where else counts.get(name) for name, where in probes]

    def scan(
        self, model: Model, *, where: Condition | None = None, keys_only: bool = False
    ) -> Scan:
        plan = self._plan
        queries = plan.since if isinstance(plan, UserPlan) else lambda _: plan.queries[model.name]
        keep = partial(meets, where) if where else None
        return ApiScan(self.api, model, queries, self._page_size, self._reading.checks_totals, keep)

    def scan_query(self, query: str) -> Scan:
        if query != self._reading.query:
            return AnyApi(
                self.api, self._page_size, self._reading._replace(query=query)
            ).scan_query(query)
        [model] = self.schema.models.values()
        return self.scan(model)

    def typed_query(self, query: str) -> tuple[DocumentNode, GraphQLSchema]:
        return parse_query(query), self.api.types

    def check_writable(self, models: Collection[str], *, deletes: bool = False) -> None:
        self._refuse("write rows. Give a mutation for them, with --mutation FILE")

    def write(self, model: Model, rows: Sequence[Row]) -> str | None:
        self._refuse("write rows. Give a mutation for them, with --mutation FILE")

    def delete(self, model: Model, where: Condition, *, most: int) -> int:
        self._refuse("delete rows")

    def delete_unreferenced(self, model: Model, ids: Sequence[str], where: Condition) -> list[str]:
        self._refuse("delete rows")

    def commit(self) -> None:
        """Nothing is staged."""

    def graphql_schema(self) -> GraphQLSchema:
        return self.api.types

    def mutate(self, request: JsonObject, *, repeatable: bool) -> Any:
        return self.api.http.request("POST", "", request, repeatable=repeatable)

    @cached_property
    def _plan(self) -> UserPlan | WholeApi:
        query, variables, named, cursor_field, *_ = self._reading
        keys = Keys(self.api.types, named)
        return WholeApi(keys) if query is None else UserPlan(keys, query, variables, cursor_field)

    def _queries(self, name: str) -> list[Rows]:
        plan = self._plan
        return plan.since(None) if isinstance(plan, UserPlan) else plan.queries[name]

    def _have_rows(self, names: Sequence[str]) -> list[bool]:
        empty = set(empty_lists(self.api, [rows for name in names for rows in self._queries(name)]))
        return [not empty.issuperset(self._queries(name)) for name in names]

    def _refuse(self, action: str) -> NoReturn:
        raise ConfigError(f"A graphql+ API has no standard way to {action}.")
