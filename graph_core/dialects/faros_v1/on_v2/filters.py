"""Translates a V1 connection's arguments to V2, and refuses those that have no equivalent."""

from typing import Any

from graph_core.dialects.faros_v1.avro_values import iso
from graph_core.dialects.faros_v1.conditions import REFRESHED_MILLIS
from graph_core.dialects.faros_v1.query_tree import Selected, check_arguments, printed_arguments
from graph_core.dialects.interface import Condition
from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject
from graph_core.model.schema import REFRESHED_AT

# Every row's time lies within the years 1 to 9999, so bounds beyond them can be moved in.
_EARLIEST, _LATEST = -62_135_596_800_000, 253_402_300_799_999
# V2 keeps microseconds, so one V1 millisecond is a range, which ends where the next begins.
_BOUNDS = {
    "greaterThanOrEqualTo": ("_gte", 0),
    "greaterThan": ("_gte", 1),
    "lessThan": ("_lt", 0),
    "lessThanOrEqualTo": ("_lt", 1),
}


def v2_arguments(connection: Selected) -> str:
    check_arguments(connection)
    tests = []
    for name, operators in connection.arguments.get("filter", {}).items():
        if name != REFRESHED_MILLIS:
            raise _untranslatable(name)
        tests += [_test(*given) for given in (operators or {}).items()]
    arguments: JsonObject = {"where": {"_and": tests}} if tests else {}
    if "first" in connection.arguments:
        arguments["limit"] = connection.arguments["first"]
    return printed_arguments(arguments)


def _test(operator: str, value: Any) -> Condition:
    if value is None:
        raise _untranslatable(f"{operator}: null")
    match operator:
        case _ if operator in _BOUNDS:
            test, later = _BOUNDS[operator]
            return {REFRESHED_AT: {test: iso(min(max(_whole(value) + later, _EARLIEST), _LATEST))}}
        case "isNull":
            return {REFRESHED_AT: {"_is_null": value}}
        case "equalTo":
            return {
                "_and": [_test(f"{side}OrEqualTo", value) for side in ("greaterThan", "lessThan")]
            }
        case "in":
            # An empty `_or` is true on some servers and false on others.
            never = _test("lessThan", _EARLIEST)
            items = value if type(value) is list else [value]
            return {"_or": [_test("equalTo", item) for item in items] or [never]}
        case "notEqualTo" | "notIn":
            return {"_not": _test("in", value)}
    raise _untranslatable(operator)


def _whole(value: Any) -> int:
    if type(value) is int or (type(value) is str and value.removeprefix("-").isdecimal()):
        return int(value)
    raise ConfigError(f"The query's filter on {REFRESHED_MILLIS} takes whole milliseconds.")


def _untranslatable(what: str) -> ConfigError:
    return ConfigError(
        f"The query's filter has `{what}`, which cannot be translated for V2, and without it more "
        "rows would be read. Write the query for V2, with `where`."
    )
