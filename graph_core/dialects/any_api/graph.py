"""Any GraphQL API as a graph to read."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, NoReturn

from graphql import DocumentNode, GraphQLSchema

from graph_core.dialects.any_api.api import Api
from graph_core.dialects.interface import Condition, Scan
from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject
from graph_core.model.rows import Row
from graph_core.model.schema import Model, Schema


class AnyApi:
    """The `graphql+` dialect."""

    def __init__(self, api: Api, page_size: int) -> None:
        self.api, self._page_size = api, page_size

    @property
    def identity(self) -> str:
        return "graphql+" + self.api.http.url.replace("://localhost", "://127.0.0.1", 1)

    @property
    def instance(self) -> str:
        return self.identity

    @property
    def schema(self) -> Schema:
        return Schema({})

    def check(self) -> None:
        self.api.query("{ __typename }")

    def create(self) -> None:
        self._refuse("create a graph")

    def now(self) -> datetime:
        return self.api.http.server_time()

    def exists(self, probes: Sequence[tuple[str, Condition]]) -> list[bool]:
        return [self._refuse("test a condition") for _ in probes]

    def scan(
        self, model: Model, *, where: Condition | None = None, keys_only: bool = False
    ) -> Scan:
        self._refuse("read a model")

    def scan_query(self, query: str) -> Scan:
        self._refuse("read a query")

    def typed_query(self, query: str) -> tuple[DocumentNode, GraphQLSchema]:
        self._refuse("read a query")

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

    def _refuse(self, action: str) -> NoReturn:
        raise ConfigError(f"A graphql+ API has no standard way to {action}.")
