"""Recreates tables for a new schema, and moves their rows over without changing any value."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain
from typing import Any

from graph_core import exact_json
from graph_core.model import values
from graphferry.local_graph.storage.graph_file import Header
from graphferry.local_graph.storage.tables import Column, Table, tables_of

SETTINGS = "PRAGMA foreign_keys = OFF; PRAGMA temp_store = FILE"
"""The pragmas that the writing connection needs."""

Stored = dict[str, Any]
"""The stored value of each column of a row."""
Reader = Callable[[sqlite3.Connection, Table], Iterable[Stored]]

_UNFIT = object()


def _every_row(connection: sqlite3.Connection, table: Table) -> Iterator[Stored]:
    columns = table.stored_columns()
    rows = connection.execute(f"SELECT {', '.join(columns.values())} FROM {table.sql_name} AS t")
    return (dict(zip(columns, row, strict=True)) for row in rows)


def rebuild(
    former: sqlite3.Connection,
    old: Header,
    connection: sqlite3.Connection,
    new: Header,
    models: Collection[str],
    read: Reader = _every_row,
) -> Counter[str]:
    """Rebuilds the tables of `models`, and counts the rows that could not be moved whole.

    Such a row is left out. Where others may refer to it, it stays as a phantom if its key fits.
    `models` must include all that refer to any of them.
    """
    was, now = tables_of(old.schema, old.uuid), tables_of(new.schema, new.uuid)
    for name in was.keys() & models:
        connection.execute(f"DROP TABLE IF EXISTS {was[name].sql_name}")
    for name in now.keys() & models:
        for statement in now[name].definition():
            connection.execute(statement)

    left_behind = Counter[str]()
    for name in (was.keys() - now.keys()) & set(models):
        left_behind[name] = sum(1 for _ in read(former, was[name]))
    carried = was.keys() & now.keys() & set(models)
    mover = _RowMover(connection, carried)
    referred = {link.target.name for name in carried for link in now[name].references.values()}
    # References may form cycles, so all the new ids are needed before the first row.
    for table in _keys_first(now[name] for name in sorted(referred & carried)):
        if table.name in carried:
            mover.note_ids(was[table.name], table, read(former, was[table.name]))
    for name in sorted(carried):
        for row in read(former, was[name]):
            left_behind[name] += not mover.move(was[name], now[name], row, name in referred)
    return +left_behind


def _keys_first(tables: Iterable[Table]) -> list[Table]:
    """Orders tables so that each comes after those that its key refers to."""
    ordered, entered = [], set()

    def visit(table: Table) -> None:
        if table not in entered:
            entered.add(table)
            for link in table.references.values():
                if link.near.field.name in table.key:
                    visit(link.target)
            ordered.append(table)

    for table in tables:
        visit(table)
    return ordered


class _RowMover:
    """Moves rows from old tables to new ones, translating the ids in their references."""

    def __init__(self, connection: sqlite3.Connection, models: Collection[str]) -> None:
        self._connection, self._models = connection, models
        self._sources: dict[Table, dict[str, tuple[Column, str | None]]] = {}
        connection.execute('CREATE TEMP TABLE "#moved" (old TEXT PRIMARY KEY, new TEXT)')

    def note_ids(self, old: Table, new: Table, rows: Iterable[Stored]) -> None:
        for row in rows:
            if row_id := _id(new, self._carried(old, new, row, new.key)):
                ids = row[old.id.field.name], row_id
                self._connection.execute('INSERT OR IGNORE INTO "#moved" VALUES (?, ?)', ids)

    def move(self, old: Table, new: Table, row: Stored, may_be_referred_to: bool) -> bool:
        """Inserts a row into the new table. Returns whether all of its values fitted."""
        stored = self._carried(old, new, row, new.writable)
        fits = _UNFIT not in stored.values()
        if not ((row_id := _id(new, stored)) and (fits or may_be_referred_to)):
            return False
        if not fits:
            needed = (name for name in stored if name in new.key or new.columns[name].never_null)
            stored = {name: stored[name] for name in needed}
        names = ", ".join(new.columns[name].sql_name for name in stored)
        is_stored = self._connection.execute(
            f"INSERT OR IGNORE INTO {new.sql_name} (id, {names}) VALUES (?{', ?' * len(stored)})",
            (row_id, *stored.values()),
        ).rowcount
        kept = {column.field.name for column, _ in self._sources[new].values()}
        return fits and bool(is_stored) and all(row[n] is None for n in old.writable.keys() - kept)

    def _carried(self, old: Table, new: Table, row: Stored, names: Collection[str]) -> Stored:
        if new not in self._sources:
            self._sources[new] = _sources(old, new)
        stored = {}
        for name in filter(self._sources[new].__contains__, names):
            column, target = self._sources[new][name]
            value = row[column.field.name]
            if value is not None and target in self._models:
                moved = self._connection.execute('SELECT new FROM "#moved" WHERE old = ?', [value])
                [value] = moved.fetchone() or [_UNFIT]
            elif value is not None and not target and column.field != new.columns[name].field:
                value = _converted(value, column, new.columns[name])
            stored[name] = value
        return stored


def _sources(old: Table, new: Table) -> dict[str, tuple[Column, str | None]]:
    """Maps each new column to the old one that fills it, and to the model that it refers to."""

    def by_meaning(table: Table) -> dict[tuple[str, str | None], Column]:
        links = {(name, link.target.name): link.near for name, link in table.references.items()}
        ids = {column.field.name for column in links.values()}
        others = (((name, None), c) for name, c in table.writable.items() if name not in ids)
        return dict(chain(others, links.items()))

    had = by_meaning(old)
    return {c.field.name: (had[it], it[1]) for it, c in by_meaning(new).items() if it in had}


def _id(table: Table, stored: Stored) -> str | None:
    key = [stored.get(name, _UNFIT) for name in table.key]
    return None if _UNFIT in key else table.ids([[part] for part in key])[0]


def _converted(stored: Any, old: Column, new: Column) -> Any:
    """The stored form of a value in a column of another type, or _UNFIT if it would change."""
    value = _value(stored, old)
    # The file cannot judge a type that it does not know, such as uuid, but most are sent as text.
    is_unknown = values.is_held_as_json(new.field) and not new.field.is_list
    takes_any = new.field.type in (old.field.type, "json", "jsonb")
    if is_unknown and not takes_any and type(value) is not str:
        return _UNFIT
    try:
        converted = new.encoding.store(values.as_input(new.field, value))
    except (ValueError, TypeError):
        return _UNFIT
    return converted if _value(converted, new) == value else _UNFIT


def _value(stored: Any, column: Column) -> Any:
    if column.encoding.collation:
        return exact_json.decode(stored)
    return bool(stored) if column.field.type == "Boolean" else stored
