"""Normalizes the keys that a database treats as equal, such as `Bob` and `bob`."""

import re
from collections.abc import Callable, Hashable
from decimal import Decimal, localcontext
from typing import Any

from graph_core.model.schema import Field, Folding
from graph_core.model.values import UNROUNDED, key_converter

_INTERVAL = re.compile(
    r"(?:([+-]?\d+) years? ?)?(?:([+-]?\d+) mons? ?)?(?:([+-]?\d+) days? ?)?"
    r"(?:([+-])?(\d+):(\d\d):(\d\d(?:\.\d+)?))?"
)


def _in_seconds(interval: str) -> str:
    """Converts PostgreSQL's text for an interval to seconds. As there, a month is 30 days."""
    if not (match := _INTERVAL.fullmatch(interval)):
        return interval
    years, months, days, sign, hours, minutes, seconds = match.groups("0")
    total = ((int(years) * 12 + int(months)) * 30 + int(days)) * 86400
    with localcontext(UNROUNDED):
        time = (int(hours) * 60 + int(minutes)) * 60 + Decimal(seconds)
        return f"{(total - time if sign == '-' else total + time).normalize():f} seconds"


FOLDS: dict[Folding, Callable[[str], str]] = {
    # PostgreSQL lowers each letter by itself, so no sigma is final and İ has no dot left over.
    "case": lambda text: "".join([letter.lower()[0] for letter in text]),
    "ascii": lambda text: text.encode().lower().decode(),
    "spaces": lambda text: text.rstrip(" "),
    "units": _in_seconds,
}


def fold(field: Field, value: Any) -> Any:
    """Normalizes a text, so that texts which the field's database treats as equal are equal."""
    return FOLDS[field.folding](value) if field.folding and type(value) is str else value


def match_converter(field: Field) -> Callable[[Any], Hashable]:
    """Like `key_converter`, but results are equal wherever the database finds the values equal."""
    if not field.folding:
        return key_converter(field)
    canonical = key_converter(field)
    return lambda value: canonical(fold(field, value))
