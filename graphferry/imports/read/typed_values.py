"""Turns YAML nodes into values, by YAML 1.2 and by the GraphQL type that awaits them."""

import re
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from graphql import (
    GraphQLEnumType,
    GraphQLInputObjectType,
    GraphQLList,
    GraphQLNonNull,
    is_required_input_field,
)
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from graph_core.errors import suggestion
from graphferry.imports.read.yaml_stream import (
    MAX_DEPTH,
    MAX_VALUES,
    PLAIN,
    TOO_DEEP,
    TOO_MANY,
    UNTAGGED,
    DataError,
)

_STANDARD = "tag:yaml.org,2002:"
_BARE = {PLAIN, *(_STANDARD + kind for kind in ("null", "bool", "int", "float"))}
_TAGS = {UNTAGGED, *_BARE, *(_STANDARD + kind for kind in ("str", "timestamp", "seq", "map"))}
_NULLS = {"", "~", "null", "Null", "NULL"}
_BOOLEANS = dict.fromkeys(("true", "True", "TRUE"), True)
_BOOLEANS |= dict.fromkeys(("false", "False", "FALSE"), False)
_NUMBER = re.compile(
    r"(?P<whole>[-+]?[0-9]{1,4000})|(?P<based>0x[0-9a-fA-F]{1,3000}|0o[0-7]{1,3000})"
    r"|[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]{1,9})?"
    r"|(?P<endless>[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))"
)
_LEADING_ZERO = re.compile(r"[-+]?0[0-9]")
_BUILT_IN = {
    "String": "text",
    "ID": "text",
    "Int": "a whole number of 32 bits",
    "Float": "a number",
    "Boolean": "true or false",
}


class _Shape(NamedTuple):
    fields: dict[str, Any]
    required: list[str]


class Values:
    """A type of None takes anything, as a custom scalar does."""

    def __init__(self, path: Path) -> None:
        self._path, self._left = path, MAX_VALUES
        self._shapes: dict[str, _Shape] = {}

    def error(self, node: Node, fault: str) -> DataError:
        return DataError(f"{self._path}, line {node.start_mark.line + 1}: {fault}")

    def read(self, node: Node, expected: Any = None, name: str = "the record") -> Any:
        self._left = MAX_VALUES
        return self._value(node, expected, name, 0)

    def members(self, node: Node, depth: int = 0) -> dict[str, tuple[Node, Node]]:
        """Each key's node and its value's, with `<<` worked out."""
        self._count(node, depth)
        members: dict[str, tuple[Node, Node]] = {}
        merged: dict[str, tuple[Node, Node]] = {}
        for pair in node.value:
            key, value = pair
            if type(key) is not ScalarNode:
                raise self.error(key, "expected a name before the colon.")
            if key.value in members:
                raise self.error(key, f"{key.value} is given twice. Is a `---` missing above?")
            if key.value != "<<" or key.tag != PLAIN:
                members[key.value] = pair
                continue
            for part in value.value if type(value) is SequenceNode else [value]:
                if type(part) is not MappingNode:
                    raise self.error(key, "expected a mapping after `<<`.")
                merged = self.members(part, depth + 1) | merged
        return merged | members if merged else members

    def _count(self, node: Node, depth: int) -> None:
        # An alias repeats what it names, and may name what holds it.
        self._left -= len(node.value)
        if depth > MAX_DEPTH or self._left < 0:
            raise self.error(node, f"with its aliases, {TOO_MANY if self._left < 0 else TOO_DEEP}.")

    def _value(self, node: Node, expected: Any, name: str, depth: int) -> Any:
        if node.tag not in _TAGS:
            raise self.error(node, f"{node.tag} is a YAML tag. If it is text, put it in quotes.")
        is_required, is_scalar = type(expected) is GraphQLNonNull, type(node) is ScalarNode
        if is_scalar and node.value in _NULLS and node.tag in _BARE:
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
        if is_scalar:
            return self._scalar(node)
        if type(node) is MappingNode:
            members = self.members(node, depth).items()
            return {key: self._value(value, None, key, depth + 1) for key, (_, value) in members}
        self._count(node, depth)
        item = expected.of_type if kind is GraphQLList else None
        return [self._value(value, item, name, depth + 1) for value in node.value]

    def _object(self, node: Node, expected: GraphQLInputObjectType, name: str, depth: int) -> Any:
        if type(node) is not MappingNode:
            is_whole = depth == 0 and type(node) is SequenceNode
            hint = " Make each item a document, with `---` between." * is_whole
            raise self.error(node, f"{name} must be a mapping, for {expected.name}.{hint}")
        fields, required = self._shapes.get(expected.name) or self._shape(expected)
        result = {}
        for field, (key, value) in self.members(node, depth).items():
            if field not in fields:
                hint = suggestion(field, fields)
                raise self.error(key, f"{expected.name} has no field {field}.{hint}")
            result[field] = self._value(value, fields[field], field, depth + 1)
        for field in required:
            if field not in result:
                raise self.error(node, f"{name} lacks {field}, which {expected.name} requires.")
        return result

    def _shape(self, expected: GraphQLInputObjectType) -> _Shape:
        fields = expected.fields.items()
        required = [name for name, field in fields if is_required_input_field(field)]
        self._shapes[expected.name] = _Shape({name: f.type for name, f in fields}, required)
        return self._shapes[expected.name]

    def _choice(self, node: Node, expected: GraphQLEnumType, name: str) -> Any:
        if type(node) is ScalarNode and node.value in expected.values:
            return node.value
        choices = ", ".join(list(expected.values)[:20]) + ", …" * (len(expected.values) > 20)
        raise self.error(node, f"{name} must be one of {choices}.")

    def _built_in(self, node: Node, kind: str, name: str) -> Any:
        if type(node) is ScalarNode:
            if kind in ("String", "ID"):
                return node.value
            value = self._scalar(node, wants_number=True)
            if kind == "Boolean":
                if type(value) is bool:
                    return value
            elif type(value) in (int, Decimal):
                if kind == "Float":
                    return value
                if -(2**31) <= value < 2**31 and value == int(value):
                    return int(value)
        is_quoted = type(node) is ScalarNode and node.tag not in _BARE
        raise self.error(node, f"{name} must be {_BUILT_IN[kind]}{', not in quotes' * is_quoted}.")

    def _scalar(self, node: Node, *, wants_number: bool = False) -> Any:
        text = node.value
        if node.tag not in _BARE:
            return text
        number = _NUMBER.fullmatch(text)
        if not number or (not wants_number and _LEADING_ZERO.match(text)):
            return _BOOLEANS.get(text, text)
        if number["endless"]:
            raise self.error(node, f"JSON has no {text}. If it is text, put it in quotes.")
        if number["based"]:
            return int(text, 0)
        return int(text) if number["whole"] else Decimal(text)
