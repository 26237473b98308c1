"""Finds where records go in a mutation's variables."""

import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import graphql
from graphql import GraphQLInputField, GraphQLInputObjectType, GraphQLList, VariableDefinitionNode

from graph_core.errors import ConfigError, suggestion
from graph_core.exact_json import JsonObject

Definitions = dict[str, VariableDefinitionNode]

_LONG_NUMBER = re.compile("(?i)^big_?(int|float|num)|decimal|numeric")


@dataclass(frozen=True)
class Slot:
    """The place of the records in a request's variables."""

    path: tuple[str, ...]
    """A variable, and any field inside it. Empty if each field of a record is a variable."""
    takes_list: bool
    record_type: Any = None
    """The input type of one record. None if it is unknown, or any value is allowed."""

    def filled(self, value: Any) -> JsonObject:
        """The variables for a list of records, or for the one record."""
        for name in reversed(self.path):
            value = {name: value}
        variables: JsonObject = value
        return variables


def by_name(definitions: Definitions, types: dict[str, Any]) -> Slot:
    """The slot of a mutation whose variables are named after a record's fields."""
    fields = {
        name: GraphQLInputField(
            types[name], default_value=graphql.Undefined if d.default_value is None else True
        )
        for name, d in definitions.items()
        if name in types
    }
    return Slot((), False, GraphQLInputObjectType("Variables", fields) if fields else None)


def in_variable(name: str, given: Any, wrapper: str = "") -> Slot:
    """The slot of a variable of type `given` that takes whole records, or whose `wrapper` does."""
    holder, path = graphql.get_nullable_type(given), [name]
    if takes_anything(holder):
        return Slot((name, wrapper) if wrapper else (name,), True)
    fields = holder.fields if isinstance(holder, GraphQLInputObjectType) else {}
    if wrapper := wrapper or _sole_object(fields):
        if wrapper not in fields:
            raise ConfigError(
                f"queryVariables is {wrapper}, but ${name} is {given}, which has no such "
                f"field.{suggestion(wrapper, fields)}"
            )
        for other, field in fields.items():
            if other != wrapper and graphql.is_required_input_field(field):
                raise ConfigError(f"{holder} requires {other}. Write it into the mutation.")
        path, given = [name, wrapper], fields[wrapper].type
        holder = graphql.get_nullable_type(given)
    if isinstance(holder, GraphQLList):
        return Slot(tuple(path), True, holder.of_type)
    if takes_anything(holder):
        return Slot(tuple(path), True)
    if isinstance(holder, GraphQLInputObjectType):
        return Slot(tuple(path), False, graphql.GraphQLNonNull(holder))
    raise ConfigError(f"${'.'.join(path)} is {given}, which takes no record.")


def _sole_object(fields: dict[str, GraphQLInputField]) -> str:
    """The field for the records in an input that only wraps them, as Relay's style has it."""
    match [name for name in fields if name != "clientMutationId"]:
        case [name] if graphql.is_input_object_type(graphql.get_named_type(fields[name].type)):
            return name
    return ""


def required_besides(chosen: str, definitions: Definitions) -> list[str]:
    """The other variables that need a value."""
    return [
        name
        for name, d in definitions.items()
        if name != chosen and isinstance(d.type, graphql.NonNullTypeNode) and not d.default_value
    ]


def takes_anything(given: Any) -> bool:
    """Whether a type is unknown, or a custom scalar, which only the server can check."""
    is_custom = graphql.is_scalar_type(given) and not graphql.is_specified_scalar_type(given)
    return given is None or is_custom


def fits_a_float(number: int | Decimal) -> bool:
    return Decimal(repr(float(Decimal(number)))) == number


def with_every_digit(value: Any, scalar: str) -> Any:
    """Quotes a number for a scalar such as BigInt, if a JavaScript server would round it."""
    if type(value) in (int, Decimal) and _LONG_NUMBER.search(scalar):
        has_trailing_zero = type(value) is Decimal and str(value).endswith("0")
        if has_trailing_zero or not fits_a_float(value):
            return str(value)
    return value
