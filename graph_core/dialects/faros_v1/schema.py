"""Builds a V1 graph's `Schema` from its GraphQL types and its Avro entry schema."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import graphql
from graphql import GraphQLField, GraphQLObjectType, GraphQLSchema, get_named_type

from graph_core.dialects.faros_v1.avro_schema import EntrySchema
from graph_core.dialects.faros_v1.avro_values import MILLISECOND, EntryValues
from graph_core.dialects.faros_v1.query_tree import is_model, listed_model
from graph_core.errors import ServerError
from graph_core.exact_json import JsonObject
from graph_core.model.schema import (
    IS_PHANTOM,
    ORIGIN,
    REFRESHED_AT,
    Field,
    Model,
    Reference,
    Schema,
)
from graph_core.model.values import EPOCH

NOT_V1 = "If it is a V2 graph, leave `v1+` out of its address, or set graphql_api to v2."
_METADATA = (
    Field("id", "String", required=True, generated=True),
    Field(ORIGIN, "String"),
    Field(REFRESHED_AT, "timestamptz", required=True),
    Field(IS_PHANTOM, "Boolean", generated=True),
)
# Every other scalar (ID, UUID, IP, Time) is text in an entry.
_SCALARS = {
    "Timestamp": "timestamptz",
    "Long": "bigint",
    "Double": "float8",
    "Float": "Float",
    "Int": "Int",
    "Boolean": "Boolean",
}


class V1Schema:
    """A V1 graph's models, with the GraphQL and Avro types that it takes to read and write them."""

    def __init__(self, types: GraphQLSchema, entries: EntrySchema) -> None:
        self.types, self.entries, self.values = types, entries, EntryValues(entries)
        self.paths = dict(_connections(types.query_type, ()))
        """By model, the fields that lead to its connection."""
        if not self.paths:
            raise ServerError(f"The graph's schema has no V1 models. {NOT_V1}")
        self.schema = Schema({name: self._model(name) for name in self.paths})

    def selection(self, model: Model, name: str) -> str:
        """Selects one whole field. For a reference, it selects the id, which holds the key."""
        if name in model.references:
            return f"{name} {{ id }}"
        return _whole(name, self._fields(model.name)[name])

    def with_iso_times(self, model: Model, row: JsonObject) -> JsonObject:
        """Formats the times inside a row's embedded objects as ISO 8601, as Faros does for V2.

        The destination converts the others, but cannot know that a number in JSON is a time.
        """
        kind: Any = self.types.type_map[model.name]
        embedded = (name for name in row if name in model.fields and model.fields[name].normalize)
        return row | {n: _iso_times(kind.fields[n], row[n]) for n in embedded if n not in model.key}

    def _fields(self, model: str) -> dict[str, GraphQLField]:
        kind: Any = self.types.type_map[model]
        return {name: f for name, f in kind.fields.items() if name not in ("id", "metadata")}

    def _model(self, name: str) -> Model:
        fields = {field.name: field for field in _METADATA}
        references, back_references, reverse_fields = {}, {}, []
        for member, field in self._fields(name).items():
            kind = get_named_type(field.type)
            if listed := listed_model(kind):
                back_references[member] = listed.name
            elif not isinstance(kind, GraphQLObjectType):
                fields[member] = _field(member, field.type)
            elif not is_model(kind):
                normalize = partial(self.values.normalized, name, member)
                fields[member] = Field(member, "jsonb", normalize=normalize)
            elif (field.description or "").startswith("Backwards reference"):
                reverse_fields.append(member)
            elif kind.name in self.paths:
                column = f"{member}Id"
                while column in self._fields(name):
                    column += "_"
                references[member] = Reference(member, kind.name, column)
        key = self.entries.key(name)
        if not all(part in fields or part in references for part in key):
            key = ()
        return Model(name, key, fields, references, back_references, tuple(reverse_fields))


def _connections(namespace: Any, path: tuple[str, ...]) -> Iterator[tuple[str, tuple[str, ...]]]:
    for name, field in namespace.fields.items():
        kind = get_named_type(field.type)
        if listed := listed_model(kind):
            yield listed.name, (*path, name)
        elif isinstance(kind, GraphQLObjectType) and kind.name.endswith("_Query"):
            yield from _connections(kind, (*path, name))


def _field(name: str, wrapped: Any) -> Field:
    kind, nullable = get_named_type(wrapped), graphql.get_nullable_type(wrapped)
    choices = tuple(kind.values) if isinstance(kind, graphql.GraphQLEnumType) else ()
    is_list = graphql.is_list_type(nullable)
    null_items = is_list and not graphql.is_non_null_type(nullable.of_type)
    scalar = kind.name if choices else _SCALARS.get(kind.name, "String")
    return Field(name, scalar, is_list=is_list, null_items=null_items, choices=choices)


def _iso_times(field: GraphQLField, value: Any) -> Any:
    kind: Any = get_named_type(field.type)
    if type(value) is list:
        return [_iso_times(field, item) for item in value]
    if type(value) is dict:
        return {name: _iso_times(kind.fields[name], member) for name, member in value.items()}
    if kind.name == "Timestamp" and value is not None:
        with suppress(OverflowError):  # Outside the years 1 to 9999, it can only stay a number.
            moment = EPOCH + int(value) * MILLISECOND
            return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return value


def _whole(name: str, field: GraphQLField, within: tuple[str, ...] = ()) -> str:
    kind = get_named_type(field.type)
    if not isinstance(kind, GraphQLObjectType):
        return name
    if kind.name in within:
        raise ServerError(f"The type {kind.name} contains itself, so no query can read all of it.")
    members = (_whole(n, f, (*within, kind.name)) for n, f in kind.fields.items())
    return f"{name} {{ {' '.join(members)} }}"
