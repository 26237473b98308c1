"""Converts values to and from the engine, and orders and compares them as JavaScript does."""

import re
from collections.abc import Callable, Hashable, Iterable
from decimal import Decimal
from typing import Any, Self

from . import limits
from .engine import NULL, RefusedError

_INDEX = re.compile("0|[1-9][0-9]{0,9}")


class Exact(float):
    """A float to the engine, which remembers the digits that it was written with."""

    digits: Decimal

    def __new__(cls, digits: Decimal) -> Self:
        number = super().__new__(cls, digits)
        number.digits = digits
        return number


def is_number(value: Any) -> bool:
    return type(value) in (int, float, Exact)


def digits_of(number: Any) -> Decimal:
    return number.digits if type(number) is Exact else Decimal(repr(number))


def to_engine(value: Any) -> Any:
    kind = type(value)
    if kind is dict:
        return {k: v if type(v) is str else to_engine(v) for k, v in value.items()}
    if kind is list:
        return [to_engine(item) for item in value]
    return NULL if value is None else Exact(value) if kind is Decimal else value


def from_engine(value: Any) -> Any:
    """Converts a result to JSON values. Refuses what JSON cannot hold, or what is too large."""
    return rebuilt(value, _plain)


def _plain(value: Any) -> Any:
    if type(value) is str:
        try:
            value.isascii() or value.encode()
        except UnicodeEncodeError:
            raise RefusedError("its result holds half of a character, such as an emoji") from None
        return value
    if value is NULL or value is None:
        return None
    if isinstance(value, int):
        return value
    if isinstance(value, float):
        return digits_of(value)
    raise RefusedError("its result holds a function")


def rebuilt(value: Any, convert: Callable[[Any], Any]) -> Any:
    """A deep copy, in which every name and every value with no parts is converted."""

    def copy(part: Any) -> Any:
        if isinstance(part, dict):
            limits.check()
            return {convert(name): copy(member) for name, member in part.items()}
        if isinstance(part, list):
            limits.check()
            return [copy(item) for item in part]
        return convert(part)

    limits.check_size(value)
    return copy(value)


def unwrapped(value: Any) -> Any:
    """Removes the extra list that the engine puts around an input that is a list."""
    return value[0] if getattr(value, "outer_wrapper", False) else value


def in_js_order(value: Any) -> Any:
    """Orders an object's members as JavaScript does: whole-number names first, ascending."""
    if not isinstance(value, dict):
        return value
    indexes = [name for name in value if _INDEX.fullmatch(name) and int(name) < 2**32 - 1]
    return dict.fromkeys(sorted(indexes, key=int)) | value if indexes else value


def rank(value: Any) -> Any:
    """Returns the sort key of a number or a text."""
    if type(value) is str:
        return value.encode("utf-16-be", "surrogatepass")
    return value if type(value) is int else digits_of(value)


def identity(value: Any) -> Hashable:
    """Returns a key that is equal for two values exactly when `=` holds between them."""
    if type(value) is str:
        return value
    if is_number(value):
        return "number", rank(value)
    limits.check()
    if isinstance(value, dict):
        return frozenset((name, identity(member)) for name, member in value.items())
    return ("list", *map(identity, value)) if isinstance(value, list) else ("other", id(value))


def is_truthy(value: Any) -> bool:
    """Tests a value as JavaScript does. Unlike in `$boolean`, an empty list or object is true."""
    return isinstance(value, dict | list) or (value is not NULL and bool(value))


def to_units(text: str) -> str:
    """Converts text to UTF-16 units, by which JavaScript indexes it. An emoji becomes two."""
    return text if text.isascii() else re.sub("[\U00010000-\U0010ffff]", _halves, text)


def _halves(character: re.Match[str]) -> str:
    limits.check()
    high, low = divmod(ord(character[0]) - 0x10000, 0x400)
    return chr(0xD800 + high) + chr(0xDC00 + low)


def from_units(text: str) -> str:
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")


def joined(pieces: Iterable[str]) -> str:
    """Joins texts, and stops as soon as they are too long."""
    taken, length = [], 0
    for piece in pieces:
        taken.append(piece)
        limits.check_length(length := length + len(piece))
        limits.check()
    return from_units("".join(taken))
