"""Turns a relative time, such as `now-30d`, into the value of a time field."""

import calendar
import re
from datetime import UTC, datetime, timedelta

from graph_core.model.schema import Field

_TIME_TYPE = re.compile(r"(?i)timestamp(tz)?|date(time)?")
_START = re.compile(r"(?i)\s*(now|today)")
_RELATIVE = re.compile(r"\s*(?i:(now|today))\s*(?:([-+])\s*([0-9]{1,9})\s*(\w+)\s*)?")
_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
_MONTHS = {"month": 1, "year": 12}
# A capital M is a month in some tools and a minute in others, so it is not here.
_UNITS = {name[0]: name for name in (*_SECONDS, "year")} | {"min": "minute", "mo": "month"}


def is_time(field: Field) -> bool:
    return bool(_TIME_TYPE.fullmatch(field.type)) and not field.is_list


def is_relative(value: object) -> bool:
    """Whether a value is meant as a relative time, if its field is a time."""
    return type(value) is str and bool(_START.match(value))


def absolute(text: str, field: Field, now: datetime) -> str:
    """The time that `text` stands for, in UTC. Raises ValueError if it is not one."""
    found = _RELATIVE.fullmatch(text)
    start, sign, count, unit = found.groups("") if found else ("", "", "", "")
    unit = _UNITS.get(unit) or unit.removesuffix("s")
    if not found or (count and unit not in _SECONDS | _MONTHS):
        raise ValueError(
            f"{text} is not a relative time. Write now or today, and then an amount of s, m, h, "
            "d, w, mo or y, as in now-30d"
        )
    time = now.astimezone(UTC) if now.tzinfo else now.replace(tzinfo=UTC)
    if start.lower() == "today":
        time = time.replace(hour=0, minute=0, second=0, microsecond=0)
    try:
        time = _moved(time, int(sign + count), unit) if count else time
    except (ValueError, OverflowError):
        raise ValueError(f"{text} is outside the years 1 to 9999") from None
    if field.type.lower() == "date":
        return time.date().isoformat()
    return (time.replace(tzinfo=None) if field.type == "timestamp" else time).isoformat()


def _moved(time: datetime, count: int, unit: str) -> datetime:
    if unit in _SECONDS:
        return time + timedelta(seconds=count * _SECONDS[unit])
    year, month = divmod(time.year * 12 + time.month - 1 + count * _MONTHS[unit], 12)
    return time.replace(year, month + 1, min(time.day, calendar.monthrange(year, month + 1)[1]))
