"""Translates a `where` argument into SQL, with Hasura's three-valued logic."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from graph_core.exact_json import JsonObject
from graphferry.local_graph.errors import DATA_EXCEPTION, QueryError
from graphferry.local_graph.graphql.operators import COMPARISONS, MEMBERSHIPS, PATTERNS
from graphferry.local_graph.sql.statement import Statement, joined
from graphferry.local_graph.storage.tables import Column, Link, Table

_LIKE_TOKEN = re.compile(r"\\?.", re.DOTALL)


@dataclass(frozen=True)
class Conditions:
    """Compiles conditions on the row of `table` that the statement calls `row`."""

    statement: Statement
    table: Table
    row: str
    negated: bool = False

    def sql(self, where: JsonObject | None) -> str:
        terms = [self._term(name, operand) for name, operand in _conjuncts(where or {})]
        return joined("AND", terms) if terms else "1"

    def _term(self, name: str, operand: Any) -> str:
        if name == "_not":
            return f"NOT {replace(self, negated=True).sql(operand)}"
        if name == "_or":
            return self._any_of(operand)
        if name in self.table.links:
            return self._related(self.table.links[name], operand)
        column = self.table.columns[name]
        if column.is_absent:
            raise QueryError(f"a local graph does not hold the generated {column.model}.{name}")
        # No index serves a collation, but the ids of such keys can be worked out.
        if column.encoding.collation and self.table.key == [name] and list(operand) == ["_in"]:
            keys = operand["_in"]
            if keys and not self.negated:
                return self._has_id(self.table.ids([column.stored(keys)]))
        terms = [self._comparison(column, operator, value) for operator, value in operand.items()]
        return joined("AND", terms) if terms else "1"

    def _any_of(self, branches: list[JsonObject]) -> str:
        """SQL for `_or`. Branches that each give a whole key become one list of ids, for speed."""
        ids, terms = [], []
        for branch in branches:
            # Comparing ids gives false where comparing keys gives null, which NOT can tell apart.
            if not self.negated and (row_id := _named_id(self.table, branch)):
                ids.append(row_id)
            else:
                terms.append(self.sql(branch))
        if ids:
            terms.append(self._has_id(ids))
        return joined("OR", terms) if terms else "0"

    def _has_id(self, ids: list[str]) -> str:
        return f"{self.row}.id IN (SELECT value FROM {self.statement.bind_list(ids)})"

    def _related(self, link: Link, where: JsonObject) -> str:
        if not link.to_many and (target_id := _named_id(link.target, where)):
            equals = "IS" if self.negated else "="
            return f"{link.near.sql(self.row)} {equals} {self.statement.bind(target_id)}"
        row = self.statement.alias()
        condition = Conditions(self.statement, link.target, row).sql(where)
        matches = self.statement.view(
            f"SELECT * FROM {link.target.sql_name} AS {row} WHERE {condition}"
        )
        return f"EXISTS (SELECT 1 FROM {matches} WHERE {link.joins(self.row, matches)})"

    def _comparison(self, column: Column, operator: str, operand: Any) -> str:
        name, value = column.field.name, column.comparable(self.row)
        if operand is None:
            raise QueryError(f"unexpected null value for {operator} on {self.table.name}.{name}")
        if operator == "_is_null":
            if type(operand) is not bool:
                raise QueryError(f"_is_null on {self.table.name}.{name} expects true or false")
            return f"{column.sql(self.row)} IS {'' if operand else 'NOT '}NULL"
        if operator in MEMBERSHIPS:
            members = self.statement.bind_list(column.stored(operand))
            return f"{value} {MEMBERSHIPS[operator]} (SELECT value FROM {members})"
        [stored] = column.stored([operand])
        if operator in PATTERNS:
            if operator.endswith("ilike"):
                value, stored = f"unicode_lower({value})", stored.lower()
            return f"{value} {PATTERNS[operator]} {self.statement.bind(_glob(stored))}"
        term = f"{value} {COMPARISONS[operator]} {self.statement.bind(stored)}"
        # Left to guess, SQLite takes a time range for narrow, and sorts it anew for every page.
        return f"likelihood({term}, 0.5)" if name == self.table.stamp else term


def _conjuncts(where: JsonObject) -> Iterator[tuple[str, Any]]:
    for name, operand in where.items():
        if operand is None:
            raise QueryError(f"expected a condition for {name}, found null")
        if name == "_and":
            for part in operand:
                yield from _conjuncts(part)
        else:
            yield name, operand


def _named_id(table: Table, where: JsonObject) -> str | None:
    """The id of the one row that can match, if the condition is a whole key and nothing else."""
    parts: dict[str, Any] = {}
    for name, operand in _conjuncts(where):
        if link := table.references.get(name):
            name, operand = link.near.field.name, {"_eq": _named_id(link.target, operand)}
        if name not in table.key or name in parts or len(operand) != 1:
            return None
        if operand.get("_eq") is None and operand.get("_is_null") is not True:
            return None
        parts[name] = operand.get("_eq")
    if len(parts) < len(table.key):
        return None
    return table.ids([table.columns[name].stored([parts[name]]) for name in table.key])[0]


def _glob(pattern: str) -> str:
    """Converts a LIKE pattern to GLOB, because SQLite's LIKE ignores the case of ASCII letters."""
    pieces = []
    for token in _LIKE_TOKEN.findall(pattern):
        if token == "\\":
            raise QueryError("LIKE pattern must not end with escape character", DATA_EXCEPTION)
        itself = f"[{token[-1]}]" if token[-1] in "*?[" else token[-1]
        pieces.append({"%": "*", "_": "?"}.get(token, itself))
    return "".join(pieces)
