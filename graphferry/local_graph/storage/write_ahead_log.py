"""Uses a write-ahead log while a graph is being written, and leaves a plain file afterwards.

The log nearly doubles the speed of a large copy. But a file that is left in that mode cannot be
opened on read-only media, and merely reading it makes files beside it.
"""

import random
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from graphferry.local_graph.errors import StatusError
from graphferry.local_graph.storage import graph_file

# Ids are random, so each batch touches pages all over the file. A long log merges those writes.
MAX_LOG_BYTES = 256 * 2**20
_CLOSE_ATTEMPTS = 3
_MERGE_SECONDS = 600


class WriteAheadLog:
    """Turns a connection's log on, limits its size, and merges it into the file."""

    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self._path = path.resolve()
        self._log = graph_file.sibling(path, "-wal")
        self._connection = connection
        self.file_id = graph_file.file_id(path)
        connection.execute("PRAGMA wal_autocheckpoint = 0")
        connection.execute(f"PRAGMA journal_size_limit = {MAX_LOG_BYTES}")

    def prepare_to_write(self) -> None:
        graph_file.check_in_place(self._path, self.file_id)
        self._connection.execute("PRAGMA journal_mode = WAL").fetchall()
        # SQLite's own checkpoints wait for nobody, so with several writers the log never restarts.
        with suppress(FileNotFoundError):
            if self._log.stat().st_size > MAX_LOG_BYTES:
                self._connection.execute("PRAGMA wal_checkpoint(RESTART)").fetchall()

    def merge(self, seconds: float) -> bool:
        """Moves the log into the file. False if other processes were in the way for that long."""
        deadline = time.monotonic() + seconds
        # SQLite merges on closing too, but does not tell when that fails.
        while self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]:
            if time.monotonic() > deadline:
                return False
            time.sleep(random.uniform(0, 0.02))
        return True

    def merge_all(self) -> None:
        """Merges the whole log, or raises: the file alone must hold all that was committed."""
        try:
            reason = None if self.merge(_MERGE_SECONDS) else "another process keeps it busy"
        except sqlite3.Error as error:
            reason = str(error)
        graph_file.check_in_place(self._path, self.file_id)
        if reason:
            raise StatusError(
                500,
                f"Its log could not be merged into it: {reason}. The file is not whole without "
                f"{self._log.name}, so keep the two together. Make room on the disk if it is "
                "full, and run the command again.",
            )

    def close(self) -> None:
        """Closes the connection, and turns the log off unless another process has the file open."""
        was_logging = self._log.exists() and graph_file.file_id(self._path) == self.file_id
        self._connection.close()
        for _ in range(_CLOSE_ATTEMPTS if was_logging else 0):
            with suppress(sqlite3.Error), closing(graph_file.connect(self._path, wait=0)) as last:
                last.execute("PRAGMA journal_mode = DELETE").fetchall()
                return
            # Two that close together are in each other's way.
            time.sleep(random.uniform(0, 0.02))
