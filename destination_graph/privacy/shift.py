"""The mask `shift`, which moves all the shifted dates of a row back by the same number of days."""

import re
from datetime import date, timedelta
from typing import Any

from graph_core.model.schema import Model, Schema
from graph_core.model.values import timestamp

MAX_DAYS = 365
TIME_TYPES = ("date", "timestamp", "timestamptz")
_DATED = re.compile(r"(\d{4}-\d\d-\d\d)((?:[T ]\d\d:\d\d[\d:.,Z+-]*)?)", re.ASCII)
# These stand for "always" and "never", and tell nothing about anyone.
_ENDLESS = re.compile(r"|-?infinity|(0001|9999|\d{5,6})-\d\d-\d\d[\dT :.Z+-]*|[\dT:.Z+-]+ BC")


def shift(days: int, value: Any) -> Any:
    """Moves a date, a time or each one in a list. The time of day and the zone stay as typed."""
    if type(value) is list:
        return [shift(days, item) for item in value]
    if value is None or (type(value) is str and _ENDLESS.fullmatch(value)):
        return value
    try:
        if type(value) is str and (dated := _DATED.fullmatch(value)):
            return f"{date.fromisoformat(dated[1]) - timedelta(days)}{dated[2]}"
    except ValueError:
        pass
    raise ValueError("`shift` takes a date or a time in ISO 8601, such as 2024-01-31")


def in_iso(value: Any) -> Any:
    """Converts a timestamptz that came in another form, such as epoch milliseconds."""
    if type(value) is list:
        return [in_iso(item) for item in value]
    return value if value is None or _DATED.fullmatch(str(value)) else timestamp(value)


def obstacle(schema: Schema, model: Model, name: str) -> str | None:
    """Why a field's values cannot move by a different number of days in each row."""
    if name in model.key or any(name in names for names in model.unique):
        return "is part of a key or a unique index, so two rows could collide"
    links = [link.columns for link in model.foreign_keys]
    links += [link.target_columns for _, link in schema.foreign_keys_to(model.name)]
    if any(name in columns for columns in links):
        return "is part of a foreign key, so rows would no longer join"
    if name == model.cursor:
        return "is the cursor, so a copy from this graph would miss changes"
    if model.fields[name].constraints.is_partition_key:
        return "chooses the row's partition, and there may be none for the new date"
    return None
