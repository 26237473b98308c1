"""Finds each table's root fields by their shape, since Hasura lets them have any name."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import graphql
from graphql import GraphQLField, GraphQLList, GraphQLNonNull, GraphQLObjectType, GraphQLSchema

from graph_core.dialects.tables.bindings import folded
from graph_core.dialects.tables.column_types import column_field
from graph_core.dialects.user_query import is_list
from graph_core.model.schema import Field

_STOCK_DESCRIPTION = "fetch data from the table"
_SCALARS = {
    *("smallint", "bigint", "float8", "numeric", "date", "timestamp", "timestamptz", "uuid"),
    *("text", "citext", "bpchar", "json", "jsonb", "geometry", "geography"),
}


@dataclass(frozen=True)
class RootFields:
    """One table's row type and root fields."""

    row: GraphQLObjectType
    selects: dict[str, GraphQLField]
    """The table's list field, and any SQL function without arguments that returns its rows."""
    key: tuple[str, ...]
    """The arguments of `_by_pk`."""
    aggregates: tuple[str, ...]
    """The fields that count its rows, or those of such a function. A role may have none."""

    @property
    def is_camel_case(self) -> bool:
        return "orderBy" in self._arguments

    @property
    def _arguments(self) -> dict[str, Any]:
        return next(iter(self.selects.values())).args

    @property
    def aggregate(self) -> str | None:
        """The field that counts the table's own rows, if it can be told from a function's."""
        if len(self.selects) == 1:
            return next(iter(self.aggregates), None)
        return next(
            (n for n in self.aggregates if folded(n) == f"{folded(self.row.name)}aggregate"), None
        )

    def columns(self) -> dict[str, Field]:
        """Returns the table's columns, without computed fields and relationships."""
        listed = self._arguments.get("distinct_on") or self._arguments["distinctOn"]
        names = {folded(name) for name in _named(listed).values}
        return {
            name: _column(name, field)
            for name, field in self.row.fields.items()
            if folded(name) in names and not isinstance(_named(field), GraphQLObjectType)
        }

    @property
    def where_type(self) -> str:
        return str(_named(self._arguments["where"]).name)

    def words(self) -> dict[str, str]:
        """Returns the server's names for arguments, sort orders and operators, by folded name."""
        words = list(self._arguments)
        order = next(given for name, given in self._arguments.items() if folded(name) == "orderby")
        for column in _fields(_named(order)).values():
            words += getattr(_named(column), "values", ())
        for column in _fields(_named(self._arguments["where"])).values():
            words += (name for name in _fields(_named(column)) if name.startswith("_"))
        return {folded(word): word for word in words}

    def select(self, custom_name: str | None) -> str:
        """Picks the table's own root field from among those that return its rows."""

        def rank(name: str) -> tuple[bool, bool, bool]:
            is_stock = (self.selects[name].description or "").startswith(_STOCK_DESCRIPTION)
            return name == custom_name, is_stock, folded(name) == folded(self.row.name)

        return max(self.selects, key=rank)


def table_roots(types: GraphQLSchema) -> dict[str, RootFields]:
    """Returns each table's root fields, by the name of its row type."""
    selects = defaultdict[GraphQLObjectType, dict[str, GraphQLField]](dict)
    keys: dict[Any, tuple[str, ...]] = {}
    aggregates = defaultdict[Any, list[str]](list)
    for name, field in _fields(types.query_type).items():
        if _lists_rows(field):
            selects[_named(field)][name] = field
        elif _counts_rows(field):
            aggregates[_named(_fields(_named(field))["nodes"])].append(name)
        elif _is_by_key(field):
            keys.setdefault(_named(field), tuple(field.args))

    return {
        row.name: RootFields(row, found, keys.get(row, ()), tuple(aggregates[row]))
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
    return is_table and is_list(field.type) and "args" not in field.args


def _counts_rows(field: GraphQLField) -> bool:
    is_aggregate = _fields(_named(field)).keys() == {"aggregate", "nodes"}
    return is_aggregate and "where" in field.args and "args" not in field.args


def _fields(kind: Any) -> dict[str, GraphQLField]:
    return getattr(kind, "fields", {})


def _is_by_key(field: GraphQLField) -> bool:
    columns = {} if is_list(field.type) else _fields(_named(field))
    required = (isinstance(argument.type, GraphQLNonNull) for argument in field.args.values())
    return bool(field.args) and field.args.keys() <= columns.keys() and all(required)


def _named(typed: Any) -> Any:
    return graphql.get_named_type(typed.type)


def _column(name: str, field: GraphQLField) -> Field:
    wrappers, inner = [], field.type
    while isinstance(inner, GraphQLList | GraphQLNonNull):
        wrappers.append("LIST" if isinstance(inner, GraphQLList) else "NON_NULL")
        inner = inner.of_type
    choices = inner.values if isinstance(inner, graphql.GraphQLEnumType) else ()
    # A naming convention may write `Timestamptz` for `timestamptz`.
    scalar = inner.name.lower() if inner.name.lower().lstrip("_") in _SCALARS else inner.name
    return column_field(name, wrappers, scalar, choices, generated=False)
