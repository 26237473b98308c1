"""Timestamps as text that sorts by instant.

ISO 8601 in UTC does so for the years 1 to 9999, and so do `-infinity` and `infinity`. Any other
year gets a prefix that sorts it into place, which ends at `|`.
"""

import re
from datetime import UTC, datetime
from typing import Any

from graph_core import values

_YEAR_FIRST = re.compile(r"(\d{4,6})(-.+?)( BC)?")
_CALENDAR_CYCLE = 400


def canonical(value: Any) -> str:
    # The connectors take epoch milliseconds from their users, but Hasura does not.
    if type(value) is not str or value.removeprefix("-").isdigit():
        raise ValueError("expected a time in ISO 8601, such as 2024-01-31T09:30:00Z")
    text = values.timestamp(value)
    is_far = text[4] != "-" or text[-1] == "C"
    parts = _YEAR_FIRST.fullmatch(text) if is_far else None
    return _far_time_in_utc(*parts.groups()) if parts else text


def sortable(value: Any) -> str:
    text = canonical(value)
    if text[-1] == "C":
        return f".{9999 - int(text[:4]):04}{text[4:]}|{text}"
    if text[4].isdigit():
        return f":{text.index('-')}{text}|{text}"
    return text


def now() -> str:
    return datetime.now(UTC).isoformat()


def _far_time_in_utc(digits: str, rest: str, before_christ: str | None) -> str:
    """Borrows a year with the same calendar, which `datetime` can hold."""
    year = 1 - int(digits) if before_christ else int(digits)
    stand_in = 2000 + year % _CALENDAR_CYCLE
    text = values.timestamp(f"{stand_in}{rest}")
    year += int(text[:4]) - stand_in
    if year < -4713:
        raise ValueError("the time is before 4714 BC")
    return f"{year:04}{text[4:]}" if year > 0 else f"{1 - year:04}{text[4:]} BC"
