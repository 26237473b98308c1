"""Finds damage to a file: SQLite checks its structure, and checksums cover its values."""

import sqlite3
from collections.abc import Iterator
from functools import lru_cache
from hashlib import sha256
from pathlib import Path

from graph_core.exact_json import encode
from graphferry.local_graph.storage import graph_file
from graphferry.local_graph.storage.graph_file import CHECKSUMS_TABLE, HEADER_TABLE
from graphferry.local_graph.storage.tables import tables_of

_HEADER = "the schema"


def check(path: Path) -> None:
    """Reads the whole file, and raises ConfigError if it is damaged."""
    graph_file.read_header(path)
    file = path.stat()
    _check(path, (file.st_dev, file.st_ino, file.st_size, file.st_ctime_ns))


@lru_cache
def _check(path: Path, _version: tuple[int, ...]) -> None:
    """Checks one version of a file. Cached, since one run opens a file several times."""
    with graph_file.reading(path) as connection:
        [(finding,)] = connection.execute("PRAGMA integrity_check(1)")
        if finding != "ok":
            raise graph_file.damaged(path, finding.splitlines()[-1])
        if names := changed(connection):
            raise graph_file.damaged(path, f"the checksum of {', '.join(names)} does not match")


def changed(connection: sqlite3.Connection) -> list[str]:
    """The models whose rows are not those that the last writer left."""
    if graph_file.version_of(connection) == 1:
        return []
    stored = dict(connection.execute(f"SELECT name, checksum FROM {CHECKSUMS_TABLE}"))
    names = []
    for name, checksum in _checksums(connection) if stored else ():
        if stored.get(name) != checksum:
            if name == _HEADER:
                raise graph_file.UnreadableError("its schema")
            names.append(name)
    return names


def clear_checksums(connection: sqlite3.Connection) -> None:
    """Removes the checksums, before a write makes them wrong."""
    connection.execute(f"DELETE FROM {CHECKSUMS_TABLE}")


def store_checksums(connection: sqlite3.Connection) -> None:
    """Stores the checksums, unless another process is writing: it will, when it closes."""
    try:
        connection.execute("BEGIN")
        if not connection.execute(f"SELECT 1 FROM {CHECKSUMS_TABLE}").fetchall():
            rows = list(_checksums(connection))
            connection.executemany(f"INSERT INTO {CHECKSUMS_TABLE} VALUES (?, ?)", rows)
        connection.commit()
    except sqlite3.OperationalError as error:
        if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
            raise
    finally:
        connection.rollback()


def _checksums(connection: sqlite3.Connection) -> Iterator[tuple[str, str | None]]:
    header = graph_file.header_in(connection)
    yield _HEADER, _checksum(connection, f"SELECT * FROM {HEADER_TABLE}")
    for name, table in tables_of(header.schema, header.uuid).items():
        columns = ", ".join(table.stored_columns().values())
        query = f"SELECT {columns} FROM {table.sql_name} AS t NOT INDEXED"
        yield name, _checksum(connection, query)


def _checksum(connection: sqlite3.Connection, query: str) -> str | None:
    """The SHA-256 of a query's rows, or None if they cannot be read."""
    digest = sha256()
    try:
        for row in connection.execute(query):
            digest.update(encode(row))
    except sqlite3.DatabaseError:
        return None
    return digest.hexdigest()
