"""Maps CQL types to Arrow's, and converts the driver's values both ways.

A CQL type is given as one of the driver's classes.
"""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from decimal import MAX_PREC, Context, Decimal
from ipaddress import ip_address
from typing import Any
from uuid import UUID

import pyarrow as pa
from cassandra import cqltypes, util

from graph_core.errors import GraphferryError
from graphferry.migrations.arrow import casting, values

UNBOUNDED = ("decimal", "varint")
_EPOCH, _MILLISECOND = datetime(1970, 1, 1), timedelta(milliseconds=1)  # noqa: DTZ001
_INTERVAL = pa.month_day_nano_interval()
_ARROW = {
    "bigint": pa.int64(),
    "counter": pa.int64(),
    "int": pa.int32(),
    "smallint": pa.int16(),
    "tinyint": pa.int8(),
    "float": pa.float32(),
    "double": pa.float64(),
    "boolean": pa.bool_(),
    "blob": pa.binary(),
    "date": pa.date32(),
    "time": pa.time64("ns"),
    "timestamp": pa.timestamp("us", "UTC"),
} | dict.fromkeys(
    ("text", "varchar", "ascii", "inet", "uuid", "timeuuid", "duration", *UNBOUNDED), pa.string()
)
_TICKS = {"date": pa.int32(), "time": pa.int64(), "timestamp": pa.int64()}


def _format_duration(span: Any) -> str:
    parts = pa.array([(span.months, span.days, span.nanoseconds)], _INTERVAL)
    return str(values.as_text(parts)[0].as_py())


def _require(is_fine: bool, value: Any) -> Any:
    if not is_fine:
        raise ValueError
    return value


class _TooFineError(Exception):
    pass


def _milliseconds(microseconds: int) -> int:
    if microseconds % 1000:
        raise _TooFineError
    return microseconds // 1000


def _varint(text: str) -> int:
    number = _decimal(text)
    return int(_require(number == number.to_integral_value() and number.adjusted() < 4000, number))


def _decimal(text: str) -> Decimal:
    return Decimal(_require(Decimal(text).is_finite(), text))


_READ: dict[str, Callable[[Any], Any]] = {
    "date": lambda day: day.days_from_epoch,
    "time": lambda time: time.nanosecond_time,
    # The driver goes through a float, which is some microseconds off in far years.
    "timestamp": lambda moment: (moment - _EPOCH + _MILLISECOND / 2) // _MILLISECOND * 1000,
    "duration": _format_duration,
    "varint": lambda number: str(Decimal(number)),
} | dict.fromkeys(("uuid", "timeuuid", "decimal"), str)
_WRITE: dict[str, Callable[[Any], Any]] = {
    "ascii": lambda text: _require(text.isascii(), text),
    "inet": lambda text: str(ip_address(text)),
    "uuid": UUID,
    "timeuuid": lambda text: _require(UUID(text).version == 1, UUID(text)),
    "date": util.Date,
    "timestamp": _milliseconds,
    "duration": lambda text: util.Duration(*casting.from_values([text], _INTERVAL, "")[0].as_py()),
    "varint": _varint,
    "decimal": _decimal,
}


def arrow_type(cql: Any, column: str, *, as_ticks: bool = False) -> pa.DataType:
    """The Arrow type of a CQL type.

    With `as_ticks`, dates and times are integers of the same layout, since Python's own would lose
    range and digits.
    """
    inner = [arrow_type(part, column, as_ticks=as_ticks) for part in parts_of(cql)]
    if issubclass(cql, cqltypes.TupleType):
        return pa.struct(zip(cql.fieldnames or map(str, range(len(inner))), inner, strict=True))
    if inner:
        return pa.map_(*inner) if issubclass(cql, cqltypes.MapType) else pa.list_(*inner)
    if cql.typename not in _ARROW:
        raise GraphferryError(f"The column {column} has {cql.typename}, which is not supported.")
    return (_ARROW | _TICKS if as_ticks else _ARROW)[cql.typename]


def to_array(found: Sequence[Any], cql: Any, column: str) -> pa.Array:
    ticks = pa.array([_read(v, cql) for v in found], arrow_type(cql, column, as_ticks=True))
    return ticks.view(arrow_type(cql, column))


def from_array(array: pa.Array, cql: Any, column: str) -> list[Any]:
    """Converts a column to the driver's values.

    Raises if any would be rounded, merged or dropped.
    """
    is_sparse = pa.types.is_struct(array.type)
    try:
        typed = casting.cast(array, arrow_type(cql, column), column)
        ticks = typed.view(arrow_type(cql, column, as_ticks=True))
        return [_written(value, cql, is_sparse) for value in ticks.to_pylist()]
    except _TooFineError:
        raise casting.TooFineError(column) from None
    except (casting.InexactError, ValueError, ArithmeticError):
        name = cql.cql_parameterized_type()
        hint = " Cassandra keeps only milliseconds." * ("timestamp" in name)
        hint += " Write a duration as P0M1DT2.5S." * ("duration" in name)
        hint += " A collection holds no null, and a set nothing twice." * bool(parts_of(cql))
        raise GraphferryError(f"{casting.InexactError(column, name)}{hint}") from None


def parts_of(cql: Any) -> Sequence[Any]:
    return [cql.subtype] if issubclass(cql, cqltypes.VectorType) else cql.subtypes


def _read(value: Any, cql: Any) -> Any:
    if value is None:
        return None
    if not (parts := parts_of(cql)):
        return _READ[cql.typename](value) if cql.typename in _READ else value
    if issubclass(cql, cqltypes.TupleType):
        return tuple(map(_read, value, parts))
    if issubclass(cql, cqltypes.MapType):
        # Its `items` looks each key up again, and misses a timestamp that the float changed.
        return [tuple(map(_read, pair, parts)) for pair in value._items]
    return [_read(item, parts[0]) for item in value]


def _written(value: Any, cql: Any, is_sparse: bool) -> Any:
    """Converts one value for the driver. If `is_sparse`, a struct's null is left out of its map."""
    if value is None:
        return None
    if not (parts := parts_of(cql)):
        return _WRITE[cql.typename](value) if cql.typename in _WRITE else value
    if issubclass(cql, cqltypes.TupleType):
        return tuple(_written(m, p, is_sparse) for m, p in zip(value.values(), parts, strict=True))

    def member(item: Any, part: Any) -> Any:
        return _written(_require(item is not None, item), part, is_sparse)

    if issubclass(cql, cqltypes.MapType):
        pairs = [tuple(map(member, p, parts)) for p in value if not is_sparse or p[1] is not None]
        return util.OrderedMap(_require(_are_distinct([key for key, _ in pairs]), pairs))
    items = [member(item, parts[0]) for item in value]
    if issubclass(cql, cqltypes.VectorType):
        return _require(len(items) == cql.vector_size, items)
    return _require(cql.typename != "set" or _are_distinct(items), items)


def _are_distinct(items: list[Any]) -> bool:
    return len(set(map(identity, items))) == len(items)


def identity(value: Any) -> str:
    """A text that is equal for values which Cassandra treats as equal."""
    return repr(value.normalize(Context(MAX_PREC)) if isinstance(value, Decimal) else value)
