"""Parses PostgreSQL's text form of a one-dimensional array: `{"a b",c,NULL}`."""

import re

_ITEM = re.compile(
    r"""\s*+(?: "((?:[^"\\]++|\\.)*+)" | ((?:[^\s"\\{},]++|\\.|\s++(?![,}]))++) )\s*+([,}])""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_MALFORMED = 'expected an array literal, such as {"a","b",NULL}'


def parse(literal: object) -> list[str | None]:
    if type(literal) is not str or not (text := literal.strip()).startswith("{"):
        raise ValueError(_MALFORMED)
    items: list[str | None] = []
    if text[1:].lstrip() == "}":
        return items
    position = 1
    while match := _ITEM.match(text, position):
        quoted, bare, separator = match.groups()
        is_null = bare is not None and bare.upper() == "NULL"
        items.append(None if is_null else _ESCAPE.sub(r"\1", bare or quoted))
        position = match.end()
        if separator == "}":
            if position == len(text):
                return items
            break
    raise ValueError(_MALFORMED)
