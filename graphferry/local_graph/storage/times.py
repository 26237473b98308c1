"""Formats timestamps as text that sorts by instant.

ISO 8601 in UTC does so for the years 1 to 9999, and so do `-infinity` and `infinity`. Any other
year gets a prefix that sorts it into place, which ends at `|`.
"""

from datetime import UTC, datetime
from typing import Any

from graph_core.model import values


def canonical(value: Any) -> str:
    # The connectors take epoch milliseconds from their users, but Hasura does not.
    if type(value) is not str or value.removeprefix("-").isdigit():
        raise ValueError("expected a time in ISO 8601, such as 2024-01-31T09:30:00Z")
    return values.timestamp(value)


def sortable(value: Any) -> str:
    text = canonical(value)
    if text[-1] == "C":
        return f".{9999 - int(text[:4]):04}{text[4:]}|{text}"
    if text[4].isdigit():
        return f":{text.index('-')}{text}|{text}"
    return text


def now() -> str:
    return datetime.now(UTC).isoformat()
