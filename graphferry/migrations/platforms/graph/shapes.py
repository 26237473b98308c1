"""The shape of a graph's rows, from its schema, and the Arrow types that hold them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from decimal import Decimal
from typing import Any, TypeAlias

import pyarrow as pa
from graphql import GraphQLString, SelectionSetNode, get_named_type, get_nullable_type, is_list_type

from graph_core.dialects.interface import Graph
from graph_core.dialects.user_query import Operation
from graph_core.model.schema import IS_PHANTOM, ORIGIN, REFRESHED_AT, Field, Model, Schema
from graphferry.migrations.arrow import values
from graphferry.migrations.arrow.inference import decimal_type

Shape: TypeAlias = "Field | dict[str, Shape] | list[Shape]"
"""A single value, an object, or a list whose one item stands for all."""
Path = tuple[str, ...]

OWN_FIELDS = ("id", REFRESHED_AT)
"""The fields that each graph sets for itself, which mean nothing in another graph."""
INSTANT = pa.timestamp("us", "UTC")
_TYPES = {
    "Boolean": pa.bool_(),
    "smallint": pa.int16(),
    "Int": pa.int32(),
    "bigint": pa.int64(),
    "Float": pa.float64(),
    "float8": pa.float64(),
    "timestamptz": INSTANT,
    "timestamp": pa.timestamp("us"),
    "date": pa.date32(),
    "time": pa.time64("us"),
    **dict.fromkeys(("json", "jsonb", "geometry", "geography"), values.JSON),
}
_ALIASES = {
    **dict.fromkeys(("Long", "int8"), "bigint"),
    "Double": "float8",
    "Timestamp": "timestamptz",
    "bool": "Boolean",
    "int2": "smallint",
    "int4": "Int",
    "float4": "Float",
}
"""V1's scalars, and the items of PostgreSQL's arrays, as a query's types name them."""


def of_model(schema: Schema, model: Model) -> dict[str, Shape]:
    """Returns the shape of a model's rows, with the key first and the origin last."""
    skipped = () if model.is_plain else (*OWN_FIELDS, ORIGIN, IS_PHANTOM)
    names = (n for n in (*model.key, *model.fields, *model.references) if n not in skipped)
    shape = {name: _of_member(schema, model, name) for name in names}
    if ORIGIN in model.fields and not model.is_plain:
        shape |= {ORIGIN: Field(ORIGIN, "String"), IS_PHANTOM: Field(IS_PHANTOM, "Boolean")}
    return shape


def _of_member(schema: Schema, model: Model, name: str) -> Shape:
    if reference := model.references.get(name):
        target = schema.models[reference.model]
        return {part: _of_member(schema, target, part) for part in target.key}
    field = model.fields[name]
    return [replace(field, is_list=False)] if field.is_list else field


def of_query(graph: Graph, query: str, model: str) -> dict[str, Shape]:
    """Returns the shape of the rows that a query gives for its model."""
    document, types = graph.typed_query(query)
    operation = Operation(document)

    def members(kind: Any, sets: list[SelectionSetNode]) -> Iterator[tuple[str, Any, list[Any]]]:
        for name, nodes in operation.merged_fields(sets).items():
            field = kind.fields.get(nodes[0].name.value)  # None for `__typename`.
            inner = [node.selection_set for node in nodes if node.selection_set]
            yield name, field.type if field else GraphQLString, inner

    def shape(name: str, wrapped: Any, sets: list[SelectionSetNode]) -> Any:
        kind: Any = get_nullable_type(wrapped)
        if is_list_type(kind):
            return [shape(name, kind.of_type, sets)]
        if sets:
            return {member[0]: shape(*member) for member in members(kind, sets)}
        scalar = kind.name.removeprefix("_")
        field = Field(name, _ALIASES.get(scalar, scalar))
        return field if scalar == kind.name else [field]

    kind, sets = types.query_type, [operation.node.selection_set]
    while kind and kind.name != model:  # V1 has its rows some levels down.
        _, wrapped, sets = next(member for member in members(kind, sets) if member[2])
        kind = get_named_type(wrapped)
    columns: dict[str, Shape] = shape(model, kind, sets)
    return columns


def leaves(shape: Shape, found: list[Any], path: Path = ()) -> Iterator[tuple[Path, Field, Any]]:
    """Each field in the shape, with its values in `found` that are not null."""
    found = [value for value in found if value is not None]
    if isinstance(shape, Field):
        yield path, shape, found
    elif isinstance(shape, list):
        yield from leaves(shape[0], [item for items in found for item in items], path)
    else:
        for name, member in shape.items():
            yield from leaves(member, [value[name] for value in found], (*path, name))


def number_types(shape: Shape, pages: Iterable[list[Any]]) -> dict[Path, pa.DataType]:
    """Finds a decimal type for each numeric field by reading the pages: a graph gives no size."""
    sizes = {path: (0, 0) for path, field, _ in leaves(shape, []) if field.type == "numeric"}
    not_finite = set[Path]()
    for page in pages if sizes else ():
        for path, _, found in (leaf for leaf in leaves(shape, page) if leaf[0] in sizes):
            for number in map(Decimal, found):
                if isinstance(exponent := number.as_tuple().exponent, str):
                    not_finite.add(path)
                else:
                    whole, scale = sizes[path]
                    sizes[path] = max(whole, number.adjusted() + 1), max(scale, -exponent)
    return {
        path: decimal_type(max(whole, 38 - scale), scale) or pa.string()
        for path, (whole, scale) in sizes.items()
        if path not in not_finite
    }


def arrow_type(shape: Shape, numbers: dict[Path, pa.DataType], path: Path = ()) -> pa.DataType:
    """Returns the Arrow type for a shape. Enums, and types that Arrow lacks, are text."""
    if isinstance(shape, Field):
        return numbers.get(path, _TYPES.get(shape.type, pa.string()))
    if isinstance(shape, list):
        return pa.list_(arrow_type(shape[0], numbers, path))
    return pa.struct([(n, arrow_type(member, numbers, (*path, n))) for n, member in shape.items()])
