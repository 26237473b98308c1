"""Finds each table's root fields by their shape, since Hasura lets them have any name."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from graphql import (
    GraphQLEnumType,
    GraphQLField,
    GraphQLList,
    GraphQLNonNull,
    GraphQLObjectType,
    GraphQLSchema,
    get_named_type,
    get_nullable_type,
)

from graph_core.schema import Field, Model
from graph_core.table_api.api import Binding
from graph_core.table_api.fields import column_field

# By the first of these arguments that a mutation has.
_ACTIONS = {"objects": "insert", "_set": "update", "where": "delete"}
_STOCK_DESCRIPTION = "fetch data from the table"


@dataclass(frozen=True)
class Roots:
    row: GraphQLObjectType
    selects: dict[str, GraphQLField]
    """The table's own, and any SQL function that returns its rows and takes no argument."""
    key: tuple[str, ...]
    """The arguments of `_by_pk`."""
    mutations: dict[str, tuple[str, GraphQLField]]
    """By what they do: insert, update or delete."""

    @property
    def is_camel_case(self) -> bool:
        return "orderBy" in self._arguments

    @property
    def _arguments(self) -> dict[str, Any]:
        return next(iter(self.selects.values())).args

    def columns(self) -> dict[str, Field]:
        """No computed field is among them."""
        listed = self._arguments.get("distinct_on") or self._arguments["distinctOn"]
        names = {folded(name) for name in _named(listed).values}
        return {
            name: _column(name, field)
            for name, field in self.row.fields.items()
            if folded(name) in names and not isinstance(_named(field), GraphQLObjectType)
        }

    def takes(self, action: str, argument: str) -> set[str]:
        """The fields of a mutation's input."""
        return set(_fields(self._input(action, argument)))

    def _input(self, action: str, *spellings: str) -> Any:
        given = self.mutations[action][1].args if action in self.mutations else {}
        return next((_named(given[name]) for name in spellings if name in given), "")

    def binding(self, model: Model, custom_select: str | None, **facts: Any) -> Binding:
        def rank(name: str) -> tuple[bool, bool, bool]:
            described = self.selects[name].description or ""
            return (
                name == custom_select,
                described.startswith(_STOCK_DESCRIPTION),
                folded(name) == folded(model.name),
            )

        names = defaultdict(str, {action: name for action, (name, _) in self.mutations.items()})
        return Binding(
            model=model,
            select=max(self.selects, key=rank),
            insert=names["insert"],
            update=names["update"],
            delete=names["delete"],
            where_type=_named(self._arguments["where"]).name,
            insert_type=str(self._input("insert", "objects")),
            set_type=str(self._input("update", "_set")),
            conflict_type=str(self._input("insert", "on_conflict", "onConflict")),
            is_camel_case=self.is_camel_case,
            **facts,
        )


def folded(name: str) -> str:
    """What is left of a name under any of Hasura's naming conventions."""
    return name.replace("_", "").lower()


def table_roots(types: GraphQLSchema) -> dict[str, Roots]:
    """By the name of each table's type."""
    selects = defaultdict[GraphQLObjectType, dict[str, GraphQLField]](dict)
    keys: dict[Any, tuple[str, ...]] = {}
    for name, field in _fields(types.query_type).items():
        if _lists_rows(field):
            selects[_named(field)][name] = field
        elif _is_by_key(field):
            keys.setdefault(_named(field), tuple(field.args))

    mutations = defaultdict[Any, dict[str, tuple[str, GraphQLField]]](dict)
    for name, field in _fields(types.mutation_type).items():
        action = next((action for arg, action in _ACTIONS.items() if arg in field.args), None)
        if action and (returning := _fields(_named(field)).get("returning")):
            mutations[_named(returning)][action] = name, field
    return {
        row.name: Roots(row, found, keys.get(row, ()), mutations[row])
        for row, found in selects.items()
    }


def namespaces(types: GraphQLSchema) -> list[str]:
    """The root fields under which more tables are kept."""
    return [
        name
        for name, field in _fields(types.query_type).items()
        if not field.args and any(map(_lists_rows, _fields(_named(field)).values()))
    ]


def _lists_rows(field: GraphQLField) -> bool:
    is_table = not field.args.keys().isdisjoint(("distinct_on", "distinctOn"))
    return is_table and _is_list(field) and "args" not in field.args


def _is_list(field: GraphQLField) -> bool:
    return isinstance(get_nullable_type(field.type), GraphQLList)


def _fields(kind: Any) -> dict[str, GraphQLField]:
    return getattr(kind, "fields", {})


def _is_by_key(field: GraphQLField) -> bool:
    columns = {} if _is_list(field) else _fields(_named(field))
    required = (isinstance(argument.type, GraphQLNonNull) for argument in field.args.values())
    return bool(field.args) and field.args.keys() <= columns.keys() and all(required)


def _named(typed: Any) -> Any:
    return get_named_type(typed.type)


def _column(name: str, field: GraphQLField) -> Field:
    wrappers, inner = [], field.type
    while isinstance(inner, GraphQLList | GraphQLNonNull):
        wrappers.append("LIST" if isinstance(inner, GraphQLList) else "NON_NULL")
        inner = inner.of_type
    choices = inner.values if isinstance(inner, GraphQLEnumType) else ()
    return column_field(name, wrappers, inner.name, choices, generated=False)
