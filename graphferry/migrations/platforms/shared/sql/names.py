"""Parses and quotes the names of tables and columns."""

import re
from collections.abc import Callable
from typing import NamedTuple

_PART = r'"(?:[^"]|"")+"|`(?:[^`]|``)+`|\[(?:[^\]]|\]\])+\]|[^\s."`\[\]();,]+'
_NAME = re.compile(rf"\s*(?:{_PART})(?:\.(?:{_PART})){{0,2}}\s*")


class Table(NamedTuple):
    """A table's name, without quotes."""

    within: tuple[str, ...]
    """The schema, or the database and the schema, if they were given."""
    name: str

    @property
    def schema(self) -> str | None:
        return self.within[-1] if self.within else None

    def __str__(self) -> str:
        return ".".join((*self.within, self.name))


def table_named(text: str, fold: Callable[[str], str]) -> Table:
    """Parses a name such as `shop."Old orders"`. Raises ValueError.

    `fold` is what the database does to the case of an unquoted name.
    """
    if not _NAME.fullmatch(text):
        raise ValueError(
            'table must be a name, as in orders, shop.orders or "Old orders". A source may also '
            "have a query in brackets with a name after it, as in (select * from orders) x"
        )
    *within, name = (unquoted(part, fold) for part in re.findall(_PART, text))
    return Table(tuple(within), name)


def quoted(name: str) -> str:
    """Puts the name in standard SQL's double quotes."""
    return '"' + name.replace('"', '""') + '"'


def unquoted(name: str, fold: Callable[[str], str] = str) -> str:
    return name[1:-1].replace(name[-1] * 2, name[-1]) if name[0] in '"`[' else fold(name)


def column_types(text: str) -> dict[str, str]:
    """Parses `name varchar(20), price decimal(9, 2)` into types by name. Raises ValueError."""
    items = re.split(r",(?![^(]*\))", text) if text.strip() else []
    found = [re.fullmatch(rf"\s*({_PART})\s+(\S.*?)\s*", item, re.DOTALL) for item in items]
    if not all(found):
        raise ValueError("expected columns and types, as in name varchar(20), price decimal(9, 2)")
    return {unquoted(item[1]): item[2] for item in found if item}
