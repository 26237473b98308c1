"""Runs inserts, updates and deletes, with the outcomes that they have in PostgreSQL."""

import sqlite3
from dataclasses import dataclass
from itertools import chain
from typing import Any

from graph_core import exact_json
from graph_core.exact_json import JsonObject
from graphferry.local_graph.errors import CONSTRAINT_VIOLATION, NOT_SUPPORTED, QueryError
from graphferry.local_graph.sql.conditions import Conditions
from graphferry.local_graph.sql.statement import Statement
from graphferry.local_graph.storage import times
from graphferry.local_graph.storage.tables import Column, Table

_MAX_PARAMETERS = 32_766
Row = tuple[Any, ...]
"""An id, then stored values."""


@dataclass(frozen=True)
class Outcome:
    """The ids of the rows that a mutation wrote, and its `affected_rows`."""

    ids: list[str]
    affected_rows: int
    """Counts the rows of nested inserts too."""


class Writer:
    """The writes of one transaction, which share one `refreshedAt`."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._now = times.now()

    def insert(
        self, table: Table, objects: list[JsonObject], on_conflict: JsonObject | None
    ) -> Outcome:
        references = table.references
        if not any(row.get(name) is not None for name in references for row in objects):
            ids = self._insert_flat(table, objects, on_conflict)
            return Outcome(ids, len(ids))
        # Like Hasura, take such rows one at a time, each after the rows that it refers to.
        ids, nested_rows = [], 0
        for row in map(dict, objects):
            nested_rows += sum(self._insert_target(table, row, name) for name in references)
            ids += self._insert_flat(table, [row], on_conflict)
        return Outcome(ids, len(ids) + nested_rows)

    def update(self, table: Table, where: JsonObject, changes: JsonObject) -> Outcome:
        ids = self.matching(table, where)
        if not changes:
            return Outcome([], 0)
        stored = {name: table.columns[name].stored([value])[0] for name, value in changes.items()}
        for name, value in stored.items() if ids else ():
            _check_not_null(table.columns[name], [value])
        statement = Statement()
        bound = {table.columns[name].sql_name: statement.bind(v) for name, v in stored.items()}
        settings = ", ".join(f"{name} = {parameter}" for name, parameter in bound.items())
        if stored.keys().isdisjoint(table.key):
            rows = f"WHERE id IN (SELECT value FROM {statement.bind_list(ids)})"
        else:
            old_ids, ids = ids, self._rekey(table, ids, stored)
            moves = statement.bind_list(list(zip(old_ids, ids, strict=True)))
            settings += ', id = "#move".value ->> 1'
            rows = f'FROM {moves} AS "#move" WHERE {table.sql_name}.id = "#move".value ->> 0'
        statement.run(self._connection, f"UPDATE {table.sql_name} SET {settings} {rows}")
        return Outcome(ids, len(ids))

    def delete(self, table: Table, ids: list[str]) -> None:
        """Deletes rows in one statement, so that those which refer to each other go together."""
        statement = Statement()
        listed = f"SELECT value FROM {statement.bind_list(ids)}"
        statement.run(self._connection, f"DELETE FROM {table.sql_name} WHERE id IN ({listed})")

    def matching(self, table: Table, where: JsonObject) -> list[str]:
        statement = Statement()
        row = statement.alias()
        condition = Conditions(statement, table, row).sql(where)
        select = f"SELECT json_group_array(id) FROM {table.sql_name} AS {row} WHERE {condition}"
        ids: list[str] = exact_json.decode(statement.value(self._connection, select))
        return ids

    def _insert_target(self, table: Table, row: JsonObject, name: str) -> int:
        """Replaces a nested insert in `row` with its id, and counts the rows that it wrote."""
        link, nested = table.references[name], row.pop(name, None)
        if nested is None:
            return 0
        column = link.near.field.name
        if column in row:
            raise QueryError(f"cannot insert {table.name}.{name}, as {column} is given too")
        outcome = self.insert(link.target, [nested["data"]], nested.get("on_conflict"))
        if not outcome.ids:
            raise QueryError(
                f"cannot proceed to insert object relation {name}, since the insert into "
                f"{link.target.name} affects zero rows",
                NOT_SUPPORTED,
            )
        [row[column]] = outcome.ids
        return outcome.affected_rows

    def _insert_flat(
        self, table: Table, objects: list[JsonObject], on_conflict: JsonObject | None
    ) -> list[str]:
        columns = self._stored_columns(table, objects)
        ids = table.ids([columns[name] for name in table.key])
        rows = list(zip(ids, *columns.values(), strict=True))
        clause = ""
        if on_conflict:
            updated = list(dict.fromkeys(on_conflict.get("update_columns") or ()))
            rows = self._affected(table, rows, on_conflict.get("where") if updated else {"_or": []})
            rows = _distinct(table, rows, first_wins=not updated)
            clause = _conflict_clause(table, updated)
        names = ", ".join(table.columns[name].sql_name for name in columns)
        placeholders = f"(?{', ?' * len(columns)})"
        # Not executemany, which gives up the GIL for each row and then waits to get it back.
        step = _MAX_PARAMETERS // (len(columns) + 1)
        for start in range(0, len(rows), step):
            batch = rows[start : start + step]
            self._connection.execute(
                f'INSERT INTO {table.sql_name} AS "#stored" (id, {names}) '
                f"VALUES {', '.join([placeholders] * len(batch))} {clause}",
                list(chain.from_iterable(batch)),
            )
        return [row[0] for row in rows]

    def _stored_columns(self, table: Table, objects: list[JsonObject]) -> dict[str, list[Any]]:
        given = set(table.key).union(*objects)
        columns = {}
        for name, column in table.writable.items():
            if name == table.stamp and name not in given:
                columns[name] = [self._now] * len(objects)
            elif name in given or column.never_null:
                default = self._now if name == table.stamp else None
                columns[name] = column.stored([row.get(name, default) for row in objects])
                _check_not_null(column, columns[name])
        return columns

    def _affected(self, table: Table, rows: list[Row], replaceable: JsonObject | None) -> list[Row]:
        """The rows that are new, or whose stored row meets the condition."""
        if not replaceable:
            return rows
        ours = {table.id.field.name: {"_in": [row[0] for row in rows]}}
        spared = set(self.matching(table, ours))
        spared.difference_update(self.matching(table, {"_and": [ours, replaceable]}))
        return [row for row in rows if row[0] not in spared]

    def _rekey(self, table: Table, ids: list[str], changes: JsonObject) -> list[str]:
        """The ids that rows will have once part of their key has changed."""
        names = ", ".join(table.columns[name].sql_name for name in table.key)
        select = f"SELECT {names} FROM {table.sql_name} WHERE id = ?"
        keys = [self._connection.execute(select, [row_id]).fetchone() for row_id in ids]
        parts = enumerate(table.key)
        return table.ids([[changes.get(name, key[i]) for key in keys] for i, name in parts])


def violation(error: sqlite3.IntegrityError, root_field: str) -> Exception:
    """Converts SQLite's constraint error to the one that Hasura would give."""
    match error.sqlite_errorname:
        case "SQLITE_CONSTRAINT_FOREIGNKEY":
            message = f"Foreign key violation. {root_field} would leave a reference to no row."
        case "SQLITE_CONSTRAINT_PRIMARYKEY":
            message = f"Uniqueness violation. {root_field} would give two rows one key."
        case _:
            return error
    return QueryError(message, CONSTRAINT_VIOLATION, f"$.selectionSet.{root_field}")


def _check_not_null(column: Column, stored: list[Any]) -> None:
    if column.never_null and None in stored:
        raise QueryError(
            f"Not-NULL violation. {column.model}.{column.field.name} needs a value.",
            CONSTRAINT_VIOLATION,
        )


def _distinct(table: Table, rows: list[Row], *, first_wins: bool) -> list[Row]:
    firsts: dict[str, Row] = {}
    for row in rows:
        firsts.setdefault(row[0], row)
    if len(firsts) < len(rows) and not first_wins:
        raise QueryError(
            f"Uniqueness violation. One upsert cannot affect a row of {table.name} a second time.",
            CONSTRAINT_VIOLATION,
        )
    return list(firsts.values())


def _conflict_clause(table: Table, updated: list[str]) -> str:
    # Rows in conflict have equal keys. Only the format of JSON text can differ.
    columns = (table.columns[name] for name in updated)
    names = [c.sql_name for c in columns if c.field.name not in table.key or c.encoding.collation]
    settings = ", ".join(f"{name} = excluded.{name}" for name in names)
    return f"ON CONFLICT (id) DO {f'UPDATE SET {settings}' if names else 'NOTHING'}"
