"""Marks a copy as finished, and refuses a file in which one is not."""

import sqlite3
from dataclasses import replace
from pathlib import Path

from graph_core.errors import ConfigError
from graph_core.schema import ORIGIN
from local_graph import copies, store
from local_graph.copies import Copy
from local_graph.database import Database
from local_graph.tables import tables_of


def check_finished(path: Path) -> None:
    for copy in copies.unfinished(list(store.read_header(path).copies)):
        raise ConfigError(
            f"{path} is unfinished, so it may lack rows: {copy}, begun at {copy.started}, has not "
            f"ended. Run that copy again, or wait for it if it is running. "
            f"{store.how_to_salvage(path)}"
        )


def finish(
    path: Path,
    file_id: str | None,
    copy: Copy,
    *,
    is_mirror: bool = False,
    is_continued: bool = False,
) -> None:
    """Call it once the copy's server has closed, and so has merged its rows into the file.

    A copy that `is_continued` from saved state does not bring the rows that earlier ones skipped.
    """

    def record(connection: sqlite3.Connection) -> None:
        header, held = store.header_in(connection), store.copies_in(connection)
        tables = tables_of(header.schema, header.uuid)

        def holds_rows(name: str) -> bool:
            if not (table := tables.get(name)):
                return False
            real = "" if table.is_plain else f"WHERE {table.columns[ORIGIN].sql_name} NOT NULL"
            return bool(connection.execute(f"SELECT 1 FROM {table.sql_name} {real}").fetchone())

        earlier = (c.lacks for c in held if c.lacks and is_continued and c.is_from(copy))
        done = replace(copy, finished=copies.now(), lacks=copy.lacks or next(earlier, None))
        connection.execute(f"DELETE FROM {copies.TABLE}")
        for kept in copies.after(done, held, holds_rows, is_mirror=is_mirror):
            copies.note(connection, kept)

    with store.explained(path, "finish"):
        store.check_in_place(path, file_id)
        with Database(path, None) as database:
            database.transact(record, writes=True)
