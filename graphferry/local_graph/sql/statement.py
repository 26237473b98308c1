"""Collects the parameters and subqueries of an SQL statement while it is built."""

import sqlite3
from collections.abc import Sequence
from itertools import count
from typing import Any

from graph_core import exact_json

_CHAIN = 32


class Statement:
    """The parameters, aliases and named subqueries of one SQL statement."""

    def __init__(self) -> None:
        self._parameters: list[Any] = []
        self._views: list[str] = []
        self._numbers = count()

    def bind(self, value: Any) -> str:
        self._parameters.append(value)
        return f"?{len(self._parameters)}"

    def bind_list(self, values: Sequence[Any]) -> str:
        """Binds a list as a table with the column `value`, in one parameter however long it is."""
        return f"json_each({self.bind(exact_json.encode(values).decode())})"

    def alias(self) -> str:
        """A fresh name, which no model can have."""
        return f'"#{next(self._numbers)}"'

    def view(self, select: str) -> str:
        """Names a subquery. SQLite's parser overflows at about ten that are nested in the text."""
        name = self.alias()
        self._views.append(f"{name} AS NOT MATERIALIZED ({select})")
        return name

    def run(self, connection: sqlite3.Connection, sql: str) -> sqlite3.Cursor:
        views = f"WITH {', '.join(self._views)} " if self._views else ""
        return connection.execute(views + sql, self._parameters)

    def value(self, connection: sqlite3.Connection, sql: str) -> Any:
        [(value,)] = self.run(connection, sql).fetchall()
        return value


def joined(operator: str, terms: Sequence[str]) -> str:
    """Joins terms as a shallow tree, since SQLite allows an expression 1,000 levels."""
    if len(terms) > _CHAIN:
        starts = range(0, len(terms), _CHAIN)
        return joined(operator, [joined(operator, terms[i : i + _CHAIN]) for i in starts])
    return terms[0] if len(terms) == 1 else f"({f' {operator} '.join(terms)})"
