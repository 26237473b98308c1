"""PostgreSQL's types, and how each is read and written."""

from dataclasses import replace

import pyarrow as pa

from graphferry.migrations.arrow import values
from graphferry.migrations.platforms.shared.sql import checks
from graphferry.migrations.platforms.shared.sql.columns import (
    INSTANT,
    LOCAL,
    TIME,
    Column,
    exact_decimal,
    parts,
)

NEW = {
    "bool": "boolean",
    "int16": "smallint",
    "int32": "integer",
    "int64": "bigint",
    "float32": "real",
    "float64": "double precision",
    "decimal": "numeric({}, {})",
    "text": "text",
    "bytes": "bytea",
    "date": "date",
    "time": "time",
    "local": "timestamp",
    "instant": "timestamptz",
    "json": "jsonb",
}
_KINDS = {
    "boolean": pa.bool_(),
    "smallint": pa.int16(),
    "integer": pa.int32(),
    "bigint": pa.int64(),
    "oid": pa.int64(),
    "real": pa.float32(),
    "double precision": pa.float64(),
    "bytea": pa.binary(),
    "date": pa.date32(),
    "time without time zone": TIME,
    "timestamp without time zone": LOCAL,
    "timestamp with time zone": INSTANT,
    "json": values.JSON,
    "jsonb": values.JSON,
    "money": pa.decimal128(19, 2),
}
_SELECTS = {"bytea": "encode({}, 'hex')", "money": "{}::numeric"}


def column(name: str, declared: str) -> Column:
    """`declared` is as `format_type` spells it. Types that Arrow lacks are text."""
    if declared.endswith("[]"):
        item = column(name, declared[:-2])
        is_plain = item.select == "{}" and not values.is_json(item.kind)
        kind = pa.list_(item.kind) if is_plain and item.declared != "numeric" else pa.string()
        select = "to_json({})" if values.is_list(kind) else "{}"
        return Column(name, declared, kind, item.checks * values.is_list(kind), select)
    base, sizes = parts(declared)
    kind, limits = _KINDS.get(base, pa.string()), []
    if base == "numeric" and sizes:
        kind = exact_decimal(*sizes) or kind
        limits = [checks.longer_number(None, sizes[1])] if kind == pa.string() else []
    elif base.startswith(("time", "interval")) and (sizes or kind == pa.string()):
        limits = [checks.finer_than(sizes[0] if sizes else 6)]
    elif base in ("character", "character varying") and sizes:
        limits = [checks.longer_than(*sizes), *[checks.padded_to(*sizes)] * (base == "character")]
    elif base in ("name", '"char"'):
        limits = [checks.unencodable("utf-8", 63 if base == "name" else 1)]
    if base.startswith("interval ") and not base.endswith("second"):
        limits.append(checks.containing(""))  # `interval day`, for one, drops the hours.
    marks = {values.PADDED: ""} if base == "character" else None
    return Column(name, declared, kind, tuple(limits), _SELECTS.get(base, "{}"), metadata=marks)


def verbatim(column: Column) -> Column:
    """Passes it on as the server spells it."""
    return replace(column, kind=pa.string(), select="{}", checks=())


def marked(column: Column) -> Column:
    """Notes its type, so that PostgreSQL as a destination can make the same column."""
    noted = {"postgres": column.declared, "arrow": str(column.kind)}
    return replace(column, metadata=(column.metadata or {}) | noted)


def mark(field: pa.Field) -> str | None:
    """The type that `marked` noted, unless a query has changed the column since."""
    metadata = field.metadata or {}
    is_unchanged = metadata.get(b"arrow") == str(field.type).encode()
    return metadata.get(b"postgres", b"").decode() or None if is_unchanged else None
