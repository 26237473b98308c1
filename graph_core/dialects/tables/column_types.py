"""Converts a column's GraphQL type to a `Field`."""

from collections.abc import Iterable

from graph_core.model.schema import Field

_SCALARS = {
    "text": "String",
    "varchar": "String",
    "bool": "Boolean",
    "int2": "smallint",
    "int4": "Int",
    "int8": "bigint",
    "float4": "Float",
}


def scalar_of(postgres_type: str) -> str:
    """What Hasura calls a PostgreSQL type, when no naming convention changes that."""
    return _SCALARS.get(postgres_type, postgres_type)


def column_field(
    name: str, wrappers: list[str], scalar: str, choices: Iterable[str], *, generated: bool
) -> Field:
    """Builds a column's Field. `wrappers` lists its type's NON_NULL and LIST, outermost first."""
    is_array = scalar.startswith("_")
    return Field(
        name,
        scalar_of(scalar[1:]) if is_array else scalar,
        is_list=is_array or "LIST" in wrappers,
        null_items=is_array or wrappers[-1:] == ["LIST"],
        array_type=scalar if is_array else None,
        required=wrappers[:1] == ["NON_NULL"],
        generated=generated,
        choices=tuple(choices),
    )
