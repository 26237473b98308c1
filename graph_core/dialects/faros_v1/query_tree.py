"""A V1 query as a tree of fields, with no fragments, variables or directives left in it."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import graphql
from graphql import DocumentNode, FieldNode, GraphQLNamedType, GraphQLObjectType, SelectionSetNode

from graph_core.dialects.nested_lists import PROBE, probe_arguments
from graph_core.dialects.user_query import Operation, is_list, validate_query
from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject

MAX_FIELDS, MAX_DEPTH = 20_000, 50
TYPE_NAME = "__typename"


@dataclass(frozen=True)
class Selected:
    """One field of a query, with its arguments and the fields under it."""

    key: str
    """Its name in the reply: the alias, if it has one."""
    name: str
    type: GraphQLNamedType
    is_list: bool = False
    arguments: JsonObject = field(default_factory=dict)
    children: tuple["Selected", ...] = ()

    def __str__(self) -> str:
        alias = f"{self.key}: " if self.key != self.name else ""
        children = f" {{ {printed(self.children)} }}" if self.children else ""
        return f"{alias}{self.name}{printed_arguments(self.arguments)}{children}"


@dataclass(frozen=True)
class Query:
    """A read of one model's connection."""

    model: str
    path: tuple[Selected, ...]
    """From the root to `nodes`."""
    filter: JsonObject
    limit: int | None

    @property
    def nodes(self) -> Selected:
        return self.path[-1]

    def nested(self, row: JsonObject) -> JsonObject:
        return nested_under([step.key for step in self.path], row)


def nested_under(path: Sequence[str], row: JsonObject) -> JsonObject:
    """Wraps a row as a reply would: `{"vcs": {"users": {"nodes": [row]}}}`."""
    return {path[0]: nested_under(path[1:], row) if path[1:] else [row]}


def is_model(kind: GraphQLNamedType) -> bool:
    return isinstance(kind, GraphQLObjectType) and any(i.name == "Node" for i in kind.interfaces)


def listed_model(kind: GraphQLNamedType) -> GraphQLNamedType | None:
    """Returns the model that a connection type lists, or None for any other type."""
    if isinstance(kind, GraphQLObjectType) and {"nodes", "edges"} <= kind.fields.keys():
        listed: GraphQLNamedType = graphql.get_named_type(kind.fields["nodes"].type)
        return listed
    return None


def printed(fields: Iterable[Selected]) -> str:
    return " ".join(map(str, fields))


def printed_arguments(arguments: JsonObject) -> str:
    return f"({_literal(arguments)[1:-1]})" if arguments else ""


def _literal(value: Any) -> str:
    if type(value) is dict:
        return "{" + ", ".join(f"{name}: {_literal(v)}" for name, v in value.items()) + "}"
    if type(value) is list:
        return "[" + ", ".join(map(_literal, value)) + "]"
    return json.dumps(value)


def user_query(document: DocumentNode, types: graphql.GraphQLSchema) -> Query:
    """Validates a user's query, and finds the one connection that it reads."""
    validate_query(document, types)
    operation = Operation(document)
    assert types.query_type
    level = _Collector(operation).fields(types.query_type, [operation.node.selection_set], 0)
    path: list[Selected] = []
    while not (path and listed_model(path[-1].type)):
        path.append(_only(level, path))
        level = path[-1].children
        if is_model(path[-1].type) or not isinstance(path[-1].type, GraphQLObjectType):
            raise ConfigError(
                f"The query cannot be paginated: {path[-1].name} is not a model's list of rows."
            )
    connection, nodes = path[-1], nodes_of(path[-1])
    check_arguments(connection)
    given = connection.arguments
    return Query(nodes.type.name, (*path, nodes), given.get("filter", {}), given.get("first"))


def with_probes(fields: Iterable[Selected]) -> Iterator[Selected]:
    """Yields the fields, adding a probe (see `dialects.nested_lists`) after each connection."""
    for selected in fields:
        yield replace(selected, children=tuple(with_probes(selected.children)))
        if model := listed_model(selected.type):
            if "last" in selected.arguments:
                check_arguments(selected)
            anything = Selected(TYPE_NAME, TYPE_NAME, graphql.GraphQLString)
            yield replace(
                selected,
                key=PROBE + selected.key,
                arguments=selected.arguments | probe_arguments(selected.arguments, "first"),
                children=(Selected("nodes", "nodes", model, children=(anything,)),),
            )


def nodes_of(connection: Selected) -> Selected:
    asked = [child for child in connection.children if child.name != TYPE_NAME]
    if [child.name for child in asked] != ["nodes"]:
        found = ", ".join(child.key for child in asked) or "nothing"
        raise ConfigError(f"Under {connection.name}, select `nodes` alone. The query has {found}.")
    return asked[0]


def check_arguments(connection: Selected) -> None:
    """Refuses the arguments of a connection that pagination would override or break."""
    for name, value in connection.arguments.items():
        if name not in ("first", "filter") and (name, value) != ("offset", 0):
            raise ConfigError(
                f"The query cannot be run with `{name}` on {connection.name}. Remove it, and "
                "choose the rows with `filter` and `first`."
            )
    if connection.arguments.get("first", 0) < 0:
        raise ConfigError("The query's `first` is negative.")


def _only(level: Iterable[Selected], path: list[Selected]) -> Selected:
    fields = [selected for selected in level if selected.name != TYPE_NAME]
    if len(fields) != 1:
        raise ConfigError(
            f"The query must read one model, but {path[-1].key if path else 'its root'} has "
            f"{', '.join(selected.key for selected in fields) or 'no field'}. "
            "Run one copy for each, or use models_filter."
        )
    return fields[0]


class _Collector:
    def __init__(self, operation: Operation) -> None:
        self._operation, self._count = operation, 0

    def fields(self, kind: Any, sets: list[SelectionSetNode], depth: int) -> tuple[Selected, ...]:
        """Builds one level of the tree. Validation has shown that fields of one name agree."""
        names = {kind.name, *(interface.name for interface in kind.interfaces)}
        by_key = self._operation.merged_fields(sets, names.__contains__)
        self._count += sum(map(len, by_key.values()))
        if self._count > MAX_FIELDS or depth > MAX_DEPTH:
            raise ConfigError(
                f"With its fragments written out, the query has over {MAX_FIELDS} fields or "
                f"{MAX_DEPTH} levels."
            )
        return tuple(self._field(kind, key, nodes, depth) for key, nodes in by_key.items())

    def _field(self, parent: Any, key: str, nodes: list[FieldNode], depth: int) -> Selected:
        name = nodes[0].name.value
        if name not in parent.fields:
            return Selected(key, name, graphql.GraphQLString)
        wrapped = parent.fields[name].type
        kind = graphql.get_named_type(wrapped)
        sets = [node.selection_set for node in nodes if node.selection_set]
        children = self.fields(kind, sets, depth + 1) if sets else ()
        if sets and not children:
            raise ConfigError(f"The query's directives leave {key} with no field.")
        arguments = self._operation.arguments(nodes[0])
        return Selected(key, name, kind, is_list(wrapped), arguments, children)
