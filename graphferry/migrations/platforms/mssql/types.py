"""Maps SQL Server's types to Arrow's, with the checks that writing each one needs."""

import sys
from dataclasses import replace
from datetime import date, datetime, time
from decimal import Decimal
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from graph_core.errors import GraphferryError
from graphferry.migrations.arrow import values
from graphferry.migrations.platforms.shared.sql import checks, sql_types
from graphferry.migrations.platforms.shared.sql.columns import Column
from graphferry.migrations.platforms.shared.sql.times import ExactTime

_KINDS = sql_types.ARROW_TYPES | {
    "bit": pa.bool_(),
    "tinyint": pa.int16(),
    "float": pa.float64(),
    "money": pa.decimal128(19, 4),
    "smallmoney": pa.decimal128(10, 4),
    "datetimeoffset": sql_types.INSTANT,
    **dict.fromkeys(("datetime", "datetime2", "smalldatetime"), sql_types.LOCAL),
    **dict.fromkeys(("binary", "varbinary", "image", "timestamp"), pa.binary()),
}
_IN_FULL = {
    "time": "convert(varchar(16), {})",
    "datetime2": "convert(varchar(27), {}, 126)",
    "datetimeoffset": "convert(varchar(34), switchoffset({}, 0), 127)",
}
"""Expressions that read times as text, since the driver drops the seventh fractional digit."""
_WITH_OFFSET = "convert(varchar(34), {}, 126)"


def column(name: str, declared: str, code_page: int | None = None) -> Column:
    base, sizes = sql_types.parse(declared)
    base = base.split()[0]
    plain = Column(name, declared, _KINDS.get(base, pa.string()))
    if base == "sql_variant":
        raise GraphferryError(f"The column {name} is a sql_variant. Cast it in a query.")
    if base in _IN_FULL:
        timed = replace(plain, checks=(checks.finer_than(*sizes),))
        if 7 in sizes:
            timed = replace(timed, select=_IN_FULL[base], fallback=pa.string())
        with_offset = _WITH_OFFSET * (base == "datetimeoffset")
        return ExactTime.of(timed, "mssql", with_offset) if 7 in sizes or with_offset else timed
    if base in ("decimal", "numeric"):
        return replace(plain, kind=sql_types.exact_decimal(*sizes))
    if base in ("char", "varchar", "text", "nchar", "nvarchar", "ntext"):
        is_wide = base.startswith("n")
        encoding = "utf-16-le" if is_wide else f"cp{code_page}" if code_page else "ascii"
        held = checks.unencodable(encoding, sizes[0] * (1 + is_wide) if sizes else None)
        padding = [checks.padded_to(*sizes)] if base in ("char", "nchar") else []
        # FreeTDS would put a question mark for what it cannot decode, and pymssql would not say.
        return replace(
            plain,
            checks=(held, *padding),
            select=f"cast(cast({{}} as {'n' * is_wide}varchar(max)) as varbinary(max))",
            decode=partial(str, encoding=encoding),
            metadata={values.PADDED: ""} if padding else None,
        )
    by_type = {
        "real": (checks.not_finite, _is_tiny),
        "float": (checks.not_finite, _is_tiny),
        "datetime": (checks.finer_than(3), checks.containing(r"\.\d\d[^037]")),  # In 1/300 s.
        "smalldatetime": (checks.finer_than(0), checks.containing(r":([1-9]\d|0[1-9])\.")),
        "uniqueidentifier": (checks.longer_than(36),),
        "binary": tuple(map(checks.padded_to, sizes)),
        "varbinary": tuple(map(checks.longer_than, sizes)),
    }
    return replace(plain, checks=by_type.get(base, ()))


def _is_tiny(array: pa.Array) -> pa.Array:
    """A check for subnormal numbers and -0.0, which SQL Server stores as zero."""
    least = sys.float_info.min if array.type == pa.float64() else 2.0**-126
    is_not_plain_zero = pc.or_(pc.not_equal(array, 0), checks.negative_zero(array))
    return pc.and_(pc.less(pc.abs(array), least), is_not_plain_zero)


def literal(value: Any) -> str:
    """Formats a value as an SQL literal.

    Text is in hexadecimal, since between quotes a backslash would swallow a line break.
    """
    match value:
        case None:
            return "null"
        case str():
            return f"cast(0x{value.encode('utf-16-le').hex()} as nvarchar(max))"
        case bytes():
            return f"0x{value.hex()}"
        case float():
            return f"{value:.17e}"
        case datetime():
            return f"cast('{value.isoformat()}' as datetime2)"
        case date() | time():
            return f"cast('{value.isoformat()}' as {type(value).__name__})"
    return f"{Decimal(value):f}"
