"""Maps PostgreSQL's types to Arrow's, with the checks that writing each one needs."""

from dataclasses import replace

import pyarrow as pa

from graphferry.migrations.arrow import values
from graphferry.migrations.platforms.shared.sql import checks, sql_types
from graphferry.migrations.platforms.shared.sql.columns import Column

NEW = sql_types.NEW_COLUMNS | {
    "bytes": "bytea",
    "time": "time",
    "local": "timestamp",
    "instant": "timestamptz",
    "json": "jsonb",
}
_KINDS = sql_types.ARROW_TYPES | {
    "oid": pa.int64(),
    "bytea": pa.binary(),
    "time without time zone": sql_types.TIME,
    "timestamp without time zone": sql_types.LOCAL,
    "json": values.JSON,
    "jsonb": values.JSON,
    "money": pa.decimal128(19, 2),
}
_SELECTS = {"bytea": "encode({}, 'hex')", "money": "{}::numeric"}


def column(name: str, declared: str) -> Column:
    """Describes a column by the type that `format_type` gives. Types that Arrow lacks are text."""
    if declared.endswith("[]"):
        item = column(name, declared[:-2])
        is_plain = item.select == "{}" and not values.is_json(item.kind)
        kind = pa.list_(item.kind) if is_plain and item.declared != "numeric" else pa.string()
        select = "to_json({})" if values.is_list(kind) else "{}"
        return Column(name, declared, kind, item.checks * values.is_list(kind), select)
    base, sizes = sql_types.parse(declared)
    kind, limits = _KINDS.get(base, pa.string()), []
    if base == "numeric" and sizes:
        kind = sql_types.exact_decimal(*sizes) or kind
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
    """The column, read as the server's own text."""
    return replace(column, kind=pa.string(), select="{}", checks=())


def marked(column: Column) -> Column:
    """Notes the column's SQL type in its metadata, so that a new table can have the same one."""
    noted = {"postgres": column.declared, "arrow": str(column.kind)}
    return replace(column, metadata=(column.metadata or {}) | noted)


def mark(field: pa.Field) -> str | None:
    """The type that `marked` noted, unless a query has changed the column since."""
    metadata = field.metadata or {}
    is_unchanged = metadata.get(b"arrow") == str(field.type).encode()
    return metadata.get(b"postgres", b"").decode() or None if is_unchanged else None
