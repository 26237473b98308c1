"""A write-ahead log while a graph is being written, and a plain file at rest.

The log nearly doubles the speed of a large copy. But a file that is left in that mode cannot be
opened on read-only media, and merely reading it makes files beside it.
"""

import random
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from local_graph import store

# Ids are random, so each batch touches pages all over the file. A long log merges those writes.
MAX_LOG_BYTES = 256 * 2**20
_SETTLE_ATTEMPTS = 3


class Journal:
    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self._path = path.resolve()
        self._log = store.sibling(path, "-wal")
        self._connection = connection
        connection.execute("PRAGMA wal_autocheckpoint = 0")
        connection.execute(f"PRAGMA journal_size_limit = {MAX_LOG_BYTES}")

    def prepare_to_write(self) -> None:
        self._connection.execute("PRAGMA journal_mode = WAL").fetchall()
        # SQLite's own checkpoints wait for nobody, so with several writers the log never restarts.
        with suppress(FileNotFoundError):
            if self._log.stat().st_size > MAX_LOG_BYTES:
                self._connection.execute("PRAGMA wal_checkpoint(RESTART)").fetchall()

    def close(self) -> None:
        """Only the last to close can leave the log's mode. Until then, nothing is at risk."""
        was_logging = self._log.exists()
        self._connection.close()
        for _ in range(_SETTLE_ATTEMPTS if was_logging else 0):
            with suppress(sqlite3.Error), closing(store.connect(self._path, wait=0)) as connection:
                connection.execute("PRAGMA journal_mode = DELETE").fetchall()
                return
            # Two that close together are in each other's way.
            time.sleep(random.uniform(0, 0.02))
