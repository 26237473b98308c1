"""Creates, validates and opens a local graph's file, and explains SQLite's errors."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from shlex import quote
from uuid import uuid4

from graph_core.errors import ConfigError
from graph_core.model.schema import Schema
from graphferry.local_graph.errors import QueryError, StatusError
from graphferry.local_graph.storage import copy_history, stored_schema
from graphferry.local_graph.storage.copy_history import CopyRecord
from graphferry.local_graph.storage.tables import tables_of

FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(b"GFRY")
LOCK_WAIT_SECONDS = 30
# No model can have such a name.
HEADER_TABLE, CHECKSUMS_TABLE = '"graphferry:graph"', '"graphferry:checksums"'
_FROM_VERSION_1 = (
    f"ALTER TABLE {HEADER_TABLE} ADD COLUMN revision INTEGER NOT NULL DEFAULT 0",
    f"CREATE TABLE {CHECKSUMS_TABLE} (name TEXT PRIMARY KEY, checksum TEXT NOT NULL)",
    copy_history.DEFINITION,
    "PRAGMA user_version = 2",
)
_VERSION_1 = "a file of format version 1"


class UnreadableError(Exception):
    """A part of the file cannot be parsed. The message names the part."""


@dataclass(frozen=True)
class Header:
    """A file's identity, its schema, and the copies that wrote to it."""

    uuid: str
    schema: Schema
    revision: int = 0
    """How often a change of schema has taken values out of the file."""
    copies: tuple[CopyRecord, ...] = ()


def connect(path: Path, *, mode: str = "rw", wait: float = LOCK_WAIT_SECONDS) -> sqlite3.Connection:
    """Opens an existing file, and never creates one. A read-only file is opened for reading."""
    return sqlite3.connect(
        f"{path.absolute().as_uri()}?mode={mode}",
        uri=True,
        timeout=wait,
        isolation_level=None,
        check_same_thread=False,
    )


def create(path: Path, schema: Schema, first: CopyRecord | None = None) -> None:
    """Makes a graph, unless one is there. Any other file that is not empty is a ConfigError.

    One transaction on an empty file does it all, so SQLite's lock settles a race, and a crash
    rolls back to the empty file. Given its `first` copy, the file is unfinished from the start.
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
                    if first:
                        copy_history.note(connection, replace(first, models=()))
                    for table in tables:
                        for statement in table.definition():
                            connection.execute(statement)
                    connection.execute("COMMIT")
                    return
    read_header(path)


@contextmanager
def reading(path: Path, *, however_damaged: bool = False) -> Iterator[sqlite3.Connection]:
    """Opens a read transaction, after checking that the file is a local graph."""
    with explained(path, "read"):
        if path.is_dir():
            raise ConfigError(f"{path} is a folder. A local graph is one file, such as graph.db.")
        if not path.is_file():
            raise ConfigError(f"There is no local graph at {path}: the file does not exist.")
        # A writer would merge a log into the file, which may yet prove to be another program's.
        mode = "ro" if sibling(path, "-wal").exists() else "rw"
        with closing(connect(path, mode=mode)) as connection:
            # With this, SQLite opens a file that is shorter than its header says.
            connection.execute(f"PRAGMA writable_schema = {however_damaged}")
            connection.execute("BEGIN")
            _check_format(path, connection)
            yield connection


def read_header(path: Path) -> Header:
    with reading(path) as connection:
        return replace(header_in(connection), copies=copies_in(connection))


def header_in(connection: sqlite3.Connection) -> Header:
    """Reads the header, leaving `copies` empty."""
    try:
        [(uuid, schema, *revision)] = connection.execute(f"SELECT * FROM {HEADER_TABLE}")
        return Header(uuid, stored_schema.loads(schema), *revision)
    except (ValueError, KeyError, TypeError):
        raise UnreadableError("its schema") from None


def copies_in(connection: sqlite3.Connection) -> tuple[CopyRecord, ...]:
    try:
        return () if version_of(connection) == 1 else tuple(copy_history.read(connection))
    except (ValueError, TypeError):
        raise UnreadableError("its record of copies") from None


def last_write(path: Path) -> float:
    """When the file was last written, in seconds since 1970, or 0 if that is not recorded."""
    with reading(path) as connection:
        return max((copy.written for copy in copies_in(connection)), default=0)


def version_of(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def upgrade(connection: sqlite3.Connection) -> None:
    """Brings the file to the current format, within a transaction that is about to write."""
    if version_of(connection) == 1:
        models = header_in(connection).schema.models
        for statement in _FROM_VERSION_1:
            connection.execute(statement)
        copy_history.note(connection, copy_history.edit(_VERSION_1, models))


def file_id(path: Path) -> str | None:
    """The file's device and inode, which a duplicate or a replacement does not share."""
    with suppress(FileNotFoundError):
        file = path.stat()
        return f"{file.st_dev}:{file.st_ino}"
    return None


def check_in_place(path: Path, expected_id: str | None) -> None:
    """Raises StatusError if the path no longer leads to the file that was opened."""
    if file_id(path) != expected_id:
        raise StatusError(
            410,
            f"{path} was moved, replaced or deleted while it was being written. "
            "Run the command again, and leave the file in place until it has ended.",
        )


def _write_header(connection: sqlite3.Connection, header: Header) -> None:
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute(f"CREATE TABLE {HEADER_TABLE} (uuid TEXT NOT NULL, schema TEXT NOT NULL)")
    row = (header.uuid, stored_schema.dumps(header.schema))
    connection.execute(f"INSERT INTO {HEADER_TABLE} VALUES (?, ?)", row)
    for statement in _FROM_VERSION_1:
        connection.execute(statement)


def _check_format(path: Path, connection: sqlite3.Connection) -> None:
    [application] = connection.execute("PRAGMA application_id").fetchone()
    version = version_of(connection)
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
    """Turns a failure to use the file into a ConfigError that names it."""
    try:
        yield
    except (QueryError, StatusError) as error:
        raise ConfigError(f"Cannot {verb} the local graph {path}. {error}") from None
    except UnreadableError as part:
        raise ConfigError(f"{path} is damaged: {part} cannot be read.") from None
    except OSError as error:
        raise ConfigError(f"Cannot {verb} the local graph {path}: {error.strerror}.") from None
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB:
            raise ConfigError(
                f"{path} is not a local graph: it is not an SQLite database."
            ) from None
        if getattr(error, "sqlite_errorname", "").startswith("SQLITE_CORRUPT"):
            raise damaged(path, str(error)) from None
        raise ConfigError(f"Cannot {verb} the local graph {path}: {error}.") from None


def damaged(path: Path, finding: str) -> ConfigError:
    return ConfigError(f"{path} is damaged: {finding}. {how_to_salvage(path)}")


def how_to_salvage(path: Path) -> str:
    return f"To recover the rows that it holds, run: graphferry salvage {quote(str(path))} NEW.db"
