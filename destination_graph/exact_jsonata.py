"""jsonata-python, corrected so that numbers and nulls pass through it unchanged.

As published, it rounds numbers to doubles in function results, literals, comparisons, `$string`
and the `~> |…|` operator.
"""

import math
import operator
import re
from decimal import Decimal
from typing import Any, Self

import msgspec
from jsonata.functions import Functions
from jsonata.jsonata import Jsonata
from jsonata.tokenizer import Tokenizer
from jsonata.utils import Utils

from graph_core import exact_json

_NULL = Utils.NULL_VALUE
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?\Z", re.ASCII)
_WHOLE_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_COMPARISONS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class _Exact(float):
    """A float to the engine, which remembers its digits."""

    digits: Decimal

    def __new__(cls, digits: Decimal) -> Self:
        number = super().__new__(cls, digits)
        number.digits = digits
        return number


def to_engine(value: Any) -> Any:
    kind = type(value)
    if kind is dict:
        return {k: v if type(v) is str else to_engine(v) for k, v in value.items()}
    if kind is list:
        return [to_engine(item) for item in value]
    return _NULL if value is None else _Exact(value) if kind is Decimal else value


def from_engine(value: Any) -> Any:
    """Raises ValueError for what JSON cannot hold."""
    if isinstance(value, dict):
        return {k: v if type(v) is str else from_engine(v) for k, v in value.items()}
    if isinstance(value, list):
        return [from_engine(item) for item in value]
    if isinstance(value, str | int):
        return value
    if value is _NULL or value is None:
        return None
    if isinstance(value, _Exact):
        return value.digits
    if isinstance(value, float) and math.isfinite(value):
        return Decimal(repr(value))
    raise ValueError("its result holds a function or an infinite number")


def _is_long(value: Any) -> bool:
    """Whether the engine's own handling would lose digits."""
    if type(value) is _Exact:
        return len(value.digits.as_tuple().digits) > 15 or not math.isfinite(value)
    return type(value) is int and abs(value) >= 10**15


def _long_number(text: str) -> Any:
    number = to_engine(exact_json.decode(text))
    return number if _is_long(number) else None


def _correct() -> None:
    convert_number, string, create = Utils.convert_number, Functions._string, Tokenizer.create
    arithmetic = Jsonata.evaluate_numeric_expression
    to_number = Jsonata.static_frame.lookup("number")
    parse_number = to_number.method

    def exact_string(value: Any, pretty: bool) -> Any:
        if not (_is_long(value) or isinstance(value, dict | list)):
            return string(value, pretty)
        text = exact_json.encode(from_engine(value))
        return (msgspec.json.format(text) if pretty else text).decode()

    def exact_token(self: Any, kind: str, value: Any) -> Any:
        if kind == "number" and (written := _NUMBER.search(self.path[: self.position])):
            value = _long_number(written[0].lstrip("-")) or value
        return create(self, kind, value)

    def exact_number(value: Any) -> Any:
        is_numeral = isinstance(value, str) and _NUMBER.match(value)
        return (is_numeral and _long_number(value)) or parse_number(value)

    def exact_arithmetic(self: Any, left: Any, right: Any, sign: str) -> Any:
        if type(left) is int and type(right) is int and sign in _WHOLE_ARITHMETIC:
            result = _WHOLE_ARITHMETIC[sign](left, right)
            if result.bit_length() <= 128:
                return result
        return arithmetic(self, left, right, sign)

    Utils.convert_number = staticmethod(lambda n: n if _is_long(n) else convert_number(n))
    Functions._string = staticmethod(exact_string)
    Functions.function_clone = staticmethod(_clone)
    Tokenizer.create = exact_token
    to_number.method = exact_number
    Jsonata.evaluate_numeric_expression = exact_arithmetic
    Jsonata.evaluate_equality_expression = _exactly(Jsonata.evaluate_equality_expression)
    Jsonata.evaluate_comparison_expression = _exactly(Jsonata.evaluate_comparison_expression)


def _clone(value: Any) -> Any:
    return None if value is None else to_engine(from_engine(value))


def _exactly(compare: Any) -> Any:
    def exact_comparison(self: Any, left: Any, right: Any, sign: str) -> Any:
        if type(left) in (int, _Exact) and type(right) in (int, _Exact):
            return _COMPARISONS[sign](from_engine(left), from_engine(right))
        return compare(self, left, right, sign)

    return exact_comparison


_correct()
