"""Reads records from a YAML file, converting each value to the GraphQL type of its field."""

from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any

import graphql
from graphql import GraphQLEnumType, GraphQLInputObjectType, GraphQLList, GraphQLNonNull
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from graph_core.config.files import FileError, open_text
from graph_core.config.yaml_reader import MAX_VALUES, UNQUOTED, YamlReader
from graph_core.errors import suggestion
from graph_core.mutations.variables import with_every_digit

_BUILT_IN = {
    "String": "text",
    "ID": "text",
    "Int": "a whole number of 32 bits",
    "Float": "a number",
    "Boolean": "true or false",
}


class RecordReader(YamlReader):
    """Reads and validates the records of one file."""

    repeated_key_hint = "Is a `---` missing above?"

    def __init__(self, path: Path) -> None:
        super().__init__(str(path), max_values=MAX_VALUES)
        self._path = path
        self._fields_of = cache(_fields_of)

    def nodes(self) -> Iterator[Node]:
        """The file's documents, one at a time."""
        try:
            with self._path.open("rb") as file:
                yield from self.documents(open_text(file, newline=None))
        except OSError as error:
            raise FileError(f"Cannot read {self._path}: {error.strerror}.") from None

    def read(self, node: Node, expected: Any = None) -> Any:
        """The node's value, for a GraphQL type. None takes anything, as a custom scalar does."""
        self._values_left = self._max_values
        return self._value(node, expected, "the record", 0)

    def _value(self, node: Node, expected: Any, name: str, depth: int) -> Any:
        is_required = type(expected) is GraphQLNonNull
        if self.is_null(node):
            if is_required:
                raise self.error(node, f"{name} cannot be null or empty.")
            return None
        expected = expected.of_type if is_required else expected
        kind = type(expected)
        if kind is GraphQLList and type(node) is not SequenceNode:
            return self._value(node, expected.of_type, name, depth)  # GraphQL makes it a list.
        if kind is GraphQLInputObjectType:
            return self._object(node, expected, name, depth)
        if kind is GraphQLEnumType:
            return self._choice(node, expected, name)
        if kind is not GraphQLList and expected is not None and expected.name in _BUILT_IN:
            return self._built_in(node, expected.name, name)
        if type(node) is ScalarNode:
            return with_every_digit(self.scalar(node), str(expected))
        if type(node) is MappingNode:
            members = self.members(node, depth).items()
            return {key: self._value(value, None, key, depth + 1) for key, (_, value) in members}
        item = expected.of_type if kind is GraphQLList else None
        return [self._value(value, item, name, depth + 1) for value in self.children(node, depth)]

    def _object(self, node: Node, expected: GraphQLInputObjectType, name: str, depth: int) -> Any:
        if type(node) is not MappingNode:
            is_whole = depth == 0 and type(node) is SequenceNode
            hint = " Make each item a document, with `---` between." * is_whole
            raise self.error(node, f"{name} must be a mapping, for {expected.name}.{hint}")
        fields, required = self._fields_of(expected)
        result = {}
        for field, (key, value) in self.members(node, depth).items():
            if field not in fields:
                hint = suggestion(field, fields) if depth else _hint_at_the_top(field, fields)
                raise self.error(key, f"{expected.name} has no field {field}.{hint}")
            result[field] = self._value(value, fields[field], field, depth + 1)
        for field in required:
            if field not in result:
                raise self.error(node, f"{name} lacks {field}, which {expected.name} requires.")
        return result

    def _choice(self, node: Node, expected: GraphQLEnumType, name: str) -> Any:
        if type(node) is ScalarNode and node.value in expected.values:
            return node.value
        choices = ", ".join(list(expected.values)[:20]) + ", …" * (len(expected.values) > 20)
        raise self.error(node, f"{name} must be one of {choices}.")

    def _built_in(self, node: Node, kind: str, name: str) -> Any:
        if type(node) is ScalarNode:
            if kind in ("String", "ID"):
                return node.value
            value = self.scalar(node, wants_number=True)
            if kind == "Boolean":
                if type(value) is bool:
                    return value
            elif type(value) in (int, Decimal):
                if kind == "Float":
                    return value
                if -(2**31) <= value < 2**31 and value == int(value):
                    return int(value)
        is_quoted = type(node) is ScalarNode and node.tag not in UNQUOTED
        raise self.error(node, f"{name} must be {_BUILT_IN[kind]}{', not in quotes' * is_quoted}.")


def _hint_at_the_top(name: str, fields: dict[str, Any]) -> str:
    for wrapper, kind in fields.items():
        if name in getattr(graphql.get_named_type(kind), "fields", ()):
            return f" If the records belong in {wrapper}, set queryVariables to {wrapper}."
    return suggestion(name, fields)


def _fields_of(kind: GraphQLInputObjectType) -> tuple[dict[str, Any], list[str]]:
    """The type of each field of an input object, and the names of those that are required."""
    required = [name for name, f in kind.fields.items() if graphql.is_required_input_field(f)]
    return {name: field.type for name, field in kind.fields.items()}, required
