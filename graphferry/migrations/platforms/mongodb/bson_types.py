"""Converts BSON values to and from Arrow.

ObjectIds and binary subtypes become the same structs as in MongoDB's Spark connector.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import bson
import pyarrow as pa
from bson import Binary, DatetimeMS, Decimal128, Int64, ObjectId
from pyarrow import types

from graph_core import exact_json
from graph_core.errors import GraphferryError
from graph_core.exact_json import JsonObject
from graphferry.migrations.arrow import casting, inference, values
from graphferry.migrations.platforms.mongodb import extended_json

DECODING = bson.CodecOptions[Any](**extended_json.DATES)
EXACT = pa.struct([("mongoValue", pa.binary())])
"""The type of any value that is copied to another collection as its raw BSON."""
MIXED = pa.struct([("json", pa.string()), *EXACT])
"""Like EXACT, with a JSON form that SQL can read."""
_OBJECT_ID = pa.struct([("oid", pa.string())])
_BINARY = pa.struct([("subType", pa.int8()), ("data", pa.binary())])
_EXTENDED = {b"mongodb": b"extended"}
"""Marks a column whose JSON is Extended JSON, in which {"$oid": …} is an ObjectId."""
_MOST_MEMBERS, _MOST_LEVELS = 1_000, 20
_HOLDERS: list[tuple[set[type], pa.DataType]] = [
    (set(), pa.null()),
    ({int}, pa.int32()),
    ({int, Int64}, pa.int64()),
    ({ObjectId}, _OBJECT_ID),
    ({bytes}, pa.binary()),
    ({bytes, Binary}, _BINARY),
    ({bool}, pa.bool_()),
    ({str}, pa.string()),
    ({datetime}, pa.timestamp("us", "UTC")),
]


class _Shape:
    """Infers one field's type from the values seen so far. Unlike JSON, BSON has typed numbers."""

    def __init__(self, level: int = 0) -> None:
        self.inner = defaultdict[str, _Shape](lambda: _Shape(level + 1))
        self._level, self._classes = level, set[type]()
        self._largest = self._whole_digits = self._scale = 0

    def see(self, value: Any) -> None:
        self._classes.add(kind := type(value))
        if kind is int or kind is Int64:
            self._largest = max(self._largest, abs(value))
        elif kind is Decimal128 and (number := value.to_decimal()).is_finite():
            self._whole_digits = max(self._whole_digits, number.adjusted() + 1)
            self._scale = max(self._scale, -number.as_tuple().exponent)
        elif kind is Decimal128 or self._level > _MOST_LEVELS or len(self.inner) > _MOST_MEMBERS:
            self._classes.add(object)
        elif kind is dict:
            for name, member in value.items():
                self.inner[name].see(member)
        elif kind is list:
            for item in value:
                self.inner[""].see(item)

    def has_null_field(self, *, is_item: bool = False) -> bool:
        """Whether a field is null, at any depth. Nulls in lists and in raw BSON are safe."""
        if type(None) in self._classes and not is_item:
            return True
        inner = () if self.kind(MIXED) == MIXED else self.inner.values()
        return any(shape.has_null_field(is_item=list in self._classes) for shape in inner)

    def kind(self, mixed: pa.DataType) -> pa.DataType:
        """The Arrow type. `mixed` is the type for values that fit no other."""
        classes = self._classes - {type(None)}
        for held, kind in _HOLDERS:
            if classes <= held:
                return kind
        if classes <= {int, Int64, float} and self._largest <= 2**53:
            return pa.float64()
        if classes <= {int, Int64, Decimal128}:
            whole_digits = max(self._whole_digits, len(str(self._largest)))
            return inference.decimal_type(whole_digits, self._scale) or mixed
        if classes == {list}:
            return pa.list_(self.inner[""].kind(mixed))
        if classes == {dict} and self.inner:
            kind = pa.struct([(name, shape.kind(mixed)) for name, shape in self.inner.items()])
            # Written to a collection, such a document would become an ObjectId.
            return mixed if kind == _OBJECT_ID and mixed == MIXED else kind
        return mixed


def schema_of(documents: Iterable[JsonObject], mixed: pa.DataType) -> pa.Schema:
    columns = defaultdict[str, _Shape](_Shape)
    for document in documents:
        for name, value in document.items():
            columns[name].see(value)
        if len(columns) > inference.MAX_COLUMNS:
            raise GraphferryError(
                f"The documents have over {inference.MAX_COLUMNS:,} different fields. "
                "Read them whole, with overrideconnector."
            )
    fields = []
    for name, shape in columns.items():
        marks = _EXTENDED | {values.DECODED: b""}
        if mixed == MIXED and shape.has_null_field():
            marks[values.NULL_FIELDS] = b""
        fields.append(pa.field(name, shape.kind(mixed), metadata=marks))
    return pa.schema(fields)


def as_written(found: pa.DataType, written: pa.DataType) -> pa.DataType:
    """The type to read a field back as. What was written as raw BSON is compared as raw BSON."""
    if _is_whole(written):
        return written
    if values.is_list(found) and values.is_list(written):
        return pa.list_(as_written(found.value_type, written.value_type))
    if not (types.is_struct(found) and types.is_struct(written)):
        return found
    kinds = {field.name: field.type for field in written}
    return pa.struct(f.with_type(as_written(f.type, kinds.get(f.name, f.type))) for f in found)


def _is_whole(kind: pa.DataType) -> bool:
    return types.is_struct(kind) and kind.names in (EXACT.names, MIXED.names)


def to_batch(documents: Sequence[JsonObject], schema: pa.Schema) -> pa.RecordBatch:
    """Converts documents to a batch. It modifies the documents."""
    for field in schema:
        name, kind = field.name, field.type
        if types.is_nested(kind) or values.is_number(kind) or values.is_json(kind):
            for document in documents:
                if name in document:
                    document[name] = _plain(document[name], kind)
    return casting.from_documents(documents, schema)


def _plain(value: Any, kind: pa.DataType) -> Any:
    if values.is_json(kind):
        return extended_json.relaxed(value)
    if kind == EXACT:
        return {"mongoValue": bson.encode({"": value})}
    if value is not None and _is_whole(kind):
        text = exact_json.encode(extended_json.relaxed(value)).decode()
        return {"json": text} | _plain(value, EXACT)
    match value:
        case int() if type(value) is Int64:
            return int(value)
        case Decimal128():
            return value.to_decimal()
        case ObjectId():
            return {"oid": str(value)}
        case bytes() if kind == _BINARY:
            signed_subtype = (getattr(value, "subtype", 0) + 128) % 256 - 128
            return {"subType": signed_subtype, "data": bytes(value)}
        case list() if values.is_list(kind):
            return [_plain(item, kind.value_type) for item in value]
        case dict() if types.is_struct(kind):
            return value | {f.name: _plain(value.get(f.name), f.type) for f in kind}
    return value


def to_bson(array: pa.Array, field: pa.Field, *, keeps_nulls: bool) -> list[Any]:
    """Converts a column to the driver's values, and raises for one that BSON cannot hold."""
    is_extended = _EXTENDED.items() <= (field.metadata or {}).items()
    try:
        found = values.to_values(array, lambda leaf: _leaf(leaf, field.name, is_extended))
    except (ValueError, ArithmeticError):
        raise GraphferryError(
            f"The column {field.name} has a value that BSON cannot hold exactly, such as a number "
            "of over 34 digits. Make it text."
        ) from None
    if not types.is_nested(field.type):
        return found
    return [_typed(value, field.type, keeps_nulls) for value in found]


def _leaf(array: pa.Array, column: str, is_extended: bool) -> list[Any]:
    kind = array.type
    make: Any
    if types.is_timestamp(kind) or types.is_date(kind):
        make, array = DatetimeMS, _milliseconds(array, column)
    elif values.is_json(kind):
        make = extended_json.parse if is_extended else extended_json.parse_plain
    elif types.is_decimal(kind):
        make = Decimal128
    elif kind in (pa.int64(), pa.uint32(), pa.uint64()):
        make = _long
    elif types.is_floating(kind) and kind != pa.float64():
        make, array = float, values.as_text(array)
    else:
        is_native = values.is_bytes(kind) or values.is_number(kind)
        return values.python_leaf(array) if is_native else values.json_leaf(array)
    return [None if value is None else make(value) for value in array.to_pylist()]


def _long(number: int) -> Int64 | Decimal128:
    return Int64(number) if number < 2**63 else Decimal128(str(number))


def _milliseconds(times: pa.Array, column: str) -> pa.Array:
    try:
        return times.cast(pa.timestamp("ms", getattr(times.type, "tz", None))).cast(pa.int64())
    except pa.ArrowInvalid:
        raise casting.TooFineError(column) from None


def _typed(value: Any, kind: pa.DataType, keeps_nulls: bool) -> Any:
    if value is None or not types.is_nested(kind):
        return value
    if types.is_map(kind):
        return {name: _typed(one, kind.item_type, keeps_nulls) for name, one in value.items()}
    if values.is_list(kind):
        return [_typed(item, kind.value_type, keeps_nulls) for item in value]
    if _is_whole(kind):
        return bson.decode(value["mongoValue"], DECODING)[""]
    match value:
        case {"oid": str(text)} if len(value) == 1 and re.fullmatch("[0-9a-f]{24}", text):
            return ObjectId(text)
        case {"subType": int(subtype), "data": bytes(data)} if len(value) == 2:
            if kind.field("subType").type == pa.int8():
                return Binary(data, subtype % 256)
    kept = (field for field in kind if keeps_nulls or value[field.name] is not None)
    return {field.name: _typed(value[field.name], field.type, keeps_nulls) for field in kept}
