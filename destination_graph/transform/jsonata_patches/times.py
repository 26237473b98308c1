"""`$toMillis`, `$fromMillis` and `$now`."""

import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

import regex
from jsonata import DateTimeUtils, JException, Jsonata

from graph_core.model.values import EPOCH

from . import limits
from .engine import RefusedError, builtin
from .number_pictures import MAX_PICTURE_CHARACTERS, check_picture

_ISO_PICTURE = "[Y0001]-[M01]-[D01]T[H01]:[m01]:[s01].[f001][Z01:01t]"
_ISO = re.compile(
    r"(?!00[^T]*Z)(?P<Y>\d{4})(?:-(?P<M>\d\d)(?:-(?P<D>\d\d))?)?"
    r"(?:T(?P<H>\d\d):(?P<m>[0-5]\d):(?P<s>[0-5]\d)(?:\.(?P<f>\d+))?"
    r"(?P<Z>[+-](?:[01]\d|2[0-3]):?[0-5]\d)?)?(?(Z)|Z?)",
    re.ASCII,
)
_ODD_ZONE = "jsonata-js misreads a zone west of UTC that is not a whole number of hours"
_MILLISECOND = timedelta(milliseconds=1)


@builtin("now", takes_undefined=True)
def _now(picture: str | None, zone: str | None) -> str:
    return _from_millis(Jsonata.CURRENT.jsonata.timestamp, picture, zone)


@builtin("fromMillis")
def _from_millis(millis: Any, picture: str | None, zone: str | None) -> str:
    if zone is not None and not re.fullmatch("[+-]?[0-9]{1,4}", zone):
        raise RefusedError("a time zone is written as +0530 or -0800")
    hours, minutes = divmod(int(zone or 0), 100)
    if hours < 0 and minutes:
        raise RefusedError(_ODD_ZONE)
    moment = EPOCH + int(millis + (hours * 60 + minutes) * 60_000) * _MILLISECOND
    return "".join(
        part.value or DateTimeUtils._format_component(moment, part, hours, minutes)
        for part in _parts(_ISO_PICTURE if picture is None else picture)
    )


def _parts(picture: str) -> Any:
    check_picture(picture)
    if re.search(r",[^],]*\d{3}[^],]*\]", re.sub(r"[\s_]", "", picture)):
        raise RefusedError("a width in a picture is over 99")
    parts = DateTimeUtils._analyse_datetime_picture(picture).parts
    for part in parts:
        if part.type == "marker" and part.component not in "YMDdFWwXxHhPmsfZzCE":
            raise RefusedError("a picture has an unknown component")
        if part.width and part.width[1] is None:  # The engine cannot do without a longest.
            part.width = (part.width[0], MAX_PICTURE_CHARACTERS)
    return parts


@builtin("toMillis")
def _to_millis(text: str, picture: str | None) -> int | None:
    if picture is not None:
        found = _read(text, picture)
        return _millis(_completed(found)) if found else None
    if not (iso := _ISO.fullmatch(text)):
        raise JException("D3110", -1, text)
    found = {name: int(iso[name] or name in "MD") for name in "YMDHms"}
    zone = datetime.strptime(iso["Z"] or "Z", "%z").utcoffset() or timedelta()
    return _millis(found | {"f": _fraction(iso["f"] or "")}) - zone // _MILLISECOND


def _fraction(digits: str) -> int:
    return int(digits[:3].ljust(3, "0"))


def _read(text: str, picture: str) -> dict[str, int]:
    """Parses a text into components, by their letters. Empty if it does not fit the picture."""
    pattern, readers = _reader(picture)
    match = pattern.fullmatch(text, timeout=limits.seconds_left())
    found = {}
    for reader, piece in zip(readers, match.groups() if match else (), strict=False):
        if (name := reader.component) == "f":
            found[name] = _fraction(piece)
        elif name == "F":
            found[name] = 0  # The day of the week adds nothing to a date.
        elif name:
            check_picture(piece)
            found[name] = reader.parse(piece)
            if name in "Zz" and "-" in piece and found[name] % 60:
                raise RefusedError(_ODD_ZONE)
    return found


@lru_cache(maxsize=64)
def _reader(picture: str) -> tuple[regex.Pattern[str], list[Any]]:
    form = DateTimeUtils.PictureFormat("datetime")
    form.parts = _parts(picture)
    readers = DateTimeUtils._generate_regex(form).parts
    pieces = []
    for reader, part, following in zip(readers, form.parts, [*form.parts[1:], None], strict=False):
        piece = regex.escape(part.value) if part.value else reader.regex
        if isinstance(reader, DateTimeUtils.MatcherPartDecimal):
            # A number takes every digit, unless another number follows at once.
            is_fixed = following and following.integerFormat and following.component not in "Zz"
            count = f"{{{part.integerFormat.mandatoryDigits}}}" if is_fixed else "+"
            piece = f"[0-9]{count}" + "(?:st|nd|rd|th)" * part.ordinal
        pieces.append("([0-9]+)" if part.component == "f" else f"({piece})")
    return regex.compile("".join(pieces), regex.IGNORECASE, cache_pattern=False), readers


def _completed(found: dict[str, int]) -> dict[str, int]:
    """Fills in missing components: larger ones from today, and smaller ones with their minimum."""
    is_12_hour = "h" in found or bool(found.get("P") and not found.get("H"))
    is_day_of_year = "d" in found and not found.keys() & "MD"
    order = ("YD" if is_day_of_year else "YMD") + ("Phmsf" if is_12_hour else "Hmsf")
    given = "".join("x" if name in found else " " for name in order)
    if " " in given.strip() or found.keys() & "XxWw" or found.keys() >= set("Hh"):
        raise JException("D3136", -1)
    now = EPOCH + Jsonata.CURRENT.jsonata.timestamp * _MILLISECOND
    today = dict(zip("YMDHms", now.timetuple(), strict=False))
    today |= {"h": now.hour % 12 or 12, "f": now.microsecond // 1000}
    earlier = order[: len(given) - len(given.lstrip())]
    time = {name: int(name in "MD") for name in "MDPHhmsf"}
    time |= {name: today.get(name, 0) for name in earlier} | found
    if is_12_hour:
        if "h" in found and not 1 <= time["h"] <= 12:
            raise RefusedError("$toMillis got an hour that does not exist")
        time["H"] = time["h"] % 12 + 12 * time["P"]
    if time["Y"] < 100:  # As JavaScript's Date.UTC has it.
        time["Y"] += 1900
    if is_day_of_year:
        day = datetime(time["Y"], 1, 1, tzinfo=UTC) + timedelta(days=time["d"] - 1)
        time |= {"M": day.month, "D": day.day if day.year == time["Y"] else 0}
    return time


def _millis(time: dict[str, int]) -> int:
    is_end_of_day = [time[name] for name in "Hmsf"] == [24, 0, 0, 0]
    year, month, day, hour, minute, second = (time[name] for name in "YMDHms")
    try:
        moment = datetime(year, month, day, hour - 24 * is_end_of_day, minute, second, tzinfo=UTC)
    except ValueError:  # JavaScript would carry 31 February over into March.
        raise RefusedError("$toMillis got a date or a time that does not exist") from None
    shift = timedelta(days=is_end_of_day, minutes=-(time.get("Z") or time.get("z", 0)))
    return (moment - EPOCH + shift) // _MILLISECOND + time["f"]
