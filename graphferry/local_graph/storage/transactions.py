"""Runs transactions on a file, one at a time, and turns SQLite's failures into API errors."""

import math
import re
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Self, TypeVar

from graphferry.local_graph.errors import QueryError, StatusError
from graphferry.local_graph.storage import copy_history, damage, graph_file
from graphferry.local_graph.storage.collations import COLLATIONS
from graphferry.local_graph.storage.copy_history import CopyRecord
from graphferry.local_graph.storage.write_ahead_log import WriteAheadLog

READ_SECONDS = 60
_STEPS_BETWEEN_CHECKS = 1_000_000
_OVER_A_LIMIT = re.compile("too (many|large|big|deep|complex)|stack overflow|recursion limit", re.I)
_SETTINGS = """
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA foreign_keys = ON;
    PRAGMA secure_delete = ON; -- Or the file would keep the originals that a mask replaced.
    PRAGMA trusted_schema = OFF;
    PRAGMA temp_store = MEMORY;
    PRAGMA cache_size = -16384;
    PRAGMA busy_timeout = 200;
"""
# In KiB. Writes land all over each index, so they gain from a larger cache than reads do.
_CACHE_FOR_WRITES = "PRAGMA cache_size = -131072"

Result = TypeVar("Result")
Work = Callable[[sqlite3.Connection], Result]


class Database:
    """An open file, which records every write as part of `copy`. Leaving the context closes it."""

    def __init__(self, path: Path, copy: CopyRecord | None, settings: str = "") -> None:
        self._path, self._copy = path, copy
        self._has_written = False
        self._lock = threading.Lock()
        self._stopping = False
        self._deadline = math.inf
        with graph_file.explained(path, "open"):
            self._connection = connection = graph_file.connect(path)
            connection.executescript(f"{_SETTINGS}; {settings}")
            self._log = WriteAheadLog(path, connection)
        connection.set_progress_handler(self._should_abort, _STEPS_BETWEEN_CHECKS)
        connection.create_function("unicode_lower", 1, _lower, deterministic=True)
        for name, compare in COLLATIONS.items():
            connection.create_collation(name, compare)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        with self._lock, closing(self._log):
            self._connection.set_progress_handler(None, 0)
            if self._has_written and failure:
                with suppress(sqlite3.Error):
                    self._log.merge(0)
            elif self._has_written:
                with graph_file.explained(self._path, "finish"):
                    damage.store_checksums(self._connection)
                    self._log.merge_all()

    def transact(self, work: Work[Result], *, writes: bool) -> Result:
        """Runs `work`, again from the start for as long as another process holds the lock."""
        deadline = time.monotonic() + graph_file.LOCK_WAIT_SECONDS
        while not self._stopping:
            try:
                with self._lock:
                    return self._attempt(work, writes)
            except sqlite3.Error as error:
                if not _name(error).startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                    raise _translated(error) from None
                # SQLite does not wait by itself for every kind of lock.
                time.sleep(0.002)
        raise StatusError(503, "The local graph is closing.")

    def stop(self) -> None:
        """Makes running and waiting transactions give up."""
        self._stopping = True

    def _attempt(self, work: Work[Result], writes: bool) -> Result:
        self._deadline = math.inf if writes else time.monotonic() + READ_SECONDS
        if writes:
            self._log.prepare_to_write()
        if writes and not self._has_written:
            self._connection.execute(_CACHE_FOR_WRITES)
            # The file itself must say that it is being written, as it may be parted from its log.
            self._commit(lambda _: None, writes)
            self._has_written = True
            self._log.merge(0)
        return self._commit(work, writes)

    def _commit(self, work: Work[Result], writes: bool) -> Result:
        try:
            self._connection.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
            if writes:
                self._record_write()
            result = work(self._connection)
            self._connection.commit()
            return result
        finally:
            self._connection.rollback()

    def _record_write(self) -> None:
        """Updates the copy's record. Every write does, since another copy may have removed it."""
        graph_file.upgrade(self._connection)
        if copy := self._copy:
            damage.clear_checksums(self._connection)
            finished = copy.finished and copy_history.now()
            copy_history.note(self._connection, replace(copy, finished=finished))

    def _should_abort(self) -> bool:
        return self._stopping or time.monotonic() > self._deadline


def _lower(text: str | None) -> str | None:
    return text and text.lower()


def _name(error: sqlite3.Error) -> str:
    return getattr(error, "sqlite_errorname", "")


def _translated(error: sqlite3.Error) -> QueryError | StatusError:
    name = _name(error)
    if name.startswith("SQLITE_READONLY"):
        return QueryError("The local graph's file, or its folder, is read-only.", "read-only")
    if name.startswith("SQLITE_BUSY"):
        return StatusError(503, "Another process keeps the local graph locked. Try again.")
    if name == "SQLITE_INTERRUPT":
        return StatusError(504, f"The query was stopped. The limit is {READ_SECONDS} seconds.")
    if name == "SQLITE_FULL":
        return StatusError(507, "The disk that holds the local graph is full.")
    if _OVER_A_LIMIT.search(str(error)):
        return StatusError(413, f"The request or its reply is too much for SQLite: {error}.")
    return StatusError(500, f"The local graph's file cannot be used: {error}.")
