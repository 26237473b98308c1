"""Copies the readable rows of an unfinished or damaged file into a new one."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from graph_core import exact_json
from graph_core.errors import ConfigError
from graphferry.local_graph.integrity import completeness
from graphferry.local_graph.storage import damage, graph_file
from graphferry.local_graph.storage.copy_history import CopyRecord
from graphferry.local_graph.storage.rebuild import SETTINGS, Stored, rebuild
from graphferry.local_graph.storage.tables import Table
from graphferry.local_graph.storage.transactions import Database

# Past a damaged row, this many are tried one by one (more than a page holds). Then the steps grow.
_SINGLE_STEPS = 1000


@dataclass
class SalvageReport:
    """What a salvage recovered, by model."""

    rows: Counter[str] = field(default_factory=Counter)
    """The rows that could be read."""
    broken: Counter[str] = field(default_factory=Counter)
    """The readable rows that refer to an unreadable one."""
    damaged: set[str] = field(default_factory=set)
    """The models in which rows may be missing or changed."""


def salvage(path: Path, new_path: Path) -> SalvageReport:
    if new_path.exists():
        raise ConfigError(f"{new_path} exists. Salvage makes a new file, so choose another name.")
    with graph_file.reading(path, however_damaged=True) as former:
        old, found = graph_file.header_in(former), SalvageReport()
        with suppress(sqlite3.DatabaseError):  # The checksums may be lost too.
            found.damaged.update(damage.changed(former))
        source, lacks = f"a salvage of {path.resolve()}", f"those that {path.name} did not hold"
        copy = CopyRecord(source, models=tuple(old.schema.models), lacks=lacks)
        graph_file.create(new_path, old.schema, copy)
        new, file_id = graph_file.read_header(new_path), graph_file.file_id(new_path)
        read = partial(_readable_rows, found)
        with graph_file.explained(new_path, "write"), Database(new_path, copy, SETTINGS) as file:
            work = partial(rebuild, former, old, new=new, models=copy.models, read=read)
            found.broken = file.transact(work, writes=True)
    completeness.finish(new_path, file_id, copy)
    return found


def _readable_rows(
    found: SalvageReport, connection: sqlite3.Connection, table: Table
) -> Iterator[Stored]:
    columns = table.stored_columns()
    select = f"SELECT t._rowid_, {', '.join(columns.values())} FROM {table.sql_name} AS t"
    found.rows[table.name] = 0
    for row in _scan(connection, select):
        if row and _is_valid(table, stored := dict(zip(columns, row[1:], strict=True))):
            found.rows[table.name] += 1
            yield stored
        else:
            found.damaged.add(table.name)


def _scan(connection: sqlite3.Connection, select: str) -> Iterator[tuple[Any, ...] | None]:
    """Reads a table without its indexes. Yields None at the first damage, and skips past it."""
    position, failures = 0, 0
    with suppress(sqlite3.DatabaseError):
        for row in connection.execute(f"{select} NOT INDEXED"):
            yield row
            position = row[0] + 1
        return
    yield None
    # One at a time, since Python reads a row ahead, and drops this one if that one fails.
    next_row = f"{select} WHERE t._rowid_ >= ? ORDER BY 1 LIMIT 1"
    while position < 2**62:
        try:
            row = connection.execute(next_row, [position]).fetchone()
        except sqlite3.DatabaseError:
            failures += 1
            position += max(1, failures - _SINGLE_STEPS) ** 4
            continue
        if row is None:
            return
        yield row
        position, failures = max(row[0], position) + 1, 0


def _is_valid(table: Table, row: Stored) -> bool:
    """Whether each value has its column's form, and the row's id is that of its key."""
    for name, column in table.writable.items():
        if row[name] is None and not column.never_null:
            continue
        if type(row[name]) is not (int if column.encoding.sql_type == "INTEGER" else str):
            return False
        if column.encoding.collation:
            try:
                exact_json.decode(row[name])
            except ValueError:
                return False
    return table.ids([[row[name]] for name in table.key]) == [row[table.id.field.name]]
