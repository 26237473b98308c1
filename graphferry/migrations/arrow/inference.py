"""Infers the columns of schemaless documents, from all of them and not from a sample."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import pyarrow as pa

from graph_core.errors import GraphferryError
from graph_core.exact_json import JsonObject
from graphferry.migrations.arrow.values import DECODED, JSON, fits_double

MAX_COLUMNS = 10_000
_MOST_MEMBERS, _MOST_LEVELS = 1_000, 20
"""Past these limits an object is kept as JSON, since its keys are data or it is a tree."""
_PLAIN = {
    bool: pa.bool_(),
    str: pa.string(),
    bytes: pa.binary(),
    date: pa.date32(),
    time: pa.time64("us"),
}


def schema_of(chunks: Iterable[Sequence[JsonObject]]) -> pa.Schema:
    """Infers a schema in which `casting.from_documents` holds every value exactly."""
    columns = defaultdict[str, Shape](Shape)
    for documents in chunks:
        for name, found in _by_name(documents).items():
            columns[name].see(found)
        if len(columns) > MAX_COLUMNS:
            raise GraphferryError(f"The rows have over {MAX_COLUMNS:,} different fields.")
    marks = {DECODED: ""}
    return pa.schema(pa.field(name, shape.type, metadata=marks) for name, shape in columns.items())


def with_whole_objects(schema: pa.Schema) -> pa.Schema:
    """Changes struct columns to JSON. In a struct, each object would gain the others' members."""
    return pa.schema(f.with_type(JSON) if "struct<" in str(f.type) else f for f in schema)


def decimal_type(whole_digits: int, scale: int) -> pa.DataType | None:
    """The decimal type with these digits before and after the point, or None if Arrow has none."""
    precision = max(whole_digits + scale, 1)
    if precision > 76:
        return None
    return (pa.decimal128 if precision <= 38 else pa.decimal256)(precision, scale)


def _by_name(objects: Iterable[JsonObject]) -> dict[str, list[Any]]:
    members = defaultdict(list)
    for one in objects:
        for name, value in one.items():
            members[name].append(value)
    return members


class Shape:
    """Infers one field's type from the values seen so far.

    Fractions are doubles only if a double keeps the digits of each.
    """

    def __init__(self, level: int = 0) -> None:
        self._level = level
        self._classes: set[type] = set()
        self._inner = defaultdict[str, Shape](lambda: Shape(level + 1))
        self._is_irregular = level > _MOST_LEVELS
        self._zoned: set[bool] = set()
        self._least = self._most = self._whole_digits = self._scale = 0
        self._fits_double = self._is_finite = True

    def see(self, found: Sequence[Any]) -> None:
        found = [value for value in found if value is not None]
        classes = set(map(type, found))
        self._classes |= classes
        if self._is_irregular or not found:
            return
        if classes == {int}:
            self._least, self._most = min(self._least, *found), max(self._most, *found)
        elif classes <= {int, float, Decimal}:
            self._see_numbers(found)
        elif classes in ({datetime}, {time}):
            self._zoned |= {value.tzinfo is not None for value in found}
        elif classes == {list}:
            self._inner[""].see([item for items in found for item in items])
        elif classes == {dict}:
            for name, members in _by_name(found).items():
                self._inner[name].see(members)
            self._is_irregular = len(self._inner) > _MOST_MEMBERS

    def _see_numbers(self, found: Iterable[int | float | Decimal]) -> None:
        for value in set(found):
            number = Decimal(str(value))
            if not number.is_finite():
                self._is_finite = False
                continue
            self._fits_double = self._fits_double and fits_double(number)
            self._whole_digits = max(self._whole_digits, number.adjusted() + 1)
            self._scale = max(self._scale, -int(number.as_tuple().exponent))

    @property
    def type(self) -> pa.DataType:
        classes = self._classes
        if not classes:
            return pa.null()
        if self._is_irregular:
            return JSON
        if classes <= {int, float, Decimal}:
            return self._number_type()
        if classes == {datetime} and len(self._zoned) == 1:
            return pa.timestamp("us", "UTC" if True in self._zoned else None)
        if classes == {time} and True in self._zoned:
            return pa.string()
        if classes == {list}:
            return pa.list_(self._inner[""].type)
        if classes == {dict} and self._inner:
            return pa.struct([(name, shape.type) for name, shape in self._inner.items()])
        return _PLAIN.get(next(iter(classes)), JSON) if len(classes) == 1 else JSON

    def _number_type(self) -> pa.DataType:
        largest = max(-self._least - 1, self._most)
        if self._classes == {int}:
            if largest < 2**63:
                return pa.int64()
        elif self._fits_double and largest < 2**53:
            return pa.float64()
        whole_digits = max(self._whole_digits, Decimal(largest + 1).adjusted() + 1)
        return (self._is_finite and decimal_type(whole_digits, self._scale)) or JSON
