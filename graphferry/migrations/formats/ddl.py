"""Parses a list of columns in Spark's DDL, such as `id INT, tags ARRAY<STRING>`."""

import logging
from typing import Any

import pyarrow as pa

from graphferry.migrations.arrow import inference, values

# It warns of text that it cannot parse, which we report as an error.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())

_TYPES = {
    "BOOLEAN": pa.bool_(),
    "TINYINT": pa.int8(),
    "SMALLINT": pa.int16(),
    "INT": pa.int32(),
    "BIGINT": pa.int64(),
    "FLOAT": pa.float32(),
    "DOUBLE": pa.float64(),
    **dict.fromkeys(("TEXT", "VARCHAR", "CHAR"), pa.string()),
    "BINARY": pa.binary(),
    "DATE": pa.date32(),
    "TIME": pa.time64("us"),
    **dict.fromkeys(("TIMESTAMPTZ", "TIMESTAMPLTZ"), pa.timestamp("us", "UTC")),
    "TIMESTAMPNTZ": pa.timestamp("us"),
    "VARIANT": values.JSON,
}


def parse_ddl(ddl: str) -> pa.Schema:
    """Converts the DDL to an Arrow schema. Raises ValueError if it is malformed or unsupported."""
    import sqlglot  # It is slow to import, and most jobs have no `schema`.

    # As a STRUCT, sqlglot would drop a column that it cannot read, and all that follow it.
    try:
        (statement,) = sqlglot.parse(f"CREATE TABLE t ({ddl})", "spark")
        table = statement and statement.this
    except (sqlglot.errors.SqlglotError, ValueError):
        table = None
    if not isinstance(table, sqlglot.exp.Schema) or not table.expressions:
        raise ValueError("schema is not a list of columns such as id INT, `full name` STRING")
    return pa.schema(_fields(table.expressions))


def _fields(columns: list[Any]) -> list[pa.Field]:
    fields = {}
    for column in columns:
        if column.name in fields:
            raise ValueError(f"schema has {column.name} twice")
        fields[column.name] = pa.field(column.name, _type(column.args.get("kind"), column.name))
    return list(fields.values())


def _type(node: Any, column: str) -> pa.DataType:
    name, parts = (getattr(node.this, "name", ""), node.expressions) if node else ("", [])
    if name == "DECIMAL" and all(part.name.isdigit() for part in parts):
        precision, scale, *_ = *([int(part.name) for part in parts] or [10]), 0
        if scale <= precision and (kind := inference.decimal_type(precision - scale, scale)):
            return kind
    if name == "STRUCT" and parts:
        return pa.struct(_fields(parts))
    if (name, len(parts)) in (("ARRAY", 1), ("MAP", 2)):
        return (pa.map_ if name == "MAP" else pa.list_)(*(_type(p, column) for p in parts))
    if name not in _TYPES:
        raise ValueError(f"in schema, the type of {column} is missing or not supported")
    return _TYPES[name]
