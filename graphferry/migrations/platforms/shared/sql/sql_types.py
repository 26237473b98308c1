"""Standard SQL's types and their Arrow types. Each database lists only how it differs."""

import re
from collections.abc import Callable, Iterable

import pyarrow as pa
from pyarrow import types

from graphferry.migrations.arrow import inference, values

LOCAL, INSTANT, TIME = pa.timestamp("us"), pa.timestamp("us", "UTC"), pa.time64("us")
ARROW_TYPES = {
    "boolean": pa.bool_(),
    "smallint": pa.int16(),
    "int": pa.int32(),
    "integer": pa.int32(),
    "bigint": pa.int64(),
    "real": pa.float32(),
    "double precision": pa.float64(),
    "date": pa.date32(),
    "time": TIME,
    "timestamp": LOCAL,
    "timestamp with time zone": INSTANT,
}
"""The Arrow type that each SQL type is read as."""
NEW_COLUMNS = {
    "bool": "boolean",
    "int16": "smallint",
    "int32": "integer",
    "int64": "bigint",
    "float32": "real",
    "float64": "double precision",
    "decimal": "decimal({}, {})",
    "text": "text",
    "bytes": "blob",
    "date": "date",
    "time": "time(6)",
    "local": "timestamp(6)",
    "instant": "timestamp(6) with time zone",
}
"""The SQL type of a new column, by the `family` of its Arrow type."""


def parse(declared: str) -> tuple[str, list[int]]:
    """Splits an SQL type into its name and sizes.

    `TIMESTAMP(3) with time zone` gives `timestamp with time zone` and [3].
    """
    sizes = re.search(r"\(([\d\s,-]+)\)", declared)
    words = re.sub(r"\(.*\)", " ", declared.lower(), flags=re.DOTALL).split()
    return " ".join(words), [int(size) for size in sizes[1].split(",")] if sizes else []


def exact_decimal(precision: int, scale: int = 0) -> pa.DataType | None:
    """The Arrow type of DECIMAL(precision, scale), if Arrow has one."""
    return inference.decimal_type(precision - scale, scale) if 0 <= scale <= precision else None


def family(kind: pa.DataType) -> str:
    """Classifies an Arrow type as one of the keys of `NEW_COLUMNS`, or as `json` or `int128`."""
    if types.is_dictionary(kind):
        return family(kind.value_type)
    if types.is_integer(kind):
        return f"int{max(16, kind.bit_width * (2 if types.is_unsigned_integer(kind) else 1))}"
    if types.is_floating(kind):
        return "float64" if kind == pa.float64() else "float32"
    if types.is_timestamp(kind):
        return "instant" if kind.tz else "local"
    tests: Iterable[tuple[str, Callable[[pa.DataType], bool]]] = (
        ("bool", types.is_boolean),
        ("decimal", types.is_decimal),
        ("bytes", values.is_bytes),
        ("date", types.is_date),
        ("time", types.is_time),
        ("json", lambda one: values.is_json(one) or types.is_nested(one)),
    )
    return next((name for name, fits in tests if fits(kind)), "text")
