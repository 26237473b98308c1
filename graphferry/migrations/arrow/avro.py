"""Converts Avro schemas and fastavro's records to and from Arrow, for files and for Kafka."""

import json
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import count
from typing import Any, Literal

import fastavro
import pyarrow as pa
from fastavro.validation import ValidationError, validate
from pyarrow import types

from graph_core.errors import GraphferryError
from graphferry.migrations.arrow import casting, inference, values

_TRUE_NAME = "columnName"
"""The field property that keeps a column's real name, if Avro forbids that name."""
_PRIMITIVES = {
    "null": pa.null(),
    "boolean": pa.bool_(),
    "int": pa.int32(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "bytes": pa.binary(),
    "string": pa.string(),
}
_LOGICAL = {
    ("int", "date"): pa.date32(),
    ("int", "time-millis"): pa.time32("ms"),
    ("long", "time-micros"): pa.time64("us"),
    ("string", "json"): values.JSON,
} | {
    ("long", f"{prefix}timestamp-{word}"): pa.timestamp(unit, zone)
    for prefix, zone in (("", "UTC"), ("local-", None))
    for word, unit in (("millis", "ms"), ("micros", "us"), ("nanos", "ns"))
}
_AS_AVRO: dict[pa.DataType, Any] = {kind: name for name, kind in _PRIMITIVES.items()} | {
    kind: {"type": base, "logicalType": name}
    for (base, name), kind in _LOGICAL.items()
    if name != "json"
}
_WIDER = values.JAVA_TYPES | {
    **dict.fromkeys((pa.int8(), pa.int16(), pa.uint8(), pa.uint16()), pa.int32()),
    pa.time32("s"): pa.time32("ms"),
}


def with_raw_durations(parsed: Any) -> Any:
    """Edits a parsed schema so that a duration is read as its 12 bytes, and returns the schema.

    fastavro would count a month as 30 days.
    """
    if isinstance(parsed, dict) and parsed.get("logicalType") == "duration":
        del parsed["logicalType"]
    if isinstance(parsed, dict | list):
        for part in parsed.values() if isinstance(parsed, dict) else parsed:
            with_raw_durations(part)
    return parsed


def avro_schema(schema: pa.Schema, name: str = "Row", namespace: str = "") -> dict[str, Any]:
    """Converts an Arrow schema to an Avro record.

    Every field is nullable. A type that Avro lacks becomes the text from `values.as_text`.
    """
    inner_names = (f"{name}_{number}" for number in count(1))
    record = _record(list(schema), name, inner_names)
    return record | {"namespace": namespace} if namespace else record


def arrow_type(schema: Any) -> pa.DataType:
    """Converts an Avro schema to an Arrow type. Mixed unions and recursive records become JSON."""
    return _Types("arrow").of(schema)


class Converter:
    """Converts between Arrow and the values that fastavro reads and writes, for one Avro schema."""

    def __init__(self, schema: Any) -> None:
        self.parsed = with_raw_durations(fastavro.parse_schema(schema))
        self.type = arrow_type(schema)
        self._read, self._written = _Types("read").of(schema), _Types("written").of(schema)

    def to_array(self, found: Sequence[Any], column: str) -> pa.Array:
        return _viewed(casting.from_values(found, self._read, column), self.type)

    def to_batch(self, records: Sequence[Any]) -> pa.RecordBatch:
        """Converts records to a batch.

        The schema must be a record's, and None is a row of nulls.
        """
        columns = []
        for field, raw in zip(self.type, self._read, strict=True):
            found = [record and record[raw.name] for record in records]
            columns.append(_viewed(casting.from_values(found, raw.type, field.name), field.type))
        return pa.record_batch(columns, schema=pa.schema(self.type))

    def from_array(self, array: pa.Array, column: str) -> list[Any]:
        """Converts a column to Avro values, and raises if the schema cannot hold one.

        A null stays None, as for a tombstone.
        """
        if types.is_struct(array.type) and types.is_struct(self.type):
            records = iter(self.from_batch(pa.RecordBatch.from_struct_array(array.drop_null())))
            return [next(records) if valid else None for valid in array.is_valid().to_pylist()]
        found = _values(array, self.type, self._written, column)
        self._check([value for value in found if value is not None], column)
        return found

    def from_batch(self, batch: pa.RecordBatch) -> list[dict[str, Any]]:
        """Converts a batch to records, by column name. A field with no column takes its default."""
        records: list[dict[str, Any]] = [{} for _ in range(len(batch))]
        for name, array in zip(batch.schema.names, batch.columns, strict=True):
            if name not in self.type.names:
                raise GraphferryError(f"The Avro schema has no field for the column {name}.")
            place = self.type.get_field_index(name)
            raw = self._written[place]
            found = _values(array, self.type[place].type, raw.type, name)
            for record, value in zip(records, found, strict=True):
                record[raw.name] = value
        self._check(records, "")
        return records

    def _check(self, found: Sequence[Any], column: str) -> None:
        try:
            for value in found:
                # When it may raise, it formats an error for each branch of a union that it passes.
                if not validate(value, self.parsed, raise_errors=False):
                    validate(value, self.parsed)
        except ValidationError as error:  # Its own words quote the value.
            raise GraphferryError(
                f"The Avro schema does not allow a value of {error.errors[0].field or column}: "
                "it is null, or of another type or symbol."
            ) from None


def _values(array: pa.Array, kind: pa.DataType, raw: pa.DataType, column: str) -> list[Any]:
    return values.to_values(_viewed(casting.cast(array, kind, column), raw), _leaf)


def _viewed(array: pa.Array, kind: pa.DataType) -> pa.Array:
    """Reinterprets an array as another type. Arrow's `view` gives nested nulls the wrong length."""
    if array.type == kind:
        return array
    if types.is_struct(kind):
        members = [_viewed(array.field(place), field.type) for place, field in enumerate(kind)]
        return pa.StructArray.from_arrays(members, fields=list(kind), mask=array.is_null())
    if types.is_nested(kind):
        items = [_viewed(array.values, kind.field(0).type)]
        return pa.Array.from_buffers(kind, len(array), array.buffers()[:2], -1, array.offset, items)
    return array.view(kind)


def _leaf(array: pa.Array) -> list[Any]:
    found: list[Any] = array.to_pylist()
    if values.is_json(array.type):
        return [text and json.loads(text, parse_float=_double_if_exact) for text in found]
    return found


def _double_if_exact(digits: str) -> float | Decimal:
    return float(digits) if values.fits_double(digits) else Decimal(digits)


def _record(fields: list[pa.Field], name: str, names: Iterator[str]) -> dict[str, Any]:
    taken, members = {field.name for field in fields}, []
    for field in fields:
        member = {"name": field.name, "type": _nullable(field.type, names), "default": None}
        allowed = re.sub(r"\W|^(?=\d)|^$", "_", field.name, flags=re.ASCII)
        if allowed != field.name:
            while allowed in taken:
                allowed += "_"
            taken.add(allowed)
            member |= {"name": allowed, _TRUE_NAME: field.name}
        members.append(member)
    return {"type": "record", "name": name, "fields": members}


def _nullable(kind: pa.DataType, names: Iterator[str]) -> Any:
    found = _avro_type(kind, names)
    return found if found == "null" else ["null", found]


def _avro_type(kind: pa.DataType, names: Iterator[str]) -> Any:
    if types.is_dictionary(kind):
        return _avro_type(kind.value_type, names)
    if types.is_struct(kind):
        return _record(list(kind), next(names), names)
    if types.is_map(kind):
        return {"type": "map", "values": _nullable(kind.item_type, names)}
    if values.is_list(kind):
        return {"type": "array", "items": _nullable(kind.value_type, names)}
    if values.is_json(kind):
        return {"type": "string", "logicalType": "json"}
    if isinstance(kind, pa.BaseExtensionType):
        return "string"
    if types.is_timestamp(kind):
        kind = pa.timestamp("ms" if kind.unit == "s" else kind.unit, kind.tz and "UTC")
    kind = pa.binary() if values.is_bytes(kind) else _WIDER.get(kind, kind)
    if types.is_decimal(kind) and 0 <= kind.scale <= kind.precision:
        digits = {"precision": kind.precision, "scale": kind.scale}
        return {"type": "bytes", "logicalType": "decimal", **digits}
    return _AS_AVRO.get(kind, "string")


class _Types:
    """Converts an Avro schema to an Arrow type, in one of three forms.

    `arrow` is the type that rows have. `read` and `written` have Avro's field names, and the
    numbers that fastavro gives or takes for times. All three share one memory layout, so each is a
    view of the others.
    """

    def __init__(self, form: Literal["arrow", "read", "written"]) -> None:
        self._form = form
        self._named: dict[str, pa.DataType] = {}

    def of(self, node: Any, namespace: str = "") -> pa.DataType:
        if isinstance(node, list):
            return self._union([self.of(branch, namespace) for branch in node])
        if isinstance(node, str):
            for known, name in ((_PRIMITIVES, node), (self._named, f"{namespace}.{node}")):
                if name in known:
                    return known[name]
            return self._named.get(node, values.JSON) if "." in node else self.of(f".{node}")
        base = node["type"]
        if base == "array":
            return pa.list_(self.of(node["items"], namespace))
        if base == "map":
            return pa.map_(pa.string(), self.of(node["values"], namespace))
        if base not in ("record", "error", "enum", "fixed"):
            return self._logical(node) or self.of(base, namespace)
        outer, dot, name = node["name"].rpartition(".")
        namespace = outer if dot else node.get("namespace", namespace) or ""
        self._named[f"{namespace}.{name}"] = kind = self._defined(node, namespace)
        return kind

    def _defined(self, node: dict[str, Any], namespace: str) -> pa.DataType:
        if node["type"] == "enum":
            return pa.string()
        if node["type"] == "fixed":
            return self._logical(node) or pa.binary(node["size"])
        key = _TRUE_NAME if self._form == "arrow" else "name"
        fields = [(f.get(key, f["name"]), self.of(f["type"], namespace)) for f in node["fields"]]
        return pa.struct(fields)

    def _logical(self, node: dict[str, Any]) -> pa.DataType | None:
        base, name = node["type"], node.get("logicalType")
        if name == "decimal" and base in ("bytes", "fixed"):
            scale = node.get("scale", 0)
            return inference.decimal_type(node["precision"] - scale, scale) or values.JSON
        kind = _LOGICAL.get((base, name)) if name else None
        is_raw = self._form == "written" or str(name).endswith(("nanos", "json"))
        return _PRIMITIVES[base] if kind and is_raw and self._form != "arrow" else kind

    def _union(self, branches: list[pa.DataType]) -> pa.DataType:
        kinds = [kind for kind in branches if kind != pa.null()] or [pa.null()]
        return kinds[0] if len(kinds) == 1 else values.JSON
