"""Parses and formats documents as Extended JSON.

It also parses the looser syntax of MongoDB's shell.
"""

import json
import re
from datetime import datetime
from functools import partial
from math import isfinite
from typing import Any

from bson import Decimal128, json_util
from bson.codec_options import DatetimeConversion
from bson.errors import BSONError

from graph_core.exact_json import JsonObject
from graphferry.migrations.arrow.values import fits_double

DATES: JsonObject = {"tz_aware": True, "datetime_conversion": DatetimeConversion.DATETIME_AUTO}
_RELAXED = json_util.RELAXED_JSON_OPTIONS.with_options(**DATES)
_STRICT = json_util.LEGACY_JSON_OPTIONS.with_options(strict_number_long=True, **DATES)
_CALLS = {"ObjectId": "$oid", "ISODate": "$date", "Date": "$date", "UUID": "$uuid"} | {
    f"Number{kind}": f"$number{kind}" for kind in ("Int", "Long", "Decimal")
}
_TOKEN = re.compile(
    rf"""
    "(?:[^"\\]|\\.)*+"
    | '(?P<single>(?:[^'\\]|\\.)*+)'
    | /(?P<pattern>(?:[^/\\]|\\.)++)/(?P<flags>[a-z]*)
    | (?:new\s+)?(?P<call>{"|".join(_CALLS)})\(\s*(?P<quote>["']?)(?P<argument>[\w:.+-]+)["']?\s*\)
    | (?P<word>[\w$.]++)(?P<colon>\s*:)?
    """,
    re.VERBOSE,
)


def as_json(text: str) -> str:
    """Rewrites the shell's syntax as strict JSON.

    Raises a ValueError that quotes none of the text.
    """
    strict = _TOKEN.sub(_as_strict, text)
    json.loads(strict)
    return strict


def _as_strict(token: re.Match[str]) -> str:
    if (single := token["single"]) is not None:
        swaps = {'"': '\\"', "\\'": "'"}
        return '"' + re.sub(r'\\.|"', lambda found: swaps.get(found[0], found[0]), single) + '"'
    if token["pattern"]:
        return json.dumps({"$regex": token["pattern"], "$options": token["flags"]})
    if name := _CALLS.get(token["call"]):
        is_count = name == "$date" and not token["quote"]
        return json.dumps({name: int(token["argument"]) if is_count else token["argument"]})
    return f'"{token["word"]}":' if token["colon"] else token[0]


def parse(text: str) -> Any:
    """Parses text into BSON values. Raises a ValueError that quotes none of the text."""
    try:
        try:
            return _parse_extended(text)
        except json.JSONDecodeError:
            return _parse_extended(as_json(text))
    except json.JSONDecodeError:
        raise
    except (ValueError, TypeError, LookupError, ArithmeticError, BSONError, RecursionError):
        raise ValueError("A value is malformed, or BSON cannot hold it exactly") from None


def _number(text: str) -> int | float | Decimal128:
    """Parses a number as the simplest type that keeps its digits."""
    if text.lstrip("-").isdigit():
        return int(text) if -(2**63) <= int(text) < 2**63 else Decimal128(text)
    return float(text) if fits_double(text) else Decimal128(text)


def _revived(members: JsonObject) -> Any:
    """Converts an object such as {"$date": …} to its BSON type.

    The driver alone would truncate a date's microseconds, and drop the operators beside a $regex.
    """
    if members.keys() == {"$date"} and isinstance(text := members["$date"], str):
        if re.search(r"\.\d{3}0*[1-9]", text):
            raise ValueError
        return datetime.fromisoformat(text)
    if "$regex" in members and members.keys() != {"$regex", "$options"}:
        return members
    return json_util.object_hook(members, _RELAXED)


parse_plain = partial(json.loads, parse_float=_number, parse_int=_number)
_parse_extended = partial(parse_plain, object_hook=_revived)


def relaxed(value: Any) -> Any:
    """Converts a BSON value to relaxed Extended JSON, in which a number of any type is a number."""
    if isinstance(value, dict):
        return {name: relaxed(member) for name, member in value.items()}
    if isinstance(value, list):
        return list(map(relaxed, value))
    if isinstance(value, Decimal128) and value.to_decimal().is_finite():
        return value.to_decimal()
    is_plain = value is None or type(value) in (str, bool, int)
    if is_plain or (type(value) is float and isfinite(value)):
        return value
    return json.loads(json_util.dumps(value, json_options=_RELAXED))


def strict(document: JsonObject) -> str:
    """Formats a document as DataPull's Java driver does, which keeps each value's type."""
    return json_util.dumps(document, json_options=_STRICT, ensure_ascii=False)
