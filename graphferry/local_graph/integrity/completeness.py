"""Marks a copy into a file as finished, and refuses to read a file with an unfinished one."""

import sqlite3
from dataclasses import replace
from pathlib import Path

from graph_core.errors import ConfigError
from graph_core.model.schema import ORIGIN
from graphferry.local_graph.storage import copy_history, graph_file
from graphferry.local_graph.storage.copy_history import CopyRecord
from graphferry.local_graph.storage.tables import tables_of
from graphferry.local_graph.storage.transactions import Database


class UnfinishedError(ConfigError):
    """A copy into the file has begun and not ended. It may still be running."""


def check_finished(path: Path) -> None:
    for copy in copy_history.unfinished(list(graph_file.read_header(path).copies)):
        raise UnfinishedError(
            f"{path} is unfinished, so it may lack rows: {copy}, begun at {copy.started}, has not "
            f"ended. Run that copy again, or wait for it if it is running. "
            f"{graph_file.how_to_salvage(path)}"
        )


def finish(
    path: Path,
    file_id: str | None,
    copy: CopyRecord,
    *,
    is_mirror: bool = False,
    is_continued: bool = False,
) -> None:
    """Records that `copy` has finished. Call it after the server has closed and merged its log.

    A copy that `is_continued` from saved state does not bring the rows that earlier ones skipped.
    """

    def record(connection: sqlite3.Connection) -> None:
        header, held = graph_file.header_in(connection), graph_file.copies_in(connection)
        tables = tables_of(header.schema, header.uuid)

        def holds_rows(name: str) -> bool:
            if not (table := tables.get(name)):
                return False
            real = "" if table.is_plain else f"WHERE {table.columns[ORIGIN].sql_name} NOT NULL"
            return bool(connection.execute(f"SELECT 1 FROM {table.sql_name} {real}").fetchone())

        earlier = (c.lacks for c in held if c.lacks and is_continued and c.is_from(copy))
        done = replace(copy, finished=copy_history.now(), lacks=copy.lacks or next(earlier, None))
        connection.execute(f"DELETE FROM {copy_history.TABLE}")
        for kept in copy_history.after(done, held, holds_rows, is_mirror=is_mirror):
            copy_history.note(connection, kept)

    with graph_file.explained(path, "finish"):
        graph_file.check_in_place(path, file_id)
        with Database(path, None) as database:
            database.transact(record, writes=True)
