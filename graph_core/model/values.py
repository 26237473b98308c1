"""Validates a value against its field's type and normalizes it, changing no digit.

Every function here raises ValueError with a reason that does not quote the value.
"""

import math
import re
from collections.abc import Callable, Hashable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal
from functools import partial
from typing import Any

from graph_core import exact_json
from graph_core.model import literals
from graph_core.model.schema import Field

Converter = Callable[[Any], Any]

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
JSON_TYPES = ("json", "jsonb")
NOT_FINITE = frozenset({"NaN", "Infinity", "-Infinity"})
_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][+-]?\d{1,9})?", re.ASCII)
_PADDED = re.compile(r"-?0\d")
# Most times that a graph gives: a whole second in UTC, on a day that every month has.
_CANONICAL_TIME = re.compile(
    r"[12]\d\d\d-(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])T(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d\+00:00",
    re.ASCII,
)
_IN_UTC = re.compile(
    r"(\d\d\d\d-\d\d-\d\dT(?!24)\d\d:\d\d:\d\d)(?:|\.0{1,6}|\.(\d{1,6}))(?:\+00:00|Z)", re.ASCII
)
# A year, its day or month, and so on down to the second, with nothing between them.
_COMPACT_TIME = re.compile(
    r"(19|20)\d\d"
    r"([0-3]\d\d|(0[1-9]|1[0-2])((0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])([0-5]\d){0,2})?)?)?"
)
_PAST_MICROSECONDS = re.compile(r"[.,]\d{6}0*[1-9]")
# What PostgreSQL can hold and `datetime` cannot.
_FAR_TIME = re.compile(r"(\d{5,6}|0001|9999|\d{4}(?=.* BC))(-\d\d-\d\dT[\d:.+Z-]+)( BC)?")
_CALENDAR_CYCLE = 400
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f]")
UNROUNDED = Context(prec=MAX_PREC, Emax=MAX_EMAX, Emin=MIN_EMIN)
_KINDS = {str: "text", bool: "a boolean", dict: "an object", list: "a list", type(None): "null"}


def kind_of(value: Any) -> str:
    return _KINDS.get(type(value), "a number")


def has_control_character(value: Any) -> bool:
    return type(value) is str and bool(_CONTROL_CHARACTER.search(value))


def _text(value: Any) -> str:
    if type(value) is not str:
        raise ValueError(f"expected text, found {kind_of(value)}")
    if "\0" in value:
        raise ValueError("the text holds a NUL character, which a graph cannot store")
    return value


def _choice(choices: tuple[str, ...], value: Any) -> Any:
    if value not in choices:
        raise ValueError(f"expected one of {', '.join(choices)}")
    return value


def _boolean(value: Any) -> bool:
    if type(value) is not bool:
        raise ValueError(f"expected true or false, found {kind_of(value)}")
    return value


def _number(value: Any) -> int | Decimal:
    if type(value) is int or type(value) is Decimal:
        return value
    if (type(value) is float or type(value) is str) and _NUMBER.fullmatch(str(value)):
        if _PADDED.match(str(value)):
            raise ValueError("the text starts with a zero, which a number would lose")
        return Decimal(str(value))
    raise ValueError(f"expected a number, found {kind_of(value)}")


def _integer(bits: int, value: Any) -> int:
    number = value if type(value) is int else _number(value)
    if not -(1 << bits - 1) <= number < 1 << bits - 1:
        raise ValueError(f"the number does not fit in {bits} bits")
    if number != int(number):
        raise ValueError("expected a whole number, found a fraction")
    return int(number)


def _decimal(value: Any) -> Any:
    return value if type(value) is str and value in NOT_FINITE else _number(value)


def _float(value: Any) -> Any:
    number = _decimal(value)
    if type(number) is not str and number and abs(float(Decimal(number))) in (0, math.inf):
        raise ValueError("the number is outside the range of a float")
    return number


def timestamp(value: Any) -> str:
    """Converts ISO 8601 (UTC if it has no zone) or epoch milliseconds to ISO 8601 in UTC."""
    if type(value) is str and _CANONICAL_TIME.fullmatch(value):
        return value
    usual = type(value) is str and _IN_UTC.fullmatch(value)
    if not usual and type(value) is str and _COMPACT_TIME.fullmatch(value):
        raise ValueError(
            "the digits are ambiguous: they could be a date or epoch milliseconds. Write a date "
            "with hyphens, as in 2024-01-31, and milliseconds as a number"
        )
    try:
        if usual:
            datetime.fromisoformat(value)  # Only to refuse a day or an hour that does not exist.
            seconds, fraction = usual.groups()
            return f"{seconds}.{fraction:0<6}+00:00" if fraction else f"{seconds}+00:00"
        if type(value) is not str or value.removeprefix("-").isdigit():
            micros = _integer(64, UNROUNDED.scaleb(_number(value), 3))
            return (EPOCH + timedelta(microseconds=micros)).isoformat()
        if not _PAST_MICROSECONDS.search(value):
            moment = datetime.fromisoformat(value)
            zoned = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
            return zoned.isoformat()
    except (ValueError, ArithmeticError):
        if value in ("infinity", "-infinity"):
            return str(value)
        if type(value) is str and (far := _FAR_TIME.fullmatch(value)):
            return _far_time_in_utc(*far.groups())
        raise ValueError(
            "expected a time in ISO 8601, such as 2024-01-31T09:30:00Z, or in epoch milliseconds"
        ) from None
    raise ValueError("the time has digits finer than the microsecond that a graph can store")


def _far_time_in_utc(digits: str, rest: str, before_christ: str | None) -> str:
    """Converts a time outside `datetime`'s years to UTC, using a year with the same calendar."""
    year = 1 - int(digits) if before_christ else int(digits)
    stand_in = 2000 + year % _CALENDAR_CYCLE
    text = timestamp(f"{stand_in}{rest}")
    year += int(text[:4]) - stand_in
    if year < -4713:
        raise ValueError("the time is before 4714 BC")
    return f"{year:04}{text[4:]}" if year > 0 else f"{1 - year:04}{text[4:]} BC"


def items(field: Field, convert: Converter, value: Any) -> Any:
    """Converts a list's items. A PostgreSQL array may also be nested, or be a literal."""
    if field.null_items and literals.is_literal(value):
        return value
    if type(value) is not list:
        raise ValueError(f"expected a list, found {kind_of(value)}")
    if not field.null_items and None in value:
        raise ValueError("the list holds a null, which this field does not allow")
    if field.null_items and field.type not in JSON_TYPES and value and type(value[0]) is list:
        return [items(field, convert, inner) for inner in value]
    return [None if item is None else convert(item) for item in value]


def _jsonb(value: Any) -> Any:
    """Unwraps a `json` literal that only preserved spacing, which jsonb does not keep."""
    if type(value) is not dict or literals.VALUE not in value or not literals.is_literal(value):
        return value
    try:
        return exact_json.decode(value[literals.TEXT])
    except ValueError:
        raise ValueError("the value is not JSON, and JSON cannot hold all of it") from None


def without_literals(value: Any) -> Any:
    """Converts JSON for a graph that is written through GraphQL alone, refusing literals."""
    if not literals.is_literal(value):
        return value
    if literals.is_literal(converted := _jsonb(value)):
        raise ValueError("it holds a value, such as a JSON null, that GraphQL cannot write")
    return converted


def _unchanged(value: Any) -> Any:
    return value


_CONVERTERS: dict[str, Converter] = {
    "String": _text,
    "Boolean": _boolean,
    "smallint": partial(_integer, 16),
    "Int": partial(_integer, 32),
    "bigint": partial(_integer, 64),
    "Float": _float,
    "float8": _float,
    "numeric": _decimal,
    "timestamptz": timestamp,
}


def converter(field: Field) -> Converter:
    """Returns the function that validates and normalizes a field's non-null values.

    Types that are unknown here are left for the server to validate.
    """
    other = _jsonb if field.type == "jsonb" else _unchanged
    convert = field.normalize or _CONVERTERS.get(field.type, other)
    if field.choices:
        convert = partial(_choice, field.choices)
    return partial(items, field, convert) if field.is_list else convert


def _by_value(value: Any) -> Any:
    """Normalizes the numbers in a value, since 1.0 and 1 are equal in PostgreSQL."""
    if type(value) is dict:
        return {name: _by_value(member) for name, member in value.items()}
    if type(value) is list:
        return [_by_value(item) for item in value]
    if type(value) in (int, float, Decimal):
        number = UNROUNDED.normalize(Decimal(str(value)))
        is_whole = number == number.to_integral_value() and number.adjusted() < 1000
        return int(number) if is_whole else number
    return value


def is_held_as_json(field: Field) -> bool:
    """Whether a key holds the field's value as JSON text, in `bytes`."""
    return field.is_list or not (field.choices or field.type in _CONVERTERS)


def key_converter(field: Field) -> Callable[[Any], Hashable]:
    """Like `converter`, but results are hashable, and equal exactly when they are one key.

    JSON and lists become `bytes`, which `key_value` turns back.
    """
    convert = converter(field)
    if is_held_as_json(field):
        return lambda value: exact_json.encode_sorted(_by_value(convert(value)))
    if field.type in ("Float", "float8"):
        return lambda value: value if (n := convert(value)) in NOT_FINITE else float(n) + 0.0
    if field.type == "numeric":
        return lambda value: _by_value(convert(value))
    return convert


def is_same(field: Field, one: Any, other: Any) -> bool:
    """Whether two non-null values are equal once stored in the field."""
    canonical = key_converter(
        replace(field, type="timestamptz") if field.type == "timestamp" else field
    )
    return canonical(one) == canonical(other)


def key_value(part: Hashable) -> Any:
    return exact_json.decode(part) if type(part) is bytes else part


def as_input(field: Field, value: Any) -> Any:
    """Formats a converted value for the field's GraphQL input type."""
    if value is None or not field.array_type:
        return value
    return array_text(field, value)


def array_text(field: Field, value: Any) -> Any:
    """Formats a list as a PostgreSQL array literal."""
    if literals.is_literal(value):
        return value[literals.TEXT]
    return "{" + ",".join(_array_item(field, item) for item in value) + "}"


def _array_item(field: Field, item: Any) -> str:
    if item is None:
        return "NULL"
    if type(item) is list and field.type not in JSON_TYPES:
        return str(array_text(field, item))
    is_text = type(item) is str and field.type not in JSON_TYPES
    text: str = item if is_text else exact_json.encode(item).decode()
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
