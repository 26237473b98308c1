"""Maps Snowflake's types to Arrow's, and formats values as text that Snowflake casts exactly."""

import re
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types
from snowflake.connector.constants import FIELD_ID_TO_NAME

from graph_core.errors import GraphferryError
from graphferry.migrations.arrow import casting, values
from graphferry.migrations.platforms.shared.sql import checks, sql_types
from graphferry.migrations.platforms.shared.sql.times import ExactTime

_MOST_DIGITS = 38
_PLAIN = {
    "VARCHAR": pa.string(),
    "FLOAT": pa.float64(),
    "BOOLEAN": pa.bool_(),
    "BINARY": pa.binary(),
    "DATE": pa.date32(),
} | dict.fromkeys(("VARIANT", "OBJECT", "ARRAY"), values.JSON)
_SQL_NAMES = {"FIXED": "NUMBER", "REAL": "FLOAT", "TEXT": "VARCHAR", "TIMESTAMP": "TIMESTAMP_NTZ"}
_NEW = {"bool": "BOOLEAN", "bytes": "BINARY", "date": "DATE", "json": "VARIANT"}
"""The type of a new column, by `sql_types.family`."""
_NEW_TIMES = {"time": "TIME", "local": "TIMESTAMP_NTZ", "instant": "TIMESTAMP_LTZ"}
_STRING = r'"(?:[^"\\]|\\.)*"'
_NUMBER = re.compile(rf"{_STRING}|(-?\d[\d.eE+-]*)")


class Column(NamedTuple):
    """A Snowflake column: its name, type, precision and scale."""

    name: str
    kind: str
    precision: int = 0
    scale: int = 0

    @classmethod
    def described(cls, found: Any) -> "Column":
        """Makes a column from the connector's description of it."""
        kind = FIELD_ID_TO_NAME[found.type_code]
        return cls(found.name, _SQL_NAMES.get(kind, kind), found.precision or 0, found.scale or 0)

    @classmethod
    def for_type(cls, name: str, kind: pa.DataType) -> "Column":
        """Makes a new column that holds this Arrow type."""
        if types.is_dictionary(kind):
            kind = kind.value_type
        if types.is_integer(kind):
            digits = len(str(2 ** (kind.bit_width - types.is_signed_integer(kind))))
            return cls(name, "NUMBER", digits)
        if types.is_decimal(kind) and kind.precision <= _MOST_DIGITS and 0 <= kind.scale < 38:
            return cls(name, "NUMBER", max(kind.precision, kind.scale), kind.scale)
        if (family := sql_types.family(kind)) in _NEW_TIMES:
            return cls(name, _NEW_TIMES[family], scale=9)
        return cls(name, "FLOAT" if types.is_floating(kind) else _NEW.get(family, "VARCHAR"))

    @property
    def is_time(self) -> bool:
        return self.kind.startswith("TIME")

    @property
    def is_writable(self) -> bool:
        return self.is_time or self.kind in _PLAIN or bool(self.precision)

    @property
    def sql(self) -> str:
        if self.kind == "NUMBER":
            return f"NUMBER({self.precision}, {self.scale})"
        return f"{self.kind}({self.scale})" if self.is_time else self.kind

    def arrow(self, unit: str) -> pa.DataType:
        if self.kind == "NUMBER" and self.precision:
            is_small = not self.scale and self.precision <= 18
            return pa.int64() if is_small else pa.decimal128(self.precision, self.scale)
        if self.kind == "TIME":
            return pa.time64(unit)
        if self.is_time:
            return pa.timestamp(unit, None if self.kind == "TIMESTAMP_NTZ" else "UTC")
        return _PLAIN.get(self.kind, pa.string())

    def from_text(self, text: str) -> str:
        """The SQL that casts the text from `to_text` to the column's type."""
        if self.kind == "BINARY":
            return f"base64_decode_binary({text})"
        return f"{f'parse_json({text})' if self.arrow('us') == values.JSON else text}::{self.sql}"

    def to_text(self, array: pa.Array, field: pa.Field) -> pa.Array:
        """Formats values as text. Raises for a value that Snowflake's cast would change."""
        if self.kind == "TIMESTAMP_TZ":
            limits = (checks.finer_than(self.scale),)
            zoned = ExactTime(self.name, self.sql, self.arrow("us"), limits, with_offset="{}")
            return zoned.fit(array)
        if self.arrow("us") == values.JSON:
            array = values.for_json_column(array, field)
        kind = pa.decimal128(self.precision, self.scale) if self.kind == "NUMBER" else None
        try:
            array = casting.cast(array, kind or self.arrow("us"), self.name)
        except casting.InexactError:
            if not self.is_time:
                raise casting.InexactError(self.name, self.sql) from None
            array = casting.cast(array, self.arrow("ns"), self.name)
        text = values.as_text(array)
        changes = {"ARRAY": r"^\s*[^\s\[]", "OBJECT": r"^\s*[^\s{]"}.get(self.kind)
        changes = rf"\.\d{{{self.scale}}}\d*[1-9]" if self.is_time else changes
        if changes and pc.any(pc.match_substring_regex(text, changes)).as_py():
            raise casting.InexactError(self.name, self.sql)
        if values.is_json(array.type):
            long = text.filter(pc.match_substring_regex(text, r"[\d.]{16}|\d[eE][+-]?\d{3}"))
            if not all(_is_kept(n) for one in long.to_pylist() for n in _NUMBER.findall(one) if n):
                raise casting.InexactError(self.name, self.sql)
        return text


def _is_kept(digits: str) -> bool:
    """Whether a VARIANT keeps this number. One with an exponent or many digits becomes a double."""
    is_fixed = "e" not in digits.lower() and sum(map(str.isdigit, digits)) <= _MOST_DIGITS
    return is_fixed or values.fits_double(digits)


def as_json(text: str, column: str) -> str:
    """Compacts a VARIANT's indented JSON. Raises for undefined, NaN and Infinity."""
    try:
        return msgspec.json.format(text, indent=-1)
    except msgspec.DecodeError:
        raise GraphferryError(
            f"The column {column} has undefined, NaN or Infinity, which JSON lacks. Read it as "
            "text, with to_json in a query in table."
        ) from None
