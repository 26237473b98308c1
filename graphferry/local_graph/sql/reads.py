"""Translates a query into SQL that returns the reply's JSON, so that Python builds no row."""

import sqlite3
from contextlib import closing
from enum import StrEnum

from graph_core.exact_json import JsonObject
from graph_core.model.schema import IS_PHANTOM
from graphferry.local_graph.errors import QueryError, StatusError
from graphferry.local_graph.graphql.operation import Selection
from graphferry.local_graph.graphql.operators import DIRECTIONS
from graphferry.local_graph.sql.conditions import Conditions
from graphferry.local_graph.sql.statement import Statement, joined
from graphferry.local_graph.storage.tables import Link, Table

_JSON = '"#json"'
# A function takes at most 127 arguments.
_MEMBERS_PER_CALL = 100


class Phantoms(StrEnum):
    """Whether a query sees phantoms: rows that are referred to, but were never written."""

    ONLY = "only"
    EXCLUDE = "exclude"
    INCLUDE = "include"
    INCLUDE_NESTED_ONLY = "include-nested-only"

    def condition(self, *, nested: bool) -> JsonObject:
        if self is Phantoms.INCLUDE or (nested and self is not Phantoms.EXCLUDE):
            return {}
        return {IS_PHANTOM: {"_eq": self is Phantoms.ONLY}}


class Read:
    """Builds and runs the SQL statement for one top-level field of a reply."""

    def __init__(self, connection: sqlite3.Connection, phantoms: Phantoms) -> None:
        self._connection = connection
        self._phantoms = phantoms
        self._statement = Statement()

    def rows(self, table: Table, selection: Selection, most_bytes: float) -> bytes:
        rows = self._rows(table, selection, nested=False)
        # Ids come first, or a sort would hold the JSON of the whole page.
        page = self._page(table, rows, selection.arguments)
        select = (
            f"SELECT CAST({_JSON} AS BLOB) FROM (SELECT id {page}) AS page"
            f" CROSS JOIN {rows} ON {rows}.id = page.id"
        )
        texts, size = [], 0
        with closing(self._statement.run(self._connection, select)) as found:
            for (text,) in found:
                texts.append(text)
                if (size := size + len(text)) > most_bytes:
                    raise StatusError(406, "The reply would be longer than the request allows.")
        return b"[%b]" % b",".join(texts)

    def count(self, table: Table, selection: Selection) -> bytes:
        rows = self._rows(table, selection, nested=False, as_json=False)
        page = self._page(table, rows, selection.arguments)
        return self._json(f"SELECT count(*) FROM (SELECT {_JSON} {page})")

    def rows_by_id(self, table: Table, selection: Selection, ids: list[str]) -> bytes:
        rows = self._rows(table, selection, nested=True)
        wanted = f"{self._statement.bind_list(ids)} AS wanted"
        return self._json(_array(f"FROM {wanted} CROSS JOIN {rows} ON {rows}.id = wanted.value"))

    def _json(self, select: str) -> bytes:
        text: bytes = self._statement.value(self._connection, f"SELECT CAST(({select}) AS BLOB)")
        return text

    def _rows(self, table: Table, selection: Selection, nested: bool, as_json: bool = True) -> str:
        """A view of the rows that match, with their JSON as one more column."""
        row = self._statement.alias()
        shown = {} if table.is_plain else self._phantoms.condition(nested=nested)
        parts = [selection.arguments.get("where") or {}, shown]
        condition = Conditions(self._statement, table, row).sql({"_and": parts})
        json = self._object(table, row, selection) if as_json else "NULL"
        select = f"SELECT *, {json} AS {_JSON} FROM {table.sql_name} AS {row} WHERE {condition}"
        return self._statement.view(select)

    def _page(self, table: Table, rows: str, arguments: JsonObject, condition: str = "1") -> str:
        """SQL from `FROM` on, for the rows of a view that the order, limit and offset choose."""
        order = []
        for keys in arguments.get("order_by") or ():
            for name in filter(keys.get, keys):
                column, (direction, nulls) = table.columns[name], DIRECTIONS[keys[name]]
                # Saying where nulls go would keep SQLite from using an index.
                placement = "" if column.never_null else f" NULLS {nulls}"
                order.append(f"{column.comparable(rows)} {direction}{placement}")
        ordering = f"ORDER BY {', '.join(order)}" if order else ""
        limits = f"LIMIT {_size(arguments, 'limit', -1)} OFFSET {_size(arguments, 'offset', 0)}"
        return f"FROM {rows} WHERE {condition} {ordering} {limits}"

    def _object(self, table: Table, row: str, selection: Selection) -> str:
        """SQL for a row's JSON. json_object would quote or parse columns that hold JSON text."""
        calls, children = [], selection.children
        for start in range(0, len(children), _MEMBERS_PER_CALL):
            members = children[start : start + _MEMBERS_PER_CALL]
            template = ",".join(f'"{member.alias}":%s' for member in members)
            opening = "," if start else "{"
            closing = "}" if members[-1] is children[-1] else ""
            values = ", ".join(self._member(table, row, member) for member in members)
            calls.append(f"printf('{opening}{template}{closing}', {values})")
        return joined("||", calls) if calls else "'{}'"

    def _member(self, table: Table, row: str, selection: Selection) -> str:
        if selection.name == "__typename":
            return f"'\"{table.name}\"'"
        if selection.name in table.links:
            return self._related(table.links[selection.name], row, selection)
        column = table.columns[selection.name]
        return column.encoding.json_sql.format(column.sql(row))

    def _related(self, link: Link, row: str, selection: Selection) -> str:
        rows = self._rows(link.target, selection, nested=True)
        joins = link.joins(row, rows)
        if link.to_many:
            return f"({_array(self._page(link.target, rows, selection.arguments, joins))})"
        return f"ifnull((SELECT {_JSON} FROM {rows} WHERE {joins}), 'null')"


def _array(rows: str) -> str:
    """SQL for the JSON list of some rows, given their SQL from `FROM` on."""
    return f"SELECT '[' || ifnull(group_concat({_JSON}), '') || ']' FROM (SELECT {_JSON} {rows})"


def _size(arguments: JsonObject, name: str, default: int) -> int:
    size = arguments.get(name)
    if size is None:
        return default
    if type(size) is not int or not 0 <= size < 2**31:
        raise QueryError(f"expected a non-negative 32-bit integer for {name}")
    return size
