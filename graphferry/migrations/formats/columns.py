"""Merges the columns of several files, and converts each file's rows to the merged columns."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import pyarrow as pa
from pyarrow import types

from graph_core.errors import GraphferryError, suggestion
from graphferry.migrations import bad_rows
from graphferry.migrations.arrow import casting, values
from graphferry.migrations.platform_api import Batches

Convert = Callable[[Any, pa.DataType, str], pa.Array]
"""Converts a column's values to a type, with the arguments of `casting.cast`."""
Locate = Callable[[int], str]
"""Says where in the file a row of a batch is."""


class ClashError(GraphferryError):
    """Two files have incompatible types for one column."""

    def __init__(self, clash: str) -> None:
        super().__init__(f"{clash}. Give it one type in schema.")
        self.clash = clash


def merged(schemas: Iterable[tuple[str, pa.Schema]]) -> pa.Schema:
    """Merges the schemas of files, given with their names, and widens types where they differ."""
    fields: dict[str, tuple[str, pa.Field]] = {}
    for file, schema in schemas:
        if repeated := [name for name, count in Counter(schema.names).items() if count > 1]:
            raise GraphferryError(f"{file} has more than one column named {repeated[0]}.")
        for field in schema:
            first, known = fields.setdefault(field.name, (file, field.with_nullable(True)))
            try:
                kind = _wider(known.type, field.type)
            except (pa.ArrowTypeError, pa.ArrowInvalid):
                clash = f"{known.type} in {first}, and {field.type} in {file}"
                raise ClashError(f"The column {field.name} is {clash}") from None
            if kind != known.type:
                fields[field.name] = file, pa.field(field.name, kind)
    return pa.schema([field for _, field in fields.values()])


def _wider(one: pa.DataType, other: pa.DataType) -> pa.DataType:
    """The type that holds both. A value that it cannot hold, such as 2**53 + 1, fails when read."""
    if one == other or types.is_null(other):
        return one
    if types.is_dictionary(one) or types.is_dictionary(other):
        return _wider(*(k.value_type if types.is_dictionary(k) else k for k in (one, other)))
    if types.is_struct(one) and types.is_struct(other):
        members = {field.name: field.type for field in one}
        members |= {f.name: _wider(members.get(f.name, f.type), f.type) for f in other}
        return pa.struct(members)
    if values.is_list(one) and values.is_list(other):
        return pa.list_(_wider(one.value_type, other.value_type))
    if types.is_map(one) and types.is_map(other):
        return pa.map_(_wider(one.key_type, other.key_type), _wider(one.item_type, other.item_type))
    if types.is_timestamp(one) and types.is_timestamp(other) and one.tz != other.tz:
        return _wider(pa.timestamp(one.unit, "UTC"), pa.timestamp(other.unit, "UTC"))
    if values.is_bytes(one) != values.is_bytes(other) and not types.is_null(one):
        raise pa.ArrowTypeError  # Arrow would take text for bytes.
    both = [pa.schema([("", kind)]) for kind in (one, other)]
    return pa.unify_schemas(both, promote_options="permissive")[0].type


def fitted(
    found: dict[str, Any], rows: int, schema: pa.Schema, convert: Convert, locate: Locate
) -> pa.RecordBatch:
    """Converts a file's columns to a batch of the schema.

    A column that the file lacks is null. As in Spark, names may differ in letter case.
    """
    names = set(schema.names)
    spare = {name.lower(): name for name in names - found.keys()}
    found = {n if n in names else spare.pop(n.lower(), n): column for n, column in found.items()}
    if extra := [name for name in found if name not in names]:
        raise GraphferryError(
            f"schema lacks the column {extra[0]}.{suggestion(extra[0], spare.values())} "
            "List every column there, and leave some out with mappings."
        )
    arrays = [
        _converted(found[f.name], f, convert, locate) if f.name in found else pa.nulls(rows, f.type)
        for f in schema
    ]
    return pa.record_batch(arrays, schema=schema)


def _converted(column: Any, field: pa.Field, convert: Convert, locate: Locate) -> pa.Array:
    try:
        return convert(column, field.type, field.name)
    except casting.InexactError as error:
        _, start, _ = bad_rows.located(error, column, 0, lambda c: convert(c, field.type, ""))
        hint = "".join(getattr(error, "__notes__", ()))
        raise GraphferryError(f"{locate(start)}: {error}{hint}") from error


def conformed(batches: Batches, schema: pa.Schema) -> Batches:
    """Casts the batches of a typed format, such as Parquet, to the schema. Errors name the row."""
    before = 0

    def locate(row: int) -> str:
        return f"row {before + row + 1}"

    for batch in batches:
        found = dict(zip(batch.schema.names, batch.columns, strict=True))
        yield fitted(found, len(batch), schema, casting.cast, locate)
        before += len(batch)


def retyped(schema: pa.Schema, leaf: Callable[[pa.DataType], pa.DataType]) -> pa.Schema:
    """Replaces each type that is not nested, at any depth, with what `leaf` returns for it."""

    def inner(kind: pa.DataType) -> pa.DataType:
        if types.is_dictionary(kind):
            return inner(kind.value_type)
        if types.is_struct(kind) and kind.num_fields:
            return pa.struct([field.with_type(inner(field.type)) for field in kind])
        if types.is_map(kind):
            return pa.map_(inner(kind.key_type), inner(kind.item_type))
        if values.is_list(kind):
            return pa.list_(kind.value_field.with_type(inner(kind.value_type)))
        return leaf(kind)

    return pa.schema([field.with_type(inner(field.type)).with_nullable(True) for field in schema])
