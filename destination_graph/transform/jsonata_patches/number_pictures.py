"""`$formatNumber`, `$formatInteger` and `$parseInteger`, with XPath's format strings (pictures)."""

import re
import sys
from collections.abc import Sequence
from typing import Any

from jsonata import DateTimeUtils

from .engine import RefusedError, builtin, corrects
from .numbers import calculate, floor, round_half_even, to_int
from .values import digits_of

MAX_PICTURE_CHARACTERS = 1000
_SYMBOLS = {
    "decimal-separator": ".",
    "grouping-separator": ",",
    "exponent-separator": "e",
    "digit": "#",
    "zero-digit": "0",
    "pattern-separator": ";",
    "minus-sign": "-",
    "percent": "%",
    "per-mille": "‰",
}
# A picture's shape has 0 for each digit, the default for each other symbol, and x for the rest.
_SHAPE = re.compile(
    r"(?P<prefix>[xe]*)(?=\.?,?[#0])(?P<whole>(?:,?#)*(?:,?0)*)"
    r"(?P<point>\.(?P<fraction>0*#*|0+,0+))?(?:e(?P<exponent>0+))?(?P<suffix>(?:x[xe]*)?)"
)


def check_picture(picture: str) -> None:
    if len(picture) > MAX_PICTURE_CHARACTERS:
        raise RefusedError(f"a picture has over {MAX_PICTURE_CHARACTERS:,} characters")


@builtin("formatNumber")
def _format_number(number: Any, picture: str, options: dict[str, str] | None) -> str:
    check_picture(picture)
    symbols: dict[str, str] = _SYMBOLS | (options or {})
    for symbol in _SYMBOLS:
        check_picture(symbols[symbol])
    pictures = [_Picture(part, symbols) for part in picture.split(symbols["pattern-separator"])]
    if len(pictures) > 2:
        raise RefusedError("a picture has more than two parts")
    if number < 0 and len(pictures) == 1:
        return symbols["minus-sign"] + pictures[0].format(number)
    return pictures[bool(number < 0)].format(number)


class _Picture:
    def __init__(self, text: str, symbols: dict[str, str]) -> None:
        own = {ord(_SYMBOLS[name]): symbols[name] for name in list(_SYMBOLS)[:4]}
        own |= {ord("0") + n: chr(ord(symbols["zero-digit"]) + n) for n in range(10)}
        shapes = {
            ord(sign): "0" if chr(usual).isdigit() else chr(usual) for usual, sign in own.items()
        }
        self._symbols = own | {ord("-"): symbols["minus-sign"]}
        shape = _SHAPE.fullmatch("".join(shapes.get(ord(sign), "x") for sign in text))
        percents, per_milles = text.count(symbols["percent"]), text.count(symbols["per-mille"])
        if not shape or percents + per_milles + bool(shape["exponent"]) > 1:
            raise RefusedError("$formatNumber takes a picture such as #,##0.00 or 0.0e0 or 0%")
        if shape["exponent"] and (shape["prefix"] or not (shape["point"] or "0" in shape["whole"])):
            raise RefusedError("a picture with an exponent must start as 0.0e0 does")
        place = (shape["fraction"] or "").find(",")
        if place > 0 and "," in shape["whole"][place + 1 :]:
            raise RefusedError("jsonata-js misplaces the groups of this picture's fraction")
        self._shape, self._scale = shape, 100**percents * 1000**per_milles
        self._prefix, self._suffix = text[: shape.end("prefix")], text[shape.start("suffix") :]

    def format(self, number: Any) -> str:
        if self._scale > 1:
            number = calculate(number, self._scale, "*")
        if not (width := len(self._shape["exponent"] or "")):
            text = self._decimal(number)
        else:
            mantissa, exponent = _scaled(float(number), self._shape["whole"].count("0"))
            text = f"{self._decimal(mantissa)}e{'-' * (exponent < 0)}{abs(exponent):0{width}}"
        return self._prefix + text.translate(self._symbols) + self._suffix

    def _decimal(self, number: Any) -> str:
        before, after = self._shape["whole"], self._shape["fraction"] or ""
        if self._shape["exponent"] and not (after or "0" in before):
            after = "0"
        is_shown = not after or (before and self._shape["exponent"])
        least_before = before.count("0") or int(bool(is_shown))
        least_after = after.count("0") or int(not least_before)
        to_int(number)  # Refuses one that would take megabytes to write out.
        rounded = digits_of(round_half_even(number, len(after.replace(",", "")))).copy_abs()
        whole, _, fraction = f"{rounded:f}".partition(".")
        whole = whole.lstrip("0").zfill(least_before)
        fraction = fraction.rstrip("0").ljust(least_after, "0")
        if (place := after.find(",")) > 0:
            fraction = f"{fraction[:place]},{fraction[place:]}"
        return _grouped(whole, before) + (f".{fraction}" if fraction else "")


def _scaled(mantissa: float, whole_digits: int) -> tuple[float, int]:
    exponent = 0
    while mantissa and abs(mantissa) < 10.0 ** (whole_digits - 1):
        mantissa, exponent = mantissa * 10, exponent - 1
    to_int(mantissa)
    while abs(mantissa) > 10.0**whole_digits:
        mantissa, exponent = mantissa / 10, exponent + 1
    return mantissa, exponent


def _grouped(digits: str, shape: str) -> str:
    groups = shape.split(",")[:0:-1]
    places: Sequence[int] = [len("".join(groups[: n + 1])) for n in range(len(groups))]
    if len(set(map(len, groups))) == 1:
        places = range(places[0], len(digits), places[0])
    _check_places(places, len(digits))
    for place in reversed(places):
        digits = f"{digits[:-place]},{digits[-place:]}"
    return digits


def _check_places(places: Sequence[int], digits: int) -> None:
    if any(place > digits for place in places):
        raise RefusedError("the number is too short for the uneven groups of its picture")


@builtin("formatInteger")
def _format_integer(number: Any, picture: str) -> Any:
    check_picture(picture)
    return DateTimeUtils.format_integer(to_int(floor(number)), picture)


@builtin("parseInteger")
def _parse_integer(text: str, picture: str) -> Any:
    check_picture(picture)
    if len(text) > MAX_PICTURE_CHARACTERS:
        raise ValueError
    return DateTimeUtils.parse_integer(text, picture)


@corrects(DateTimeUtils, "_format_integer")
def _integer_text(own: Any, number: int, form: Any) -> Any:
    if not form.regular:
        digits = max(len(str(abs(number))), form.mandatoryDigits)
        _check_places([separator.position for separator in form.groupingSeparators], digits)
    return own(number, form)


@corrects(DateTimeUtils, "_lookup")
def _words(own: Any, number: int, follows: bool, is_ordinal: bool) -> Any:
    """Writes a number in words. The engine divides in floats, which corrupts a long number."""
    if number < 10**15:
        return own(number, follows, is_ordinal)
    trillions, rest = divmod(number, 10**12)
    ending = own(rest, True, is_ordinal) if rest else "th" * is_ordinal
    return f"{_words(own, trillions, follows, False)} Trillion{ending}"


@corrects(DateTimeUtils, "_get_regular_repeat")
def _group_size(own: Any, separators: list[Any]) -> Any:
    for separator in separators:  # The engine compares them with `is`.
        separator.character = sys.intern(separator.character)
    return own(separators)


@corrects(DateTimeUtils.MatcherPartDecimal, "parse")
def _parse_digits(own: Any, matcher: Any, text: str) -> Any:
    zero = matcher._format_spec.zeroCode
    # Python reads 1_000, and the digits of every script.
    if "_" in text or any(sign.isdigit() and not 0 <= ord(sign) - zero <= 9 for sign in text):
        raise ValueError
    return own(matcher, text)
