"""Answers `__schema` and `__type` with graphql-core's resolvers, but without its slow executor."""

from enum import Enum
from types import SimpleNamespace
from typing import Any

from graphql import GraphQLList, GraphQLSchema, get_nullable_type

from graph_core import exact_json
from graphferry.local_graph.errors import QueryError, StatusError
from graphferry.local_graph.graphql.operation import Selection

MAX_OBJECTS = 1_000_000


class Introspection:
    """Answers the introspection fields of one request, up to a limit on the size of the reply."""

    def __init__(self, schema: GraphQLSchema) -> None:
        self._info: Any = SimpleNamespace(schema=schema)
        self._budget = MAX_OBJECTS

    def answer(self, root: Selection) -> bytes:
        if type(root.arguments.get("name", "")) is not str:
            raise QueryError("the name of a type must be text")
        return exact_json.encode(self._resolve(None, root))

    def _resolve(self, source: Any, selection: Selection) -> Any:
        if selection.name == "__typename":
            return selection.parent_type
        field = selection.definition
        assert field.resolve is not None
        arguments = {a.out_name or n: selection.arguments.get(n) for n, a in field.args.items()}
        value = field.resolve(source, self._info, **arguments)
        if value is not None and type(get_nullable_type(field.type)) is GraphQLList:
            return [self._complete(item, selection) for item in value]
        return self._complete(value, selection)

    def _complete(self, value: Any, selection: Selection) -> Any:
        if value is None or isinstance(value, str | bool):
            return value
        if isinstance(value, Enum):
            return value.name
        self._budget -= 1
        if self._budget < 0:
            raise StatusError(413, f"The reply would hold more than {MAX_OBJECTS:,} objects.")
        return {child.alias: self._resolve(value, child) for child in selection.children}
