"""Converts Arrow columns to Python values, JSON values and text, without loss."""

from base64 import b64encode
from collections.abc import Callable
from decimal import Decimal
from itertools import pairwise
from math import isfinite
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from graph_core import exact_json
from graph_core.errors import GraphferryError
from graph_core.exact_json import JsonObject

JSON = pa.json_()
"""The type of a column of JSON text: values of mixed types, or numbers of over 76 digits."""
NAMELESS = {b"graphferry.nameless": b""}
"""The metadata of a column whose name is made up, since its file has no header."""
DECODED = b"graphferry.decoded"
"""Marks a column from documents: its text is not JSON to be parsed, and it has one kind of null."""
NULL_FIELDS = b"graphferry.null_fields"
"""Marks a column in which a document's null field has become the same as a missing one."""
ZONED = b"graphferry.zoned"
"""Marks text that holds times with their own UTC offsets."""
PADDED = b"graphferry.padded"
"""Marks text that its column pads with spaces."""
JAVA_TYPES = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.float16(): pa.float32(),
    pa.date64(): pa.date32(),
}
"""Wider replacements for the types that Spark, ORC and Avro lack."""
UNITS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}

Leaf = Callable[[pa.Array], list[Any]]


def is_json(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.JsonType)


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_bytes(kind: pa.DataType) -> bool:
    is_varying = kind in (pa.binary(), pa.large_binary(), pa.binary_view())
    return is_varying or bool(types.is_fixed_size_binary(kind))


def is_list(kind: pa.DataType) -> bool:
    lists = pa.ListType, pa.LargeListType, pa.FixedSizeListType
    return isinstance(kind, lists) and not types.is_map(kind)


def is_number(kind: pa.DataType) -> bool:
    return bool(types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind))


def has_mark(field: pa.Field, mark: bytes) -> bool:
    return mark in (field.metadata or ())


def for_json_column(array: pa.Array, field: pa.Field) -> pa.Array:
    """Prepares text for a JSON column.

    A document's string is quoted. Other text is taken to be JSON already.
    """
    if not (is_text(array.type) and has_mark(field, DECODED)):
        return array
    return pa.ExtensionArray.from_storage(JSON, _each(array.to_pylist(), exact_json.encode))


def refuse_json_nulls(batch: pa.RecordBatch) -> None:
    """Raises for a JSON null, which a document store would return as SQL's NULL."""
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        texts = as_text(column) if is_json(column.type) else None
        if texts and pc.match_substring_regex(texts, r"^\s*null\s*$").true_count:
            raise GraphferryError(
                f"The column {name} has JSON's null, which a document cannot keep apart from "
                f"SQL's NULL. Write Parquet, or read nullif({name}, 'null') in the source's query."
                f" On MySQL, that is nullif({name}, cast('null' as json))."
            )


def fits_double(number: str | Decimal) -> bool:
    """Whether the nearest double has exactly these digits."""
    return Decimal(repr(float(number))) == Decimal(number)


def python_leaf(array: pa.Array) -> list[Any]:
    """Converts an array that is not nested to Python values, and parses JSON."""
    found: list[Any] = array.to_pylist()
    if is_json(array.type):
        return [None if text is None else exact_json.decode(text) for text in found]
    return found


def json_leaf(array: pa.Array) -> list[Any]:
    """Converts an array that is not nested to JSON values.

    What JSON has no type for becomes text: times in ISO 8601, bytes in Base64, NaN and Infinity.
    """
    kind = array.type
    if types.is_floating(kind):
        # The detour gives a 32-bit float its own shortest digits.
        wide = array if kind == pa.float64() else as_text(array).cast(pa.float64())
        return [v if v is None or isfinite(v) else str(Decimal(v)) for v in wide.to_pylist()]
    if is_number(kind) or is_text(kind) or is_json(kind) or kind in (pa.bool_(), pa.null()):
        return python_leaf(array)
    return python_leaf(as_text(array))


def to_values(array: pa.Array, leaf: Leaf = json_leaf) -> list[Any]:
    """Converts structs and maps to dicts, lists to lists, and all else with `leaf`."""
    kind = array.type
    found: list[Any]
    if types.is_dictionary(kind):
        return to_values(array.dictionary_decode(), leaf)
    if types.is_struct(kind):
        found = _objects(kind.names, array.flatten(), len(array), leaf)
    elif types.is_map(kind):
        entries, spans = list_items(array)
        keys, items = entries.flatten()
        pairs = list(zip(as_text(keys).to_pylist(), to_values(items, leaf), strict=True))
        found = [dict(pairs[start:end]) for start, end in spans]
        if sum(map(len, found)) < len(pairs):
            raise GraphferryError("A map has the same key twice, and one value would be lost.")
    elif is_list(kind):
        inner, spans = list_items(array)
        items = to_values(inner, leaf)
        found = [items[start:end] for start, end in spans]
    else:
        return leaf(array)
    if not array.null_count:
        return found
    return [v if valid else None for v, valid in zip(found, array.is_valid().tolist(), strict=True)]


def to_documents(batch: pa.RecordBatch, leaf: Leaf = json_leaf) -> list[JsonObject]:
    return _objects(batch.schema.names, batch.columns, len(batch), leaf)


def _objects(names: list[str], columns: list[pa.Array], count: int, leaf: Leaf) -> list[JsonObject]:
    rows = zip(*(to_values(c, leaf) for c in columns), strict=True) if columns else [()] * count
    return [dict(zip(names, row, strict=True)) for row in rows]


def list_items(lists: pa.Array) -> tuple[pa.Array, list[tuple[int, int]]]:
    """Returns all items, and each list's start and end.

    Arrow's `flatten` fails on empty JSON lists.
    """
    if types.is_fixed_size_list(lists.type):
        edges = [(lists.offset + row) * lists.type.list_size for row in range(len(lists) + 1)]
    else:
        edges = lists.offsets.to_pylist() if len(lists) else [0]
    return lists.values[edges[0] : edges[-1]], list(pairwise(edge - edges[0] for edge in edges))


def as_text(array: pa.Array) -> pa.Array:
    """Formats each value in the one form that `casting.cast` parses back. Nulls stay null."""
    kind = array.type
    if types.is_dictionary(kind):
        return as_text(array.dictionary_decode())
    if is_json(kind):
        return array.storage.cast(pa.string())
    if types.is_nested(kind):
        return _each(to_values(array), lambda value: exact_json.encode(value).decode())
    if is_bytes(kind):
        return _each(array.to_pylist(), b64encode)
    if types.is_timestamp(kind):
        naive = _in_range(array.cast(pa.timestamp(kind.unit)).cast(pa.string()))
        text = pc.replace_substring(naive, " ", "T")
        return pc.binary_join_element_wise(text, "Z", "") if kind.tz else text
    if types.is_duration(kind):
        ticks, per_second = array.cast(pa.int64()).to_pylist(), UNITS_PER_SECOND[kind.unit]
        return _each(ticks, lambda count: f"PT{Decimal(count) / per_second:f}S")
    if types.is_interval(kind):
        return _each(array.to_pylist(), lambda v: f"P{v[0]}M{v[1]}DT{Decimal(v[2]) / 10**9:f}S")
    if isinstance(kind, pa.UuidType):
        return _each(array.to_pylist(), str)
    return _normalized(array, array.cast(pa.string()))


def _normalized(array: pa.Array, text: pa.Array) -> pa.Array:
    if types.is_floating(array.type):
        return pc.replace_substring(pc.replace_substring(text, "nan", "NaN"), "inf", "Infinity")
    if types.is_decimal(array.type) and pc.any(pc.match_substring(text, "E")).as_py():
        return _each(array.to_pylist(), "{:f}".format)
    return _in_range(text) if types.is_temporal(array.type) else text


def _in_range(times: pa.Array) -> pa.Array:
    """Raises for a time that is out of range, which Arrow formats as a remark in angle brackets."""
    if pc.starts_with(times, "<").true_count:
        raise GraphferryError("A date or time is too far from 1970 to be written as text.")
    return times


def _each(found: list[Any], to_text: Callable[[Any], str | bytes]) -> pa.Array:
    return pa.array([None if value is None else to_text(value) for value in found], pa.string())
