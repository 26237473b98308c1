"""Reads cells as people type them and spreadsheets save them, and refuses what is ambiguous."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from graph_core.model.values import timestamp
from graphferry.files.cells import FLOATS, INTEGERS, NUMBERS, Cell
from graphferry.migrations.formats import parse_text
from graphferry.migrations.formats.options import FormatOptions
from graphferry.migrations.platforms.graph import shapes

_SHORTENED = re.compile(r"-?\d([.,]\d{1,14})?E\+(1[1-9]|[2-9]\d)")
"""How a spreadsheet saves a number of twelve digits or more, such as an id."""
_PERHAPS_GROUPED = re.compile(r"[-+]?[1-9]\d?\d?\.\d\d\d")
_TOTAL = re.compile(r"(?=[A-Z])(?i:(grand |sub)?totals?|sum):?")
_DAY, _TIME = r"\d{4,6}-\d\d-\d\d", r"[T ]\d\d:\d\d(:\d\d(\.\d+)?)?"
_TIMES = {
    "date": (_DAY, "2024-01-31", "--date-format, such as dd/MM/yyyy"),
    "timestamp": (f"{_DAY}({_TIME})?", "2024-01-31T09:30:00", "--timestamp-format"),
    "timestamptz": (
        rf"{_DAY}({_TIME}(Z|[-+][\d:]+)?)?",
        "2024-01-31T09:30:00Z",
        "--timestamp-format, such as 'dd/MM/yyyy HH:mm'",
    ),
}


def standardized(cell: Cell, texts: pa.Array, options: FormatOptions) -> pa.Array:
    """Rewrites a column in the standard form of its type. Blank is null, unless it is text."""
    field = cell.field
    if cell.is_text and not (field.type in _TIMES or field.choices):
        return texts
    trimmed = pc.utf8_trim_whitespace(texts)
    trimmed = pc.if_else(pc.equal(trimmed, ""), None, trimmed)
    if cell.is_json:
        return pc.if_else(trimmed.is_valid(), texts, None)
    kind = pa.float64() if field.type in NUMBERS else shapes.arrow_type(field, {})
    standard = parse_text.standard(options, trimmed, kind)
    # What does not match a date's pattern may yet be in ISO 8601.
    return pc.if_else(pc.equal(standard, "?"), trimmed, standard)


def parser(
    cell: Cell, options: FormatOptions, *, doubts_points: bool, is_raw: bool
) -> Callable[[str], Any]:
    """Like `cell.value`, for a `standardized` cell. With `doubts_points`, 1.234 may be 1234."""
    kind = cell.field.type
    if kind in _TIMES and cell.is_text:
        return partial(_time, kind)
    refuses_shortened = not is_raw and kind not in FLOATS
    refuses_grouped = not options.decimal_separator and not cell.is_json
    refuses_grouped &= kind in INTEGERS or (doubts_points and kind in NUMBERS)

    def parse(text: str) -> Any:
        if refuses_shortened and _SHORTENED.fullmatch(text):
            raise ValueError(
                "a spreadsheet seems to have shortened a long number, as in 1.23457E+15. Open the "
                "original with this column as text. If the value is meant, give --raw-csv"
            )
        if refuses_grouped and _PERHAPS_GROUPED.fullmatch(text):
            raise ValueError(
                "its point may separate decimals or thousands. Give --decimal-separator"
            )
        return cell.value(text)

    return parse


def shows_decimal_point(texts: pa.Array) -> bool:
    """Whether some number of a column has a point that cannot be a thousands separator."""
    return bool(pc.match_substring_regex(texts, r"\.(\d\d?|\d{4,})$|(^-?0|\d{4})\.").true_count)


def is_totals(row: Iterable[Any]) -> bool:
    """Whether a row is a label such as Total, and then only numbers."""
    label, *others = (value for value in row if value is not None)
    is_label = type(label) is str and bool(others and _TOTAL.fullmatch(label.strip()))
    return is_label and all(type(value) is Decimal for value in others)


def _time(kind: str, text: str) -> str:
    """Accepts ISO 8601 alone, since PostgreSQL would guess at the month in 01/02/2024."""
    pattern, example, flag = _TIMES[kind]
    with suppress(ValueError):
        if re.fullmatch(f"{pattern}( BC)?|-?infinity", text):
            timestamp(re.sub(f"^({_DAY})( BC)?$", r"\1T00:00:00\2", text))  # It has to exist.
            return text if kind == "date" else re.sub(r" (?=\d)", "T", text)
    raise ValueError(f"expected ISO 8601, such as {example}. For another form, give {flag}")
