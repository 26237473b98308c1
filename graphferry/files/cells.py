"""Converts a field's values to the text of a cell and back, exactly."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from graph_core import exact_json
from graph_core.model import literals
from graph_core.model.schema import Field
from graph_core.model.values import JSON_TYPES, NOT_FINITE
from graphferry.migrations.arrow import values

INTEGERS = ("smallint", "Int", "bigint")
FLOATS = ("Float", "float8")
NUMBERS = (*INTEGERS, *FLOATS, "numeric")
_NUMBER = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d{1,6})?", re.ASCII)
_BOOLEANS = {"true": True, "false": False, "1": True, "0": False}


@dataclass(frozen=True)
class Cell:
    """The text form of one column's values. Null is the file format's own matter."""

    field: Field
    is_plain: bool = False
    """In a plain table, JSON has a null of its own, and `json` keeps its spacing."""
    has_structure: bool = False
    """The column's type is a custom one, and its values are not all text."""

    @cached_property
    def is_json(self) -> bool:
        return self.has_structure or self.field.is_list or self.field.type in JSON_TYPES

    @cached_property
    def is_text(self) -> bool:
        return not (self.is_json or self.field.type in (*NUMBERS, "Boolean"))

    def text(self, value: Any) -> str:
        if type(value) is str and not self.is_json:
            return value
        if self.is_json and literals.is_literal(value):
            with suppress(ValueError):  # PostgreSQL's own text, if that says it all.
                if self.value(text := str(value[literals.TEXT])) == value:
                    return text
        if type(value) is Decimal and self.field.type == "numeric" and abs(value.adjusted()) < 999:
            return f"{value:f}"
        return exact_json.encode(value).decode()

    @cached_property
    def value(self) -> Callable[[str], Any]:
        """Parses a cell. Raises ValueError, with a reason that does not quote it."""
        if self.is_text:
            return str
        if self.is_json:
            return self._json
        return _boolean if self.field.type == "Boolean" else _number

    def _json(self, text: str) -> Any:
        try:
            exact_json.check_depth(parsed := exact_json.decode(text))
        except exact_json.TooDeepError:
            raise
        except ValueError:
            example = '["a", "b"]' if self.field.is_list else '{"name": "a"} or "a", with quotes'
            raise ValueError(f"expected JSON, such as {example}") from None
        if not self.is_plain or self.field.is_list or literals.is_literal(parsed):
            return parsed
        if parsed is None and self.field.type in JSON_TYPES:
            return literals.JSON_NULL if text == "null" else {literals.TEXT: text}
        if self.field.type == "json" and exact_json.encode(parsed) != text.encode():
            return {literals.TEXT: text, literals.VALUE: parsed}
        return parsed


def _boolean(text: str) -> bool:
    if (found := _BOOLEANS.get(text.lower())) is None:
        raise ValueError("expected true or false")
    return found


def _number(text: str) -> Any:
    if text in NOT_FINITE:
        return text
    if not _NUMBER.fullmatch(text):
        raise ValueError(
            "expected a number, such as 1234.5, with no zero in front. For a decimal comma or "
            "thousands separators, give --decimal-separator"
        )
    return Decimal("-0.0" if text == "-0" else text)  # JSON's -0 would be read as 0.


def texts_of(column: pa.Array) -> pa.Array:
    """Formats a typed column as cells. Times lose their trailing zeros, as in PostgreSQL."""
    text = values.as_text(column)
    if pa.types.is_timestamp(column.type) or pa.types.is_time(column.type):
        return pc.replace_substring_regex(text, r"(?:(\.\d*[1-9])0*|\.0+)(Z?)$", r"\1\2")
    return text
