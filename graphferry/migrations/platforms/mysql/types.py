"""Maps MySQL's types to Arrow's, with the checks that writing each one needs."""

import json
import re
from dataclasses import replace
from decimal import Decimal
from struct import pack, unpack
from typing import Any

import pyarrow as pa
from pymysql.constants import FIELD_TYPE, FLAG

from graphferry.migrations.arrow import values
from graphferry.migrations.platforms.shared.sql import checks, sql_types
from graphferry.migrations.platforms.shared.sql.columns import Column

_VECTOR = 242
"""The type code of VECTOR, which PyMySQL does not know and would take for text."""
_NAMES = {
    FIELD_TYPE.TINY: "tinyint({length})",
    FIELD_TYPE.SHORT: "smallint",
    FIELD_TYPE.INT24: "mediumint",
    FIELD_TYPE.LONG: "int",
    FIELD_TYPE.LONGLONG: "bigint",
    FIELD_TYPE.YEAR: "year",
    FIELD_TYPE.BIT: "bit({length})",
    FIELD_TYPE.FLOAT: "float",
    FIELD_TYPE.DOUBLE: "double",
    FIELD_TYPE.NEWDECIMAL: "decimal({digits},{scale})",
    FIELD_TYPE.DATE: "date",
    FIELD_TYPE.TIME: "time",
    FIELD_TYPE.DATETIME: "datetime",
    FIELD_TYPE.TIMESTAMP: "timestamp",
    FIELD_TYPE.JSON: "json",
    FIELD_TYPE.NULL: "text",
    _VECTOR: "vector({dimensions})",
}
_BINARY_CHARSET = 63
VECTOR = pa.list_(pa.float32())
_KINDS = sql_types.ARROW_TYPES | {
    "tinyint": pa.int16(),
    "mediumint": pa.int32(),
    "year": pa.int16(),
    "float": pa.float32(),
    "double": pa.float64(),
    "datetime": sql_types.LOCAL,
    "timestamp": sql_types.INSTANT,
    "json": values.JSON,
}
_UNSIGNED = {"smallint": pa.int32(), "int": pa.int64(), "bigint": pa.decimal128(20, 0)}
_SELECTS = {
    "float": "{} * 1e0",  # A FLOAT is shown with only six digits.
    "double": "{} * 1e0",
    "time": "cast({} as char)",
    "bit": "{} + 0",
    # Whatever the session's zone is, and in the hour that it repeats. A zero date stays one.
    "timestamp": "if({0} = 0, {0}, timestampadd(microsecond, unix_timestamp({0}) * 1000000, "
    "timestamp '1970-01-01 00:00:00.000000'))",
}


def column(name: str, declared: str) -> Column:
    if declared.startswith(("enum", "set")):
        return Column(name, declared, pa.string(), (_not_among(declared),))
    base, sizes = sql_types.parse(declared)
    base, *modifiers = base.split()
    plain = Column(name, declared, _KINDS.get(base, pa.string()), select=_SELECTS.get(base, "{}"))
    if base in ("datetime", "timestamp", "time"):
        timed = replace(plain, checks=(checks.finer_than(sizes[0] if sizes else 0),))
        # A TIME may also be a span, of up to 838 hours.
        return replace(timed, fallback=pa.string()) if base == "time" else timed
    if base in ("float", "double"):
        rounding = [checks.longer_number(None, sizes[1])] if sizes[1:] else []
        return replace(plain, checks=(checks.not_finite, *rounding))
    if base in ("tinyint", "bit") and sizes == [1]:
        return replace(plain, kind=pa.bool_(), fallback=pa.int16())
    if base == "bit" or (base in _UNSIGNED and "unsigned" in modifiers):
        return replace(plain, kind=_UNSIGNED.get(base, _UNSIGNED["bigint"]))
    if base == "decimal":
        return replace(plain, kind=sql_types.exact_decimal(*sizes) or pa.string())
    if base == "year":  # 24 would become 2024.
        return replace(plain, checks=(checks.containing(r"^[1-9]\d?$"),))
    if base == "json":
        return replace(plain, checks=(checks.each(_has_long_number),))
    return _string_column(plain, base, sizes)


def _string_column(plain: Column, base: str, sizes: list[int]) -> Column:
    if base == "vector":
        vector = replace(plain, kind=VECTOR, select="cast({} as binary)", decode=_floats)
        return replace(vector, metadata={"mysql.type": plain.declared})
    if re.search("blob|binary|geometry|point|polygon|linestring", base):
        padding = (checks.padded_to(*sizes),) if base == "binary" else ()
        return replace(plain, kind=pa.binary(), checks=padding)
    limits = [checks.containing(" $")] if base == "char" else []
    if base in ("tinytext", "text"):
        limits.append(checks.unencodable("utf-8", 255 if base == "tinytext" else 65_535))
    return replace(plain, checks=(*limits, *map(checks.longer_than, sizes * ("char" in base))))


def _floats(data: bytes) -> list[float]:
    return list(unpack(f"<{len(data) // 4}f", data))


def as_vector(floats: list[float]) -> bytes:
    return pack(f"<{len(floats)}f", *floats)


def on_mariadb(column: Column, json_checks: list[str]) -> Column:
    """Adjusts a column for MariaDB, which stores -0.0 as 0, and JSON as text with a constraint."""
    if pa.types.is_floating(column.kind):
        return replace(column, checks=(*column.checks, checks.negative_zero))
    name = column.name.replace("`", "``")
    return replace(column, is_json_text=f"json_valid(`{name}`)" in json_checks)


def _has_long_number(text: str) -> bool:
    """Whether MySQL would round a number in this JSON.

    It keeps all but 64-bit integers as doubles.
    """
    numbers = list[str]()
    json.loads(text, parse_float=numbers.append, parse_int=numbers.append)
    inexact = (n for n in numbers if Decimal(n) != Decimal(repr(float(n))))
    return any(not n.lstrip("-").isdigit() or not -(2**63) <= int(n) < 2**64 for n in inexact)


def _not_among(declared: str) -> checks.Check:
    """A check for values that are not exactly labels of the ENUM or SET.

    MySQL would accept a label in another case, or a label's number, and store the label.
    """
    labels = [label.replace("''", "'") for label in re.findall(r"'((?:[^']|'')*)'", declared)]
    if declared.startswith("enum"):
        return checks.unlike("|".join(map(re.escape, labels)))
    return checks.unlike("".join(f"({re.escape(label)}(,|$))?" for label in labels) + "(?<!,)")


def declaration(field: Any) -> str:
    """The SQL type of a result's column, from the driver's description of it."""
    other = "longblob" if field.charsetnr == _BINARY_CHARSET else "longtext"
    is_unsigned = bool(field.flags & FLAG.UNSIGNED)
    digits = field.length - (field.scale > 0) - (not is_unsigned)  # Less the point and the sign.
    name = _NAMES.get(field.type_code, other) + " unsigned" * is_unsigned
    length, scale = field.length, field.scale
    return name.format(length=length, digits=digits, scale=scale, dimensions=length // 4)
