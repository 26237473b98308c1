"""Reads a column exactly, as JSON where that holds all of a value, and else as a literal."""

from decimal import Decimal
from typing import Any

from graph_core.dialects.hasura.pg_catalog import Column
from graph_core.dialects.hasura.sql.input_rows import SPATIAL_TYPES, stored
from graph_core.dialects.hasura.tables import Table
from graph_core.model import literals
from graph_core.model.values import JSON_TYPES

# GraphQL shows a value of these types whole, whatever the server's settings are.
_EXACT = {
    *("bool", "int2", "int4", "int8", "numeric", "money", "bit", "varbit", "uuid", "bytea"),
    *("text", "varchar", "bpchar", "citext", "name", "xml", "ltree", "tsvector"),
    *("date", "time", "timetz", "timestamp", "timestamptz", "inet", "cidr", "macaddr", "macaddr8"),
}
_FLOATS = ("float4", "float8")


def may_be_inexact(table: Table, name: str) -> bool:
    """Whether GraphQL may show some value of the column inexactly."""
    column = table.columns[name]
    return column.is_array or not _has_exact_items(column) or name in table.uppercased


def inexact_test(table: Table, name: str) -> str:
    """SQL that is true unless GraphQL is sure to show the value of `stored` exactly."""
    column = table.columns[name]
    is_rare = column.type_name == "jsonb" or (column.is_array and _has_exact_items(column))
    return needs_literal(table, name) if is_rare else f"{stored(table, name)} is distinct from null"


def needs_literal(table: Table, name: str) -> str:
    """SQL that is true if JSON cannot hold the value of `stored`."""
    column, value = table.columns[name], stored(table, name)
    if not column.is_array:
        return f"({value} is distinct from null and {_needs_literal(column, value)})"
    item = "true" if column.type_name in SPATIAL_TYPES else _needs_literal(column, "item.v")
    return (
        f"(array_dims({value}) ~ '[[](?!1:)'"  # JSON's lists all start at 1.
        + f" or array_ndims({value}) > 1" * (column.type_name in JSON_TYPES)
        + f" or exists (select from (select unnest({value}) as v) item"
        f" where item.v is distinct from null and {item}))"
    )


def selection(table: Table, name: str) -> str:
    """SQL for what `value` takes: the value's JSON, and its text if that holds more."""
    column, value = table.columns[name], stored(table, name)
    text = f"case when {needs_literal(table, name)} then {value}::text end"
    return f"json_build_array({_json(column, value)}, {text})"


def value(column: Column, selected: list[Any]) -> Any:
    """Converts what `selection` read to the value that a record holds."""
    shown, text = selected
    if text is None:
        return shown
    if column.type_name in _FLOATS and not column.is_array:
        return Decimal("-0.0")
    if column.type_name in JSON_TYPES and not column.is_array:
        return literals.of_json(text, keeps_spacing=column.type_name == "json")
    return {literals.TEXT: text} | ({} if shown is None else {literals.VALUE: shown})


def _has_exact_items(column: Column) -> bool:
    return column.is_enum or column.type_name in _EXACT


def _json(column: Column, value: str) -> str:
    is_spatial = column.type_name in SPATIAL_TYPES
    if (is_spatial and column.is_array) or (column.type_name == "json" and not column.is_array):
        return "null"
    return f"{_geojson(column, value)}::json" if is_spatial else f"to_json({value})"


def _needs_literal(column: Column, value: str) -> str:
    """Like `needs_literal`, for one non-null value or array item."""
    kind, gis = column.type_name, column.type_schema
    if _has_exact_items(column):
        return "false"
    if kind in _FLOATS:
        return f"{value}::text = '-0'"
    if kind == "jsonb":
        return f"(jsonb_typeof({value}) = 'null' or {value} ? '{literals.TEXT}')"
    if kind == "json":
        return "true"
    if kind in SPATIAL_TYPES:
        again = f"{gis}.st_geomfromgeojson({_geojson(column, value)})::{column.base_type}"
        return f"{again}::text is distinct from {value}::text"
    return f"json_typeof(to_json({value})) <> 'string'"  # A composite type, or hstore.


def _geojson(column: Column, value: str) -> str:
    """SQL for GeoJSON as Hasura makes it, or null for a shape that PostGIS could not read back."""
    gis = column.type_schema
    shape = f"{value}::{gis}.geometry"
    return (
        f"case when {gis}.geometrytype({shape}) ~ '^(MULTI)?(POINT|LINESTRING|POLYGON)M?$'"
        f" and not {gis}.st_isempty({shape}) and {gis}.st_astext({shape}) !~* 'nan|inf'"
        f" and ({gis}.st_srid({shape}) = 0 or exists (select from {gis}.spatial_ref_sys known"
        f" where known.srid = {gis}.st_srid({shape})))"
        f" then {gis}.st_asgeojson({value}, 15, 4) end"
    )
