"""Finds values that a database would silently round, truncate or alter."""

import re
from collections.abc import Callable
from decimal import Decimal
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from graphferry.migrations.arrow import values

Check = Callable[[pa.Array], pa.Array]
"""Returns true for each value that the database would change. It can be pickled."""


def each(is_changed: Callable[[str], bool]) -> Check:
    """A check that calls a function on the text of each value."""
    return partial(_each, is_changed)


def containing(pattern: str) -> Check:
    """A check for values whose text contains the pattern."""
    return partial(_contains, pattern)


def unlike(pattern: str) -> Check:
    """A check for values whose whole text does not match the pattern."""
    return each(partial(_is_unlike, re.compile(pattern)))


def finer_than(digits: int) -> Check:
    """A check for times with more fractional digits than the column keeps."""
    return containing(rf"\.\d{{{digits}}}\d*[1-9]")


def longer_number(digits: int | None, scale: int | None) -> Check:
    """A check for numbers with too many digits, in all or after the point.

    A negative scale rounds whole digits.
    """
    return each(partial(_is_rounded, digits, scale))


def unencodable(encoding: str, most_bytes: int | None = None) -> Check:
    """A check for text that the encoding lacks, or that needs more than `most_bytes`."""
    return each(partial(_is_unencodable, encoding, most_bytes))


def longer_than(length: int) -> Check:
    """A check for values over this length.

    Databases reject long text themselves, but silently drop trailing spaces to make it fit.
    """
    return partial(_is_longer, length)


def padded_to(length: int) -> Check:
    """A check for values that padding to a fixed length would change.

    Trailing spaces of a shorter value cannot be told from the padding.
    """
    return partial(_is_padded, length)


def is_empty(array: pa.Array) -> pa.Array:
    return pc.equal(pc.binary_length(array), 0)


def not_finite(array: pa.Array) -> pa.Array:
    return pc.invert(pc.is_finite(array))


def negative_zero(array: pa.Array) -> pa.Array:
    return pc.equal(array.cast(pa.float64()).view(pa.int64()), -(2**63))


def _contains(pattern: str, array: pa.Array) -> pa.Array:
    return pc.match_substring_regex(values.as_text(array), pattern)


def _each(is_changed: Callable[[str], bool], array: pa.Array) -> pa.Array:
    return pa.array(map(is_changed, values.as_text(array).drop_null().to_pylist()), pa.bool_())


def _is_unlike(pattern: re.Pattern[str], text: str) -> bool:
    return not pattern.fullmatch(text)


def _is_rounded(digits: int | None, scale: int | None, text: str) -> bool:
    try:
        _, figures, exponent = Decimal(text).as_tuple()
        kept = len("".join(map(str, figures)).rstrip("0"))
        places = kept - len(figures) - int(exponent)
    except (ArithmeticError, ValueError):
        return True
    return kept > (digits or kept) or bool(kept and scale is not None and places > scale)


def _is_unencodable(encoding: str, most_bytes: int | None, text: str) -> bool:
    return text.encode(encoding, "replace")[:most_bytes].decode(encoding, "ignore") != text


def _is_longer(length: int, array: pa.Array) -> pa.Array:
    measure = pc.utf8_length if values.is_text(array.type) else pc.binary_length
    return pc.greater(measure(array), length)


def _is_padded(length: int, array: pa.Array) -> pa.Array:
    if values.is_bytes(array.type):
        return pc.not_equal(pc.binary_length(array), length)
    return pc.and_(pc.ends_with(array, " "), pc.not_equal(pc.utf8_length(array), length))
