"""Maps Oracle's types to Arrow's, with the checks that writing each one needs."""

from dataclasses import replace
from math import ceil, log10
from typing import Any

import oracledb
import pyarrow as pa

from graph_core.errors import GraphferryError
from graphferry.migrations.arrow import values
from graphferry.migrations.platforms.shared.sql import checks, sql_types
from graphferry.migrations.platforms.shared.sql.columns import Column, any_number
from graphferry.migrations.platforms.shared.sql.times import ExactTime

_ISO_FORMAT = """'SYYYY-MM-DD"T"HH24:MI:SS.FF9"""
"""Times are read as text in this format, since the driver drops zones and digits past the sixth."""
_IN_UTC = f"""ltrim(to_char(sys_extract_utc({{}}), {_ISO_FORMAT}"Z"'))"""
_WITH_ZONE = f"replace(ltrim(to_char({{}}, {_ISO_FORMAT}TZR')), 'UTC', 'Z')"
_TYPES = {
    "BOOLEAN": ("boolean", pa.bool_(), "{}"),
    "BINARY_FLOAT": ("binary_float", pa.float32(), "{}"),
    "BINARY_DOUBLE": ("binary_double", pa.float64(), "{}"),
    "DATE": ("date", sql_types.LOCAL, "{}"),
    "TIMESTAMP": ("timestamp({scale})", sql_types.LOCAL, f"ltrim(to_char({{}}, {_ISO_FORMAT}'))"),
    "TIMESTAMP_TZ": ("timestamp({scale}) with time zone", sql_types.INSTANT, _IN_UTC),
    "TIMESTAMP_LTZ": ("timestamp({scale}) with local time zone", sql_types.INSTANT, _IN_UTC),
    "INTERVAL_DS": ("interval day(9) to second({scale})", pa.string(), "to_char({})"),
    "INTERVAL_YM": ("interval year(9) to month", pa.string(), "to_char({})"),
    "CHAR": ("char({size} char)", pa.string(), "{}"),
    "NCHAR": ("nchar({size})", pa.string(), "{}"),
    "VARCHAR": ("varchar2({size} char)", pa.string(), "{}"),
    "NVARCHAR": ("nvarchar2({size})", pa.string(), "{}"),
    "JSON": ("json", pa.string(), "json_serialize({} returning clob)"),
    "RAW": ("raw({size})", pa.binary(), "{}"),
    **dict.fromkeys(("BLOB", "LONG_RAW"), ("blob", pa.binary(), "{}")),
    **dict.fromkeys(("CLOB", "LONG", "XMLTYPE"), ("clob", pa.string(), "{}")),
    **dict.fromkeys(("ROWID", "UROWID"), ("urowid", pa.string(), "{}")),
    "NCLOB": ("nclob", pa.string(), "{}"),
}
"""For each of the driver's type names: the SQL type, the Arrow type, and the select expression."""
_BINDS = {
    "binary_float": oracledb.DB_TYPE_BINARY_FLOAT,
    "binary_double": oracledb.DB_TYPE_BINARY_DOUBLE,
    "timestamp": oracledb.DB_TYPE_TIMESTAMP,
    "nchar": oracledb.DB_TYPE_NVARCHAR,
    "nvarchar2": oracledb.DB_TYPE_NVARCHAR,
    "nclob": oracledb.DB_TYPE_LONG_NVARCHAR,
    "clob": oracledb.DB_TYPE_LONG,
    "blob": oracledb.DB_TYPE_LONG_RAW,
}
"""The driver's types for parameters. By default it sends floats as NUMBER, and times as DATE."""


def column(found: Any, encoding: str) -> Column:
    name, code = found.name, found.type_code.name.removeprefix("DB_TYPE_")
    precision, scale, size = found.precision or 0, found.scale or 0, found.display_size
    if code == "NUMBER":
        return _number(name, precision, scale)
    if code not in _TYPES:
        raise GraphferryError(f"The column {name} is of the type {code}. Cast it in a query.")
    declared, kind, select = _TYPES[code]
    plain = Column(name, declared.format(scale=scale, size=size), kind, select=select)
    if code.startswith(("DATE", "TIMESTAMP", "INTERVAL")):
        return _time(replace(plain, checks=(checks.finer_than(scale),)), code, scale)
    if pa.types.is_floating(kind):  # Oracle stores -0.0 as 0.
        return replace(plain, checks=(checks.negative_zero,))
    if kind not in (pa.string(), pa.binary()):
        return plain
    limits: list[checks.Check] = [checks.is_empty]  # Oracle stores an empty value as null.
    limits += [checks.unencodable(encoding)] * (code in ("CHAR", "VARCHAR", "CLOB", "LONG"))
    if code in ("CHAR", "NCHAR"):
        limits.append(checks.padded_to(size))
        return replace(plain, checks=tuple(limits), metadata={values.PADDED: ""})
    is_json = kind == pa.string() and (code == "JSON" or found.is_json)
    return replace(plain, checks=tuple(limits), is_json_text=is_json)


def _time(plain: Column, code: str, scale: int) -> Column:
    is_fine = code.startswith("TIMESTAMP") and scale > 6
    if not is_fine and code != "TIMESTAMP_TZ":
        return plain
    timed = replace(plain, fallback=pa.string()) if is_fine else plain
    return ExactTime.of(timed, "oracle", _WITH_ZONE * (code == "TIMESTAMP_TZ"))


def as_stored(cursor: Any, found: Any) -> Any:
    """An output type handler that reads IS JSON columns as they are stored.

    The driver would parse them, and round their numbers.
    """
    if not (found.is_json or found.is_oson) or found.type_code is oracledb.DB_TYPE_JSON:
        return None
    name = found.type_code.name.removeprefix("DB_TYPE_").lower()
    kind = _BINDS.get(name, found.type_code)
    return cursor.var(kind, size=found.internal_size or 0, arraysize=cursor.arraysize)


def placeholder(place: int, column: Column) -> str:
    if not isinstance(column, ExactTime):
        return f":{place}"
    if column.kind == sql_types.INSTANT:
        return f"to_timestamp_tz(:{place}, {_ISO_FORMAT}TZH:TZM')"
    return f"to_timestamp(:{place}, {_ISO_FORMAT}')"


def _number(name: str, precision: int, scale: int) -> Column:
    if not precision:
        return any_number(name, "number", 38)
    if scale == -127:  # A FLOAT, whose precision is in bits.
        return any_number(name, f"float({precision})", ceil(precision * log10(2)))
    declared = f"number({precision}, {scale})"
    kind = pa.int64() if not scale and precision < 19 else sql_types.exact_decimal(precision, scale)
    return Column(name, declared, kind) if kind else any_number(name, declared, 38, scale)


def bind_type(column: Column) -> Any:
    return None if isinstance(column, ExactTime) else _BINDS.get(column.declared.partition("(")[0])
