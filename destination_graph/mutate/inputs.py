"""Checks a row against a mutation's input type, so that the API gets each value as it is."""

import re
from collections import Counter
from decimal import Decimal
from typing import Any

import graphql
from graphql import GraphQLEnumType, GraphQLInputObjectType, GraphQLList, GraphQLNonNull

from destination_graph.mutate.derived import is_derived
from destination_graph.mutate.mutation_file import Mutation
from destination_graph.records.entries import WITHHELD, Entry
from graph_core import exact_json
from graph_core.errors import RowError, suggestion
from graph_core.exact_json import JsonObject
from graph_core.model import literals
from graph_core.model.schema import Field, Model
from graph_core.model.values import converter, kind_of, without_literals
from graph_core.mutations.variables import fits_a_float, with_every_digit

_KEY_LIKE = re.compile("(?i)(id|key|code|name|title)$")
_CONVERTERS = {name: converter(Field(name, name)) for name in ("Int", "Float", "Boolean")}


class InputReader:
    """Makes rows into input values. A bad one raises a RowError that names the field."""

    def __init__(self, *, drop_unknown: bool) -> None:
        self.dropped = Counter[str]()
        """Values that the mutation has no place for, by `model.field`."""
        self._drop_unknown = drop_unknown

    def row(self, entry: Entry, mutation: Mutation, model: Model | None) -> JsonObject:
        """`model` is the source's. Also takes derived and dropped fields off the entry.

        Errors and the journal quote the entry, and a mask need not cover what is not sent.
        """
        given, fields, self._name = entry.row or {}, mutation.fields, entry.model
        row = {n: v for n, v in given.items() if n in fields or not is_derived(n, model, given)}
        drops = fields and self._drop_unknown
        sent = {name: value for name, value in row.items() if name in fields} if drops else row
        entry.operation, entry.body = "", sent
        if not (model and model.key and sent.keys() >= set(model.key)):
            entry.place = ", ".join([*_likely_keys(sent), entry.place])
        if entry.fault:
            raise RowError(entry.fault)
        if fields:
            return self._object(row, graphql.get_nullable_type(mutation.slot.record_type), "")
        return {name: self._value(value, None, name) for name, value in row.items()}

    def _object(self, given: JsonObject, kind: Any, at: str) -> JsonObject:
        fields = kind.fields
        unknown = [
            name
            for name, value in given.items()
            if name not in fields and value is not None and name != "__typename"
        ]
        if unknown and not self._drop_unknown:
            hint = suggestion(unknown[0], fields.keys() - given.keys())
            raise RowError(
                f"The mutation has no place for {', '.join(at + name for name in unknown)}.{hint} "
                "To leave a field out, name it in exclude_fields_map, or set `unknown_fields: "
                "drop` (--drop-unknown). To rename it, use --transform."
            )
        self.dropped.update(f"{self._name}.{at}{name}" for name in unknown)
        for name, field in fields.items():
            if name not in given and graphql.is_required_input_field(field):
                raise RowError(f"Field {at}{name}: it is missing, and the mutation requires it.")
        return {n: self._value(v, fields[n].type, at + n) for n, v in given.items() if n in fields}

    def _value(self, value: Any, expected: Any, at: str) -> Any:
        try:
            if value is None:
                if type(expected) is GraphQLNonNull:
                    raise ValueError("it is null, and the mutation requires a value")
                return None
            if value == WITHHELD:
                raise ValueError("the mask has withheld it, since the model has no such field")
            value = without_literals(value) if literals.is_literal(value) else value
            kind = graphql.get_nullable_type(expected)
            if isinstance(kind, GraphQLList):
                return [self._value(item, kind.of_type, at) for item in _of(list, value)]
            if isinstance(kind, GraphQLInputObjectType):
                return self._object(_of(dict, value), kind, f"{at}.")
            return _scalar(value, kind) if kind else value
        except ValueError as error:
            raise RowError(f"Field {at}: {error}.") from None


def _likely_keys(row: JsonObject) -> list[str]:
    """The first few values by which a user could find a row that has no known key."""
    scalars = [name for name, value in row.items() if type(value) in (str, int)]
    names = [*filter(_KEY_LIKE.search, scalars)][:3] or scalars[:1]
    return [f"{name} {exact_json.encode(row[name]).decode()[:100]}" for name in names]


def _of(kind: type, value: Any) -> Any:
    if type(value) is not kind:
        raise ValueError(f"expected {kind_of(kind())}, found {kind_of(value)}")
    return value


def _scalar(value: Any, kind: Any) -> Any:
    if isinstance(kind, GraphQLEnumType):
        if _of(str, value) not in kind.values:
            listed = ", ".join(list(kind.values)[:20]) + ", …" * (len(kind.values) > 20)
            raise ValueError(f"expected one of {listed}")
        return value
    if kind.name in ("String", "ID"):
        return str(value) if kind.name == "ID" and type(value) is int else _of(str, value)
    if kind.name not in _CONVERTERS:
        return with_every_digit(value, kind.name)
    value = _CONVERTERS[kind.name](value)
    if kind.name == "Float" and not (type(value) in (int, Decimal) and fits_a_float(value)):
        raise ValueError("a Float cannot hold this number exactly. Round it with --transform")
    return value
