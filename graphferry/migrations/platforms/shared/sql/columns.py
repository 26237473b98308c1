"""Converts values for one column of a database, and rejects those that it would change."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from graph_core.errors import GraphferryError
from graphferry.migrations.arrow import casting, values
from graphferry.migrations.arrow.casting import InexactError
from graphferry.migrations.arrow.inference import Shape
from graphferry.migrations.platforms.shared.sql.checks import Check, longer_number


@dataclass(frozen=True)
class Column:
    """A column of a table or query: its types, how to select it, and the checks on its values."""

    name: str
    declared: str
    """The SQL type, as the database names it."""
    kind: pa.DataType
    """The Arrow type."""
    checks: tuple[Check, ...] = ()
    select: str = "{}"
    """The SQL expression that reads the column without loss. `{}` stands for its name."""
    fallback: pa.DataType | None = None
    """The Arrow type to use if some value does not fit `kind`. Null means: infer it."""
    metadata: dict[Any, str] | None = None
    decode: Callable[[bytes], Any] | None = None
    """Converts the bytes that `select` returns to a value."""
    is_json_text: bool = False
    """The column is read as text, but accepts only valid JSON."""

    @property
    def field(self) -> pa.Field:
        return pa.field(self.name, self.kind, metadata=self.metadata)

    @property
    def holds_json(self) -> bool:
        return self.is_json_text or values.is_json(self.kind)

    def zoned(self) -> "Column":
        """The column as it is read for a destination that keeps each time's UTC offset."""
        return self

    def fit(self, array: pa.Array) -> pa.Array:
        """Casts values to the column's type for writing. Raises if any would change."""
        try:
            result = _cast(array, self.kind, self.name)
        except InexactError:
            if self.fallback is None:
                raise self.refusal() from None
            other = pa.string() if self.fallback == pa.null() else self.fallback
            result = casting.cast(array, other, self.name)
        leaves = result.flatten() if values.is_list(result.type) else result
        if any(pc.any(check(leaves)).as_py() for check in self.checks):
            raise self.refusal()
        return result

    def refusal(self) -> GraphferryError:
        """The error for a value that the column cannot hold exactly."""
        return InexactError(self.name, self.declared)

    def array(self, found: Sequence[Any]) -> pa.Array:
        """Converts the driver's values to Arrow. JSON comes from a driver as text."""
        if self.decode:
            try:
                found = [None if data is None else self.decode(data) for data in found]
            except UnicodeDecodeError as error:
                raise GraphferryError(
                    f"The column {self.name} has bytes that are not valid {error.encoding}. "
                    "Cast it to a binary type in a query."
                ) from None
        if values.is_json(self.kind) and self.fallback is None:
            return casting.cast(pa.array(found, pa.string()), self.kind, self.name)
        # Drivers widen a float32 to a double, and narrowing it again is exact.
        if self.kind in (pa.float32(), pa.list_(pa.float32())):
            return pa.array(found, self.kind)
        return casting.from_values(found, self.kind, self.name)


Columns = Sequence[Column]


class TypeSurvey:
    """Infers a column's Arrow type from all its values, where its SQL type allows several."""

    def __init__(self, column: Column) -> None:
        self._column, self._shape, self._fits = column, Shape(), True
        self._classes: set[type] = set()

    def see(self, found: Sequence[Any]) -> None:
        self._shape.see(found)
        self._classes |= set(map(type, found)) - {type(None)}
        kind = self._column.kind
        if kind in (pa.string(), pa.binary(), pa.null()):
            self._fits = self._shape.type in (kind, pa.null())
        elif self._fits:
            try:
                Column("", "", kind).array(found)
            except (InexactError, pa.ArrowException):
                self._fits = False

    def result(self) -> Column:
        column = self._column
        if bytes in self._classes and len(self._classes) > 1:
            raise GraphferryError(
                f"The column {column.name} mixes binary values with others. Cast it in a query."
            )
        if self._fits:
            return replace(column, fallback=None)
        kind = self._shape.type if column.fallback == pa.null() else column.fallback
        return replace(column, kind=kind)


def _cast(array: pa.Array, kind: pa.DataType, name: str) -> pa.Array:
    """Casts exactly.

    It also rejects text with more digits than a float keeps, or a repeated JSON key.
    """
    if types.is_dictionary(array.type):
        array = array.dictionary_decode()
    result = casting.cast(array, kind, name)
    if types.is_floating(kind) and (values.is_text(array.type) or values.is_json(array.type)):
        given, kept = values.as_text(array).to_pylist(), values.as_text(result).to_pylist()
        for old, new, number in zip(given, kept, result.to_pylist(), strict=True):
            is_same = old == new or old.lower() == "nan"
            if not is_same and Decimal(old) not in (Decimal(new), Decimal(f"{number:.17g}")):
                raise InexactError(name, kind)
    if values.is_json(kind) and values.is_text(array.type):
        for text in array.filter(pc.match_substring(array, ",")).to_pylist():
            json.loads(text, parse_int=str, object_pairs_hook=partial(_refuse_repeats, name))
    return result


def _refuse_repeats(name: str, members: list[tuple[str, Any]]) -> None:
    if len(dict(members)) < len(members):
        raise InexactError(name, values.JSON)


def any_number(name: str, declared: str, digits: int, scale: int | None = None) -> Column:
    """A decimal column with no fixed scale. It is read as Spark reads it, if the values fit."""
    check = longer_number(digits, scale)
    return Column(name, declared, pa.decimal128(38, 10), (check,), fallback=pa.null())
