"""The file: making it, recognising it and opening it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from graph_core.errors import ConfigError
from graph_core.schema import Schema
from local_graph import stored_schema
from local_graph.tables import tables_of

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"GFRY")
LOCK_WAIT_SECONDS = 30
# No model can have this name.
_HEADER_TABLE = '"graphferry:graph"'


@dataclass(frozen=True)
class Header:
    uuid: str
    schema: Schema


def connect(path: Path, *, mode: str = "rw", wait: float = LOCK_WAIT_SECONDS) -> sqlite3.Connection:
    """Never makes a file. SQLite opens one that cannot be written for reading alone."""
    return sqlite3.connect(
        f"{path.absolute().as_uri()}?mode={mode}",
        uri=True,
        timeout=wait,
        isolation_level=None,
        check_same_thread=False,
    )


def create(path: Path, schema: Schema) -> None:
    """Makes a graph, unless one is there. Any other file that is not empty is a ConfigError.

    One transaction on an empty file does it all, so SQLite's lock settles a race, and a crash
    rolls back to the empty file.
    """
    header = Header(str(uuid4()), stored_schema.storable(schema))
    tables = tables_of(header.schema, header.uuid).values()
    with explained(path, "make"):
        with suppress(FileExistsError):
            path.touch(mode=0o600, exist_ok=False)
        if path.is_file() and (_is_empty(path) or sibling(path, "-journal").exists()):
            with closing(connect(path)) as connection:
                connection.execute("BEGIN IMMEDIATE")
                if _is_empty(path):
                    path.chmod(0o600)
                    _write_header(connection, header)
                    for table in tables:
                        for statement in table.definition():
                            connection.execute(statement)
                    connection.execute("COMMIT")
                    return
    read_header(path)


def read_header(path: Path) -> Header:
    with explained(path, "read"):
        if path.is_dir():
            raise ConfigError(f"{path} is a folder. A local graph is one file, such as graph.db.")
        if not path.is_file():
            raise ConfigError(f"There is no local graph at {path}: the file does not exist.")
        # A writer would merge a log into the file, which may yet prove to be another program's.
        mode = "ro" if sibling(path, "-wal").exists() else "rw"
        with closing(connect(path, mode=mode)) as connection:
            _check_format(path, connection)
            rows = connection.execute(f"SELECT uuid, schema FROM {_HEADER_TABLE}").fetchall()
    try:
        [(uuid, schema)] = rows
        return Header(uuid, stored_schema.loads(schema))
    except (ValueError, KeyError, TypeError):
        raise ConfigError(f"{path} is damaged: its schema cannot be read.") from None


def _write_header(connection: sqlite3.Connection, header: Header) -> None:
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    connection.execute(f"CREATE TABLE {_HEADER_TABLE} (uuid TEXT NOT NULL, schema TEXT NOT NULL)")
    row = (header.uuid, stored_schema.dumps(header.schema))
    connection.execute(f"INSERT INTO {_HEADER_TABLE} VALUES (?, ?)", row)


def _check_format(path: Path, connection: sqlite3.Connection) -> None:
    [application] = connection.execute("PRAGMA application_id").fetchone()
    [version] = connection.execute("PRAGMA user_version").fetchone()
    if application != APPLICATION_ID and _is_empty(path):
        raise ConfigError(f"{path} is empty. Copy a graph into it first.")
    if application != APPLICATION_ID:
        raise ConfigError(f"{path} is an SQLite database, but not a local graph.")
    if version > FORMAT_VERSION:
        raise ConfigError(
            f"{path} has format version {version}, and this graphferry reads up to version "
            f"{FORMAT_VERSION}. Upgrade graphferry."
        )


def _is_empty(path: Path) -> bool:
    return path.stat().st_size == 0


def sibling(path: Path, suffix: str) -> Path:
    return Path(f"{path.resolve()}{suffix}")


@contextmanager
def explained(path: Path, verb: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ConfigError(f"Cannot {verb} the local graph {path}: {error.strerror}.") from None
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB:
            raise ConfigError(f"{path} is not a local graph: it is no SQLite database.") from None
        raise ConfigError(f"Cannot {verb} the local graph {path}: {error}.") from None
