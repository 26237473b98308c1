"""jsonata-python, corrected so that numbers and nulls pass through it unchanged.

As published, it rounds numbers to doubles in function results, literals, negation, comparisons,
`$string` and the `~> |…|` operator. It also drops the fraction of a remainder, leaves the halves
of an escaped character apart, and puts a null into an empty list that it groups.
"""

import math
import operator
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any, Self

import msgspec
from jsonata.functions import Functions
from jsonata.jsonata import Jsonata
from jsonata.parser import Parser
from jsonata.tokenizer import Tokenizer
from jsonata.utils import Utils

from graph_core import exact_json

_NULL = Utils.NULL_VALUE
_NESTING, _AS_IT_IS = (dict, list), (str, int)
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?\Z", re.ASCII)
_WHOLE_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "%": lambda left, right: abs(left) % abs(right) * (-1 if left < 0 else 1),
}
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


def from_engine(value: Any, depth: int = 0) -> Any:
    """Raises ValueError for what JSON cannot hold, and past the limit on nesting."""
    if value is _NULL or value is None:
        return None
    if isinstance(value, _NESTING) and (depth := depth + 1) > exact_json.MAX_DEPTH:
        raise exact_json.TooDeepError
    if isinstance(value, dict):
        return {k: v if type(v) is str else from_engine(v, depth) for k, v in value.items()}
    if isinstance(value, list):
        return [from_engine(item, depth) for item in value]
    if isinstance(value, _AS_IT_IS):
        return value
    if isinstance(value, _Exact):
        return value.digits
    if isinstance(value, float) and math.isfinite(value):
        return Decimal(repr(value))
    raise ValueError("its result holds a function or an infinite number")


def _is_long(value: Any) -> bool:
    """Whether the engine's own handling would lose digits."""
    if type(value) is _Exact:
        return abs(value) >= 10**15 or Decimal(repr(value)) != value.digits
    return type(value) is int and abs(value) >= 10**15


def _long_number(text: str) -> Any:
    number = to_engine(exact_json.decode(text))
    return number if _is_long(number) else None


def _negated(number: Any) -> Any:
    return _Exact(number.digits.copy_negate()) if type(number) is _Exact else -number


def _corrects(owner: Any, *names: str) -> Callable[[Callable[..., Any]], None]:
    """Puts a function in the place of the engine's own, which it gets as its first argument."""

    def replace(correction: Callable[..., Any]) -> None:
        for name in names:
            original = getattr(owner, name)
            setattr(owner, name, lambda *args, _own=original: correction(_own, *args))

    return replace


@_corrects(Tokenizer, "create")
def _token(own: Any, tokenizer: Any, kind: str, value: Any) -> Any:
    if kind == "number" and (written := _NUMBER.search(tokenizer.path[: tokenizer.position])):
        value = _long_number(written[0].lstrip("-")) or value
    elif kind == "string":
        value = value.encode("utf-16", "surrogatepass").decode("utf-16")
    return own(tokenizer, kind, value)


@_corrects(Parser, "process_ast")
def _negative_literal(own: Any, parser: Any, node: Any) -> Any:
    if node and (node.type, node.value) == ("unary", "-") and _is_long(node.expression.value):
        node = node.expression
        node.value = _negated(node.value)
    return own(parser, node)


@_corrects(Utils, "convert_number")
def _function_result(own: Any, number: Any) -> Any:
    return number if _is_long(number) else own(number)


@_corrects(Functions, "_string")
def _string(own: Any, value: Any, pretty: bool) -> Any:
    if not (_is_long(value) or isinstance(value, dict | list)):
        return own(value, pretty)
    text = exact_json.encode(from_engine(value))
    return (msgspec.json.format(text) if pretty else text).decode()


@_corrects(Jsonata.static_frame.lookup("number"), "method")
def _number(own: Any, value: Any) -> Any:
    is_numeral = isinstance(value, str) and _NUMBER.match(value)
    return (is_numeral and _long_number(value)) or own(value)


@_corrects(Functions, "function_clone")
def _clone(_: Any, value: Any) -> Any:
    return None if value is None else to_engine(from_engine(value))


@_corrects(Jsonata, "evaluate_unary")
def _negation(own: Any, engine: Any, node: Any, *context: Any) -> Any:
    if node.value == "-" and Utils.is_numeric(number := engine.eval(node.expression, *context)):
        return Utils.convert_number(_negated(number))
    return own(engine, node, *context)


@_corrects(Jsonata, "evaluate_numeric_expression")
def _arithmetic(own: Any, engine: Any, left: Any, right: Any, sign: str) -> Any:
    if type(left) is int and type(right) is int and sign in _WHOLE_ARITHMETIC:
        result = _WHOLE_ARITHMETIC[sign](left, right)
        if result.bit_length() <= 128:
            return result
    elif sign == "%" and Utils.is_numeric(left) and Utils.is_numeric(right):
        return Utils.convert_number(math.fmod(left, right))
    return own(engine, left, right, sign)


@_corrects(Jsonata, "evaluate_equality_expression", "evaluate_comparison_expression")
def _comparison(own: Any, engine: Any, left: Any, right: Any, sign: str) -> Any:
    if type(left) in (int, _Exact) and type(right) in (int, _Exact):
        return _COMPARISONS[sign](from_engine(left), from_engine(right))
    return own(engine, left, right, sign)


@_corrects(Jsonata, "evaluate_includes_expression")
def _membership(_: Any, engine: Any, item: Any, held: Any) -> bool:
    choices = held if isinstance(held, list) else [held]
    return any(engine.evaluate_equality_expression(item, choice, "=") for choice in choices)


@_corrects(Jsonata, "evaluate_group_expression")
def _grouping(own: Any, engine: Any, node: Any, items: Any, environment: Any) -> Any:
    return own(engine, node, [] if type(items) is list and not items else items, environment)
