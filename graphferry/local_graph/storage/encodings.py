"""How the values of each type are stored, compared and printed.

Whatever SQLite would round (floats, long decimals, the numbers inside JSON) is stored as its
JSON text, printed as it is, and compared through a collation.
"""

import re
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from graph_core import exact_json
from graph_core.model import values
from graph_core.model.schema import Field
from graph_core.model.values import Converter
from graphferry.local_graph.storage import array_literal, times
from graphferry.local_graph.storage.collations import BY_JSON, BY_NUMBER, by_folding

_INTEGERS = ("smallint", "Int", "bigint")
_FLOATS = ("Float", "float8")
_NUMBERS = (*_INTEGERS, *_FLOATS, "numeric")
_ESCAPED_NUL = re.compile(r"(?<!\\)(?:\\\\)*\\u0000")
_LITERAL_BOOLEANS = {"t": True, "true": True, "f": False, "false": False}


@dataclass(frozen=True)
class Encoding:
    """How a column of one type is stored in SQLite, and given back as JSON."""

    store: Converter
    """From a non-null input to the stored value. Raises ValueError."""
    sql_type: str = "TEXT"
    json_sql: str = "json_quote({0})"
    """SQL for the JSON text of the value `{0}`, which may be null."""
    collation: str | None = None
    """Set exactly when the stored value is JSON text."""


def encoding_of(field: Field) -> Encoding:
    check = _checker(field)
    if field.is_list:
        return _as_json(check, BY_JSON)
    if field.folding:
        return _as_json(check, by_folding(field.folding))
    if field.choices or field.type == "String":
        return Encoding(check)
    if field.type in _INTEGERS:
        return Encoding(check, "INTEGER")
    if field.type == "Boolean":
        as_json = "CASE {0} WHEN 1 THEN 'true' WHEN 0 THEN 'false' ELSE 'null' END"
        return Encoding(check, "INTEGER", as_json)
    if field.type == "timestamptz":
        return Encoding(times.sortable, "TEXT", "json_quote(substr({0}, instr({0}, '|') + 1))")
    return _as_json(check, BY_NUMBER if field.type in _NUMBERS else BY_JSON)


def _as_json(check: Converter, collation: str) -> Encoding:
    return Encoding(partial(_json_text, check), "TEXT", "ifnull({0}, 'null')", collation)


def _json_text(check: Converter, value: Any) -> str:
    checked = check(value)
    text = exact_json.encode(checked).decode()
    if len(text) > 2 * exact_json.MAX_DEPTH:
        exact_json.check_depth(checked)
    if "\\u0000" in text and _ESCAPED_NUL.search(text):
        raise ValueError("the JSON holds a NUL character, which a graph cannot store")
    return text


def _checker(field: Field) -> Converter:
    """A function that validates a field's input: the connectors' converter, as strict as Hasura."""
    convert = values.converter(field)
    if field.is_list:
        check_item = _checker(replace(field, is_list=False, array_type=None))
        return partial(_list, field, check_item)
    if field.type == "timestamptz":
        return times.canonical
    if field.type == "Int":
        return partial(_unquoted, convert)
    if field.type in _FLOATS:
        return partial(_double, convert)
    return convert


def _unquoted(convert: Converter, value: Any) -> Any:
    if type(value) is str:
        raise ValueError("expected a number, found text")
    return convert(value)


def _double(convert: Converter, value: Any) -> Any:
    number = convert(value)
    if type(number) is str:
        return number
    double = float(number)
    is_plain_integer = repr(double).endswith(".0") and repr(double) != "-0.0"
    return int(double) if is_plain_integer else double


def _list(field: Field, check_item: Converter, value: Any) -> Any:
    if field.array_type:
        items = array_literal.parse(value)
        return [None if item is None else check_item(_typed(field, item)) for item in items]
    return values.items(field, check_item, value)


def _typed(field: Field, item: str) -> Any:
    """Converts the text of an item in an array literal to its value."""
    if field.type == "Boolean":
        return _LITERAL_BOOLEANS.get(item.lower(), item)
    return exact_json.decode(item) if field.type in ("Int", "json", "jsonb") else item
