"""Casts values to an Arrow type exactly, and raises if that would change any."""

import re
from base64 import b64decode
from collections.abc import Collection, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import accumulate
from typing import Any
from uuid import UUID

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from graph_core import exact_json
from graph_core.errors import GraphferryError, suggestion
from graph_core.exact_json import JsonObject
from graphferry.migrations.arrow import values
from graphferry.migrations.arrow.values import is_bytes, is_json, is_list, is_number, is_text

_DURATION = re.compile(r"P(?:(-?\d+)M(-?\d+)D)?T(-?[\d.]+)S")
_NATIVE = (
    (is_text, {str}),
    (is_bytes, {bytes}),
    (types.is_boolean, {bool}),
    (types.is_integer, {int}),
    (types.is_float64, {float}),
    (types.is_decimal, {int, Decimal}),
    (types.is_date, {date}),
    (lambda kind: kind in (pa.time64("us"), pa.time64("ns")), {time}),
    (lambda kind: types.is_timestamp(kind) and kind.unit in ("us", "ns"), {datetime}),
    (lambda kind: types.is_duration(kind) and kind.unit in ("us", "ns"), {timedelta}),
)
"""The Python types that Arrow converts exactly. It would round or guess with others."""


class InexactError(GraphferryError):
    """A type cannot hold one of a column's values.

    It quotes no value, since rows may be personal.
    """

    def __init__(self, column: str, kind: pa.DataType) -> None:
        super().__init__(f"The column {column} has a value that {kind} cannot hold exactly.")


class TooFineError(GraphferryError):
    """A time has more than the milliseconds that the destination stores."""

    def __init__(self, column: str) -> None:
        super().__init__(
            f"The column {column} has a time that is finer than the milliseconds which are stored. "
            'To cut such times, add "timeprecision": "ms" to the source, or use '
            "date_trunc('MILLISECOND', …) in sql. To keep them, write them as text."
        )


def cast(array: pa.Array, kind: pa.DataType, column: str) -> pa.Array:
    """Casts an array exactly, or raises InexactError.

    Text is parsed as `values.as_text` formats it. A time with no zone counts as UTC.
    """
    try:
        return _cast(array, kind)
    except (ValueError, TypeError, ArithmeticError, NotImplementedError) as error:
        raise InexactError(column, kind) from error


def from_values(found: Sequence[Any], kind: pa.DataType, column: str) -> pa.Array:
    """Builds an array from Python or JSON values exactly, or raises InexactError."""
    try:
        return _build(found, kind)
    except (ValueError, TypeError, ArithmeticError, NotImplementedError) as error:
        raise InexactError(column, kind) from error


def from_documents(documents: Sequence[JsonObject], schema: pa.Schema) -> pa.RecordBatch:
    """Builds a batch from documents. An absent field is null, and an unknown one is an error."""
    if unknown := _unknown(documents, schema.names):
        raise GraphferryError(f"A row has the field {unknown}, which is not among the columns.")
    columns = [from_values([d.get(f.name) for d in documents], f.type, f.name) for f in schema]
    return pa.record_batch(columns, schema=schema)


def conform(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """Casts a batch to the schema, by column name. Columns that the batch lacks are null."""
    names, nothing = set(batch.schema.names), pa.nulls(len(batch))
    columns = [cast(batch[f.name] if f.name in names else nothing, f.type, f.name) for f in schema]
    return pa.record_batch(columns, schema=schema)


def same_name(name: str, names: Collection[str]) -> str | None:
    """Finds the name among `names`: exactly, or else as the only one that differs just in case."""
    if name in names:
        return name
    alike = [other for other in names if other.lower() == name.lower()]
    return alike[0] if len(alike) == 1 else None


def require_column(key: str, name: str, names: Collection[str]) -> None:
    """Raises unless the column that a job's key gives is among the names."""
    if name not in names:
        raise GraphferryError(f"{key}: there is no column {name}.{suggestion(name, names)}")


def matched(names: Sequence[str], present: Collection[str]) -> list[str]:
    """Matches each name to a column of a table. Raises if one has none, or two share one."""
    found: list[str] = []
    for name in names:
        if (own := same_name(name, present)) is None:
            raise GraphferryError(f"The table has no column {name}.{suggestion(name, present)}")
        if own in found:
            raise GraphferryError(f"Two columns would go to {own}. Rename one of them.")
        found.append(own)
    return found


def with_times_cut(array: pa.Array, unit: str) -> pa.Array:
    """Truncates timestamps to the unit, at any depth, without changing their types."""
    kind = array.type
    if types.is_timestamp(kind):
        step = values.UNITS_PER_SECOND[kind.unit] // values.UNITS_PER_SECOND[unit]
        ticks = array.view(pa.timestamp("ns"))  # Whatever their unit and zone, they only count.
        return pc.floor_temporal(ticks, step, "nanosecond").view(kind) if step > 1 else array
    if not (types.is_nested(kind) and "timestamp[" in str(kind)):
        return array
    if types.is_struct(kind):
        members = [with_times_cut(array.field(place), unit) for place in range(kind.num_fields)]
        return pa.StructArray.from_arrays(members, fields=list(kind), mask=array.is_null())
    buffers, items = array.buffers()[: kind.num_buffers], [with_times_cut(array.values, unit)]
    return pa.Array.from_buffers(kind, len(array), buffers, -1, array.offset, items)


def _unknown(objects: Sequence[JsonObject], names: Sequence[str]) -> str | None:
    others = set().union(*objects).difference(names)
    return next((n for n in sorted(others) if any(o.get(n) is not None for o in objects)), None)


def _cast(array: pa.Array, kind: pa.DataType) -> pa.Array:
    given = array.type
    if given == kind:
        return array
    if array.null_count == len(array):
        return pa.nulls(len(array), kind)
    if types.is_dictionary(given):
        return _cast(array.dictionary_decode(), kind)
    if types.is_dictionary(kind):
        return _cast(array, kind.value_type).dictionary_encode().cast(kind)
    if is_text(kind):
        return values.as_text(array).cast(kind)
    if is_text(given):
        return _parse(array.cast(pa.string()), kind)
    if any(is_json(one) or types.is_nested(one) for one in (given, kind)):
        return _build(values.to_values(_with_json_as_text(array, kind)), kind)
    return _convert(array, kind)


def _with_json_as_text(array: pa.Array, kind: pa.DataType) -> pa.Array:
    """Turns nested JSON into text as a whole column of it would be: "1" keeps its quotes."""
    given = array.type
    if is_json(given) and is_text(kind):
        return values.as_text(array)
    if types.is_struct(given) and types.is_struct(kind) and given.num_fields:
        wanted = {field.name: field.type for field in kind}
        pairs = zip(given.names, array.flatten(), strict=True)
        members = [_with_json_as_text(one, wanted.get(name, pa.null())) for name, one in pairs]
        return pa.StructArray.from_arrays(members, given.names, mask=array.is_null())
    if is_list(given) and is_list(kind):
        items, spans = values.list_items(array)
        offsets = pa.array([0, *(end for _, end in spans)], pa.int32())
        items = _with_json_as_text(items, kind.value_type)
        return pa.ListArray.from_arrays(offsets, items, mask=array.is_null())
    return array


def _convert(array: pa.Array, kind: pa.DataType) -> pa.Array:
    given = array.type
    if types.is_integer(given) and types.is_decimal(kind):
        return _convert(array.cast(pa.decimal256(76, 0)), kind)  # Arrow's own goes by the types.
    if is_number(given) and is_number(kind) and any(map(types.is_floating, (given, kind))):
        return _by_digits(array, kind)
    if types.is_temporal(given) != types.is_temporal(kind):
        raise TypeError("A number does not say its unit.")
    result = array.cast(kind)
    if not result.cast(given).equals(array):
        raise ValueError("A value changed.")
    return result


def _by_digits(array: pa.Array, kind: pa.DataType) -> pa.Array:
    """Casts to or from a float through its shortest digits, so that 0.1 fits a decimal."""
    text = values.as_text(array)
    result = _parse(text, kind)
    columns = (column.to_pylist() for column in (array, result, text, values.as_text(result)))
    for old, new, old_text, new_text in zip(*columns, strict=True):
        if old != new and old_text != new_text and Decimal(old_text) != Decimal(new_text):
            raise ValueError("A value changed.")
    return result


def _parse(text: pa.Array, kind: pa.DataType) -> pa.Array:
    if is_json(kind) or types.is_nested(kind):
        found = values.python_leaf(pa.ExtensionArray.from_storage(values.JSON, text))
        # Built again from its values, JSON's null would be a missing value.
        return pa.ExtensionArray.from_storage(kind, text) if is_json(kind) else _build(found, kind)
    if types.is_timestamp(kind):
        text = _without_last_zeros(text)
        is_zoned = pc.match_substring_regex(text, r":\d\d(\.\d+)?(Z|[+-]\d\d(:?\d\d)?)$")
        zoned = pc.if_else(is_zoned, text, None).cast(pa.timestamp(kind.unit, "UTC"))
        naive = pc.if_else(is_zoned, None, text).cast(pa.timestamp(kind.unit))
        return pc.coalesce(zoned.cast(kind), naive.cast(kind))
    if types.is_time(kind):
        moments = pc.binary_join_element_wise("1970-01-01T", _without_last_zeros(text), "")
        return moments.cast(pa.timestamp(kind.unit)).cast(kind)
    if types.is_integer(kind) and not pc.all(pc.match_substring_regex(text, r"^-?\d+$")).as_py():
        return _parse_decimals(text, pa.decimal256(76, 0)).cast(kind)  # Arrow would read 0x10.
    if types.is_decimal(kind):
        return _parse_decimals(text, kind)
    if types.is_floating(kind):
        return _parse_floats(text, kind)
    if is_number(kind) or types.is_boolean(kind) or types.is_date(kind):
        return text.cast(kind)
    return pa.array([None if t is None else _parse_one(t, kind) for t in text.to_pylist()], kind)


def _parse_decimals(text: pa.Array, kind: pa.DataType) -> pa.Array:
    """Parses decimals. Arrow's parser overflows silently, so it gets only short ones."""
    longest = pc.max(pc.binary_length(text)).as_py() or 0
    if longest + kind.scale <= 76 and not pc.match_substring_regex(text, "[eE]").true_count:
        return text.cast(pa.decimal256(76, kind.scale)).cast(kind)
    return pa.array([None if t is None else Decimal(t) for t in text.to_pylist()], kind)


def _parse_floats(text: pa.Array, kind: pa.DataType) -> pa.Array:
    """Parses floats, and raises unless the digits are the float's own, as far as they go."""
    result, safe_digits = text.cast(kind), {64: 15, 32: 6, 16: 3}[kind.bit_width]
    is_long = pc.match_substring_regex(text, rf"[eE]|[\d.]{{{safe_digits + 1}}}")
    given, found = text.filter(is_long), result.filter(is_long)
    differs = pc.not_equal(given, shortest := values.as_text(found))
    columns = (column.filter(differs).to_pylist() for column in (given, shortest, found))
    for old, new, value in zip(*columns, strict=True):
        places = len("".join(map(str, Decimal(old).as_tuple().digits)).rstrip("0")[1:])
        if Decimal(old) not in (Decimal(new), Decimal(f"{value:.{places}e}")):
            raise ValueError("A value changed.")
    return result


def _without_last_zeros(times: pa.Array) -> pa.Array:
    """Strips trailing zeros from fractions. Arrow rejects more digits than the unit has."""
    times = pc.replace_substring_regex(times, r"(\.\d*?)0+($|[Z+-])", r"\1\2")
    return pc.replace_substring_regex(times, r"(:\d\d)\.($|[Z+-])", r"\1\2")


def _parse_one(text: str, kind: pa.DataType) -> Any:
    if is_bytes(kind):
        return b64decode(text, validate=True)
    if isinstance(kind, pa.UuidType):
        return UUID(text).bytes
    if (parts := _DURATION.fullmatch(text)) and types.is_temporal(kind):
        ticks = Decimal(parts[3]) * values.UNITS_PER_SECOND[getattr(kind, "unit", "ns")]
        months, days = int(parts[1] or 0), int(parts[2] or 0)
        if ticks == int(ticks) and types.is_interval(kind):
            return (months, days, int(ticks))
        if ticks == int(ticks) and types.is_duration(kind) and not (months or days):
            return int(ticks)
    raise ValueError("The text is not a value of this type.")


def _build(found: Sequence[Any], kind: pa.DataType) -> pa.Array:
    classes = set(map(type, found)) - {type(None)}
    if not classes:
        return pa.nulls(len(found), kind)
    if is_json(kind):
        return pa.array([None if v is None else _as_json(v) for v in found], kind)
    if types.is_nested(kind):
        if classes != {list if is_list(kind) else dict}:
            raise TypeError("A value has another shape.")
        return _nest(found, kind)
    if any(classes <= native and fits(kind) for fits, native in _NATIVE):
        return pa.array(found, kind)
    text = pa.array([v if v is None or type(v) is str else _to_text(v) for v in found], pa.string())
    return _cast(text, kind)


def _to_text(value: Any) -> str:
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        return str(value)
    if isinstance(value, timedelta):
        return f"PT{Decimal(value // timedelta(microseconds=1)).scaleb(-6):f}S"
    encoded = _as_json(value)
    return exact_json.decode(encoded) if encoded.startswith(b'"') else encoded.decode()


def _as_json(value: Any) -> bytes:
    """Encodes JSON, with NaN and Infinity as strings. The encoder would turn them into null."""
    return exact_json.encode(_finite(value))


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _finite(member) for name, member in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    is_special = isinstance(value, float | Decimal) and not Decimal(value).is_finite()
    return str(Decimal(value)) if is_special else value


def _nest(found: Sequence[Any], kind: pa.DataType) -> pa.Array:
    mask = pa.array([value is None for value in found])
    if types.is_struct(kind):
        objects = [value or {} for value in found]
        if _unknown(objects, kind.names):
            raise ValueError("A member would be lost.")
        members = [_build([o.get(field.name) for o in objects], field.type) for field in kind]
        return pa.StructArray.from_arrays(members, fields=list(kind), mask=mask)
    offsets = pa.array(accumulate((len(v or ()) for v in found), initial=0), pa.int32())
    inner = [item for value in found if value for item in value]
    if types.is_map(kind):
        items = _build([item for v in found if v for item in v.values()], kind.item_type)
        keys = _build(inner, kind.key_type)
        return pa.MapArray.from_arrays(offsets, keys, items, kind, mask=mask)
    items = _build(inner, kind.value_type)
    lists = pa.ListArray.from_arrays(offsets, items, pa.list_(kind.value_field), mask=mask)
    return lists if lists.type == kind else lists.cast(kind)  # A cast shortens members of nulls.
