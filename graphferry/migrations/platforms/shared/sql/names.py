"""Names of tables and columns, as a job spells them."""

import re
from collections.abc import Callable
from typing import NamedTuple

_PART = r'"(?:[^"]|"")+"|`(?:[^`]|``)+`|\[(?:[^\]]|\]\])+\]|[^\s."`\[\]();,]+'
_NAME = re.compile(rf"\s*(?:{_PART})(?:\.(?:{_PART})){{0,2}}\s*")


class Table(NamedTuple):
    within: tuple[str, ...]
    """The schema, or the database and the schema, if they were given."""
    name: str

    @property
    def schema(self) -> str | None:
        return self.within[-1] if self.within else None

    def __str__(self) -> str:
        return ".".join((*self.within, self.name))


def table_named(text: str, fold: Callable[[str], str]) -> Table:
    """`fold` is what the database does to a name that has no quotes. Raises ValueError."""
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
    """Reads `name varchar(20), price decimal(9, 2)`. Raises ValueError."""
    items = re.split(r",(?![^(]*\))", text) if text.strip() else []
    found = [re.fullmatch(rf"\s*({_PART})\s+(\S.*?)\s*", item, re.DOTALL) for item in items]
    if not all(found):
        raise ValueError("expected columns and types, as in name varchar(20), price decimal(9, 2)")
    return {unquoted(item[1]): item[2] for item in found if item}
