"""Builds the GraphQL schema that Hasura would generate for the tables."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import graphql
from graphql import GraphQLField, GraphQLInputObjectType, GraphQLNonNull, GraphQLObjectType

from graph_core.model.schema import Field
from graphferry.local_graph.graphql.operators import COMPARISONS, DIRECTIONS, MEMBERSHIPS, PATTERNS
from graphferry.local_graph.storage.tables import Table

_COUNT = GraphQLNonNull(graphql.GraphQLInt)
Types = dict[str, Any]
"""GraphQL types, by the name of the field or argument that has them."""


def graphql_schema(tables: dict[str, Table]) -> graphql.GraphQLSchema:
    """Builds the schema. Each root field's `extensions` name its table and its action."""
    scalars = _Scalars()
    models: dict[str, _ModelTypes] = {}
    for name, table in tables.items():
        models[name] = _ModelTypes(table, scalars, models)
    queries = {name: f for model in models.values() for name, f in model.queries().items()}
    mutations = {name: f for model in models.values() for name, f in model.mutations().items()}
    return graphql.GraphQLSchema(
        GraphQLObjectType("query_root", queries),
        GraphQLObjectType("mutation_root", mutations),
        assume_valid=True,
    )


def _list_of(item: Any) -> graphql.GraphQLList[Any]:
    return graphql.GraphQLList(GraphQLNonNull(item))


def _enum(name: str, choices: Iterable[str]) -> graphql.GraphQLEnumType:
    return graphql.GraphQLEnumType(name, {choice: choice for choice in choices})


def _input(name: str, types: Callable[[], Types]) -> GraphQLInputObjectType:
    return GraphQLInputObjectType(
        name, lambda: {field: graphql.GraphQLInputField(type_) for field, type_ in types().items()}
    )


def _field(type_: Any, arguments: Types, **extensions: Any) -> GraphQLField:
    args = {name: graphql.GraphQLArgument(argument) for name, argument in arguments.items()}
    return GraphQLField(type_, args, extensions=extensions)


class _Scalars:
    """The types that models share, since a schema may hold only one of each name."""

    def __init__(self) -> None:
        self._named: Types = dict(graphql.specified_scalar_types)
        self.direction = _enum("order_by", DIRECTIONS)

    def value(self, field: Field) -> Any:
        name = field.array_type or field.type
        if name not in self._named:
            is_enum = field.choices and not field.array_type
            kind = _enum(name, field.choices) if is_enum else graphql.GraphQLScalarType(name)
            self._named[name] = kind
        named = self._named[name]
        if field.is_list and not field.array_type:
            return graphql.GraphQLList(named) if field.null_items else _list_of(named)
        return named

    def comparison(self, field: Field) -> Any:
        stem = field.array_type or field.type
        if field.is_list and not field.array_type:
            stem += "_nullable_array" if field.null_items else "_array"
        name = f"{stem}_comparison_exp"
        if name not in self._named:
            value, patterns = self.value(field), PATTERNS if stem == "String" else ()
            operators = dict.fromkeys([*COMPARISONS, *patterns], value)
            operators |= dict.fromkeys(MEMBERSHIPS, _list_of(value))
            operators["_is_null"] = graphql.GraphQLBoolean
            self._named[name] = _input(name, lambda: operators)
        return self._named[name]


class _ModelTypes:
    """One model's GraphQL types. Fields are built lazily, since models refer to each other."""

    def __init__(self, table: Table, scalars: _Scalars, models: dict[str, "_ModelTypes"]) -> None:
        self._table, self._scalars, self._models = table, scalars, models
        name = table.name
        self.row = GraphQLObjectType(name, self._row_fields, description="farosModel")
        self.rows = GraphQLNonNull(_list_of(self.row))
        self.condition = _input(f"{name}_bool_exp", self._condition_fields)
        order = _input(f"{name}_order_by", lambda: dict.fromkeys(table.columns, scalars.direction))
        self.page: Types = {
            "where": self.condition,
            "order_by": _list_of(order),
            "limit": graphql.GraphQLInt,
            "offset": graphql.GraphQLInt,
        }
        self.new_row = _input(f"{name}_insert_input", self._insert_fields)
        self.nested_row = _input(
            f"{name}_obj_rel_insert_input",
            lambda: {"data": GraphQLNonNull(self.new_row), "on_conflict": self._on_conflict},
        )

    def queries(self) -> dict[str, GraphQLField]:
        table, name = self._table, self._table.name
        totals = GraphQLObjectType(f"{name}_aggregate_fields", {"count": GraphQLField(_COUNT)})
        aggregate = GraphQLObjectType(f"{name}_aggregate", {"aggregate": GraphQLField(totals)})
        return {
            name: _field(self.rows, self.page, table=table, action="select"),
            aggregate.name: _field(
                GraphQLNonNull(aggregate), self.page, table=table, action="aggregate"
            ),
        }

    def mutations(self) -> dict[str, GraphQLField]:
        table, name = self._table, self._table.name
        fields = {"affected_rows": GraphQLField(_COUNT), "returning": GraphQLField(self.rows)}
        outcome = GraphQLObjectType(f"{name}_mutation_response", fields)
        where = {"where": GraphQLNonNull(self.condition)}
        changes = where | {"_set": _input(f"{name}_set_input", self._writable_fields)}
        many = {"objects": GraphQLNonNull(_list_of(self.new_row)), "on_conflict": self._on_conflict}
        one = {"object": GraphQLNonNull(self.new_row), "on_conflict": self._on_conflict}
        return {
            f"insert_{name}": _field(outcome, many, table=table, action="insert"),
            f"insert_{name}_one": _field(self.row, one, table=table, action="insert_one"),
            f"update_{name}": _field(outcome, changes, table=table, action="update"),
            f"delete_{name}": _field(outcome, where, table=table, action="delete"),
        }

    @cached_property
    def _on_conflict(self) -> GraphQLInputObjectType:
        name = self._table.name
        types = {
            "constraint": GraphQLNonNull(_enum(f"{name}_constraint", [f"{name}_pkey"])),
            "update_columns": _list_of(_enum(f"{name}_update_column", self._table.writable)),
            "where": self.condition,
        }
        return _input(f"{name}_on_conflict", lambda: types)

    def _row_fields(self) -> dict[str, GraphQLField]:
        fields = {}
        for name, column in self._table.columns.items():
            value = self._scalars.value(column.field)
            fields[name] = GraphQLField(
                GraphQLNonNull(value) if column.field.required else value,
                description="generated" if column.field.generated else None,
            )
        for name, link in self._table.links.items():
            target = self._models[link.target.name]
            type_, arguments = (target.rows, target.page) if link.to_many else (target.row, {})
            fields[name] = _field(type_, arguments)
        return fields

    def _condition_fields(self) -> Types:
        columns, links = self._table.columns.items(), self._table.links.items()
        return {
            "_and": _list_of(self.condition),
            "_or": _list_of(self.condition),
            "_not": self.condition,
            **{name: self._scalars.comparison(column.field) for name, column in columns},
            **{name: self._models[link.target.name].condition for name, link in links},
        }

    def _writable_fields(self) -> Types:
        return {name: self._scalars.value(c.field) for name, c in self._table.writable.items()}

    def _insert_fields(self) -> Types:
        references = self._table.references.items()
        nested = {name: self._models[link.target.name].nested_row for name, link in references}
        return self._writable_fields() | nested
