"""Converts arguments and variables to plain values, and validates their structure.

graphql-core's coercion rounds numbers and is slow on rows. This checks objects, lists and enums,
and leaves each scalar to the column that it is meant for.
"""

from decimal import Decimal
from typing import Any

import graphql
from graphql import GraphQLInputObjectType, GraphQLList, GraphQLNonNull, GraphQLScalarType

from graph_core.errors import suggestion
from graph_core.exact_json import JsonObject
from graph_core.model.literals import is_literal
from graph_core.model.values import kind_of
from graphferry.local_graph.errors import QueryError, StatusError

MAX_DEPTH = 50


def literal(node: graphql.ValueNode, type_: Any, variables: JsonObject) -> Any:
    """The value of a literal in a query, with its variables filled in."""
    named = graphql.get_named_type(type_)
    match node:
        case graphql.VariableNode():
            return variables.get(node.name.value)
        case graphql.ListValueNode():
            return [literal(item, named, variables) for item in node.values]
        case graphql.ObjectValueNode():
            fields = named.fields if isinstance(named, GraphQLInputObjectType) else {}
            return literals(node.fields, fields, variables)
        case graphql.IntValueNode() | graphql.FloatValueNode():
            return _number(node.value)
        case graphql.EnumValueNode() if not isinstance(named, graphql.GraphQLEnumType):
            raise QueryError(f"found the enum value {node.value} where no enum is expected")
        case graphql.StringValueNode() if isinstance(named, graphql.GraphQLEnumType):
            raise QueryError(f"expected a value of the enum {named.name}, without quotes")
    return graphql.value_from_ast_untyped(node)


def literals(nodes: Any, definitions: dict[str, Any], variables: JsonObject) -> JsonObject:
    """The values of arguments or object fields, less those whose variable was not sent."""
    members = {}
    for node in nodes or ():
        name, value = node.name.value, node.value
        if not isinstance(value, graphql.VariableNode) or value.name.value in variables:
            type_ = definitions[name].type if name in definitions else None
            members[name] = literal(value, type_, variables)
    return members


def _number(text: str) -> int | Decimal:
    try:
        return int(text) if text.lstrip("-").isdigit() else Decimal(text)
    except (ValueError, ArithmeticError):
        raise QueryError("a number is out of range") from None


def coerce(value: Any, type_: Any, path: str, depth: int = 0) -> Any:
    """Validates a value against an input type, and wraps a lone item where a list is expected."""
    if type(type_) is GraphQLNonNull:
        if value is None:
            raise QueryError(f"expected a value of type {type_}, found null", path=path)
        type_ = type_.of_type
    if value is None or type(type_) is GraphQLScalarType:
        return value
    if type(type_) is GraphQLList:
        if is_literal(value) and graphql.is_scalar_type(type_.of_type):
            return value  # A whole array, as PostgreSQL writes it.
        items = enumerate(value if type(value) is list else [value])
        return [coerce(item, type_.of_type, f"{path}[{i}]", depth) for i, item in items]
    if type(type_) is GraphQLInputObjectType:
        return _coerce_object(value, type_, path, depth + 1)
    if type(value) is not str or value not in type_.values:
        choices = ", ".join(type_.values)
        raise QueryError(f"expected a value of the enum {type_.name}: {choices}", path=path)
    return value


def _coerce_object(value: Any, type_: GraphQLInputObjectType, path: str, depth: int) -> JsonObject:
    if depth > MAX_DEPTH:
        raise StatusError(413, f"An argument is nested more than {MAX_DEPTH} levels deep.")
    if type(value) is not dict:
        raise QueryError(f"expected an object of type {type_}, found {kind_of(value)}", path=path)
    fields = type_.fields
    if not value.keys() <= fields.keys():
        name = next(name for name in value if name not in fields)
        message = f"field '{name}' not found in type: '{type_}'.{suggestion(name, fields)}"
        raise QueryError(message, path=f"{path}.{name}")
    result = dict(value)
    for name, field_type, is_required in _structured_fields(type_):
        if is_required or name in value:
            result[name] = coerce(value.get(name), field_type, f"{path}.{name}", depth)
    return result


def _structured_fields(type_: GraphQLInputObjectType) -> list[tuple[str, Any, bool]]:
    """The fields that are not optional scalars, and so need checking. Cached on the type."""
    if "structured" not in type_.extensions:
        type_.extensions["structured"] = [
            (name, field.type, type(field.type) is GraphQLNonNull)
            for name, field in type_.fields.items()
            if type(field.type) is not GraphQLScalarType
        ]
    fields: list[tuple[str, Any, bool]] = type_.extensions["structured"]
    return fields
