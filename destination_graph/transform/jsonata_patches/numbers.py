"""Arithmetic and the numeric functions.

A whole number is an `int`, a fraction that was read or written out is `Exact`, and any other
result is a `float`, as in JavaScript.
"""

import math
import operator
import re
from collections.abc import Callable
from decimal import MAX_PREC, ROUND_HALF_EVEN, ROUND_HALF_UP, Context, Decimal
from functools import reduce
from typing import Any

from jsonata import Functions, JException, Jsonata, Utils

from .engine import RefusedError, builtin, corrects
from .values import Exact, digits_of, is_number, rank

UNROUNDED = Context(prec=MAX_PREC)
_AS_SHOWN = Context(prec=15, rounding=ROUND_HALF_UP)
_WHOLE_LIMIT = 2**128
_DECIMAL = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_IN_ANOTHER_BASE = re.compile("0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+")
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": lambda left, right: abs(left) % abs(right) * (-1 if left < 0 else 1),
}


def from_digits(digits: Decimal) -> int | Exact:
    if -_WHOLE_LIMIT < digits < _WHOLE_LIMIT and digits == int(digits):
        return int(digits)
    return Exact(UNROUNDED.normalize(digits))


def whole_if_so(number: Any) -> Any:
    """Turns 2.0 into 2."""
    return from_digits(number.digits) if type(number) is Exact else number


def negated(number: Any) -> Any:
    return Exact(UNROUNDED.minus(number.digits)) if type(number) is Exact else -number


def shown(number: Any) -> Any:
    """Rounds a computed fraction to 15 digits, as JSONata prints it, so 0.1 + 0.2 reads 0.3."""
    if type(number) is float and not number.is_integer():
        return from_digits(_AS_SHOWN.plus(Decimal.from_float(number)))
    return number


def number_text(number: Any) -> str:
    digits = UNROUNDED.normalize(UNROUNDED.plus(digits_of(shown(number))))
    fits_a_float = digits == Decimal(repr(float(digits)))
    is_plain = -7 < digits.adjusted() < (21 if fits_a_float else 100)
    return f"{digits:f}" if is_plain else f"{digits:e}"


@corrects(Utils, "convert_number")
def _result(_: Any, number: Any) -> Any:
    if type(number) is not float:
        return number
    if not math.isfinite(number):
        raise RefusedError("a number is too large")
    return int(number) if number.is_integer() and abs(number) <= 2**53 else number


def calculate(left: Any, right: Any, sign: str) -> Any:
    if sign in "/%" and not right:
        raise RefusedError("division by zero")
    left, right = whole_if_so(left), whole_if_so(right)
    if type(left) is int and type(right) is int and sign != "/":
        result = _OPERATORS[sign](left, right)
        if abs(result) < _WHOLE_LIMIT:
            return result
    return Utils.convert_number(_OPERATORS[sign](float(left), float(right)))


@corrects(Jsonata, "evaluate_numeric_expression")
def _arithmetic(own: Any, engine: Any, left: Any, right: Any, sign: str) -> Any:
    if is_number(left) and is_number(right):
        return calculate(left, right, sign)
    return own(engine, left, right, sign)


@corrects(Jsonata, "evaluate_unary")
def _negation(own: Any, engine: Any, node: Any, *context: Any) -> Any:
    if node.value != "-":
        return own(engine, node, *context)
    number = engine.eval(node.expression, *context)
    if number is not None and not is_number(number):
        raise JException("D1002", node.position, number)
    return None if number is None else negated(number)


@builtin("number")
def _number(value: Any) -> Any:
    if type(value) is not str:
        return int(value) if type(value) is bool else value
    if _DECIMAL.fullmatch(value) and math.isfinite(float(value)):
        return from_digits(Decimal(value))
    if _IN_ANOTHER_BASE.fullmatch(value) and int(value, 0) < _WHOLE_LIMIT:
        return int(value, 0)
    raise JException("D3030", -1, value)


@builtin("sum")
def _sum(numbers: list[Any]) -> Any:
    return reduce(lambda total, number: calculate(total, number, "+"), numbers, 0)


@builtin("average")
def _average(numbers: list[Any]) -> Any:
    return calculate(_sum(numbers), len(numbers), "/") if numbers else None


@builtin("max")
def _max(numbers: list[Any]) -> Any:
    return max(numbers, key=rank, default=None)


@builtin("min")
def _min(numbers: list[Any]) -> Any:
    return min(numbers, key=rank, default=None)


@builtin("abs")
def _abs(number: Any) -> Any:
    return negated(number) if rank(number) < 0 else number


@builtin("floor")
def floor(number: Any) -> Any:
    return _rounded(number, 0, "ROUND_FLOOR")


@builtin("ceil")
def _ceil(number: Any) -> Any:
    return _rounded(number, 0, "ROUND_CEILING")


@builtin("round")
def round_half_even(number: Any, places: Any) -> Any:
    if places and (places != int(places) or abs(places) > 200):
        raise RefusedError("$round takes a whole number of places, from -200 to 200")
    places = int(places or 0)
    if type(number) is float:  # JavaScript moves the point in the text, and reads that back.
        moved = float(UNROUNDED.scaleb(digits_of(number), places))
        return float(UNROUNDED.scaleb(digits_of(float(round(moved))), -places))
    return _rounded(number, places, ROUND_HALF_EVEN)


def _rounded(number: Any, places: int, rounding: str) -> Any:
    moved = UNROUNDED.scaleb(digits_of(number), places).to_integral_value(rounding)
    return from_digits(UNROUNDED.scaleb(moved, -places))


@builtin("power")
def _power(base: Any, exponent: Any) -> float:
    try:
        return math.pow(base, exponent)
    except (OverflowError, ValueError):
        raise JException("D3061", -1, base, exponent) from None


@builtin("formatBase")
def _format_base(number: Any, radix: Any) -> Any:
    radix = 10 if radix is None else round(radix)
    if not 2 <= radix <= 36:
        raise JException("D3100", -1, radix)
    return Functions.base_repr(to_int(round_half_even(number, 0)), radix).lower()


def to_int(whole: Any) -> int:
    if not math.isfinite(whole):
        raise RefusedError("a number is too large")
    return int(digits_of(whole))
