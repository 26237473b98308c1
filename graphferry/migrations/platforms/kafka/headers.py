"""Converts message headers to and from a column: a struct, a map, or a list of keys and values."""

from typing import Any

import pyarrow as pa

from graph_core.errors import GraphferryError
from graphferry.migrations.arrow import casting, values


def check(column: pa.Field) -> None:
    """Raises unless the column's type can hold headers."""
    kinds = _value_types(column.type).values()
    if not kinds or any(map(pa.types.is_nested, kinds)):
        raise GraphferryError(
            f"headerfield {column.name} must be a struct or a map of plain values, "
            "or a list of structs with a key and a value."
        )


def pairs(array: pa.Array) -> list[list[tuple[str, Any]]]:
    """Converts the column to each message's list of (key, value)."""

    def leaf(found: pa.Array) -> list[Any]:
        return list((found if values.is_bytes(found.type) else values.as_text(found)).to_pylist())

    rows = values.to_values(array, leaf)
    if values.is_list(array.type):
        return [[(header["key"], header["value"]) for header in row or ()] for row in rows]
    return [list((row or {}).items()) for row in rows]


def as_column(found: pa.Array, column: pa.Field) -> pa.Array:
    """Converts messages' headers back to the column that `pairs` was given."""
    kinds, rows = _value_types(column.type), found.to_pylist()
    for header in (header for row in rows for header in row or ()):
        kind = kinds.get(header["key"], kinds.get(None, pa.binary()))
        if header["value"] is not None and not values.is_bytes(kind):
            header["value"] = header["value"].decode()
    if not values.is_list(column.type):
        rows = [row and {header["key"]: header["value"] for header in row} for row in rows]
    return casting.from_values(rows, column.type, column.name)


def _value_types(kind: pa.DataType) -> dict[str | None, pa.DataType]:
    """The type of each header's value, by key. None stands for any key."""
    if pa.types.is_struct(kind):
        return {field.name: field.type for field in kind}
    if pa.types.is_map(kind):
        return {None: kind.item_type}
    names = getattr(kind.value_type, "names", ()) if values.is_list(kind) else ()
    return {None: kind.value_type.field("value").type} if set(names) == {"key", "value"} else {}
