"""Records the keys under which plain rows were stored, where a database changes or folds keys."""

from collections.abc import Iterable
from threading import Lock
from typing import NamedTuple

from graph_core import scratch
from graph_core.dialects.tables.write.classify_errors import collision
from graph_core.model.rows import Key, token


class Stored(NamedTuple):
    """One row's key as it was given, and as stored before and after the write."""

    given: Key
    before: Key | None
    """The key of the row that the write replaced."""
    after: Key


class WrittenKeys:
    """Detects two keys that land on one row, as when a database treats `Bob` and `bob` as equal."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._db = scratch.database(
            "create table written (stored blob primary key, given blob) without rowid"
        )

    def note(self, model: str, writes: Iterable[Stored]) -> None:
        """Records the writes. Raises if one went to a row that was written under another key."""
        with self._lock:
            for write in writes:
                given = token(model, write.given)
                stored = [token(model, key) for key in {write.before, write.after} if key]
                if any(self._given(key) not in (None, given) for key in stored):
                    raise collision(model)
                rows = ((key, given) for key in stored)
                self._db.executemany("insert or replace into written values (?, ?)", rows)

    def has(self, stored: bytes) -> bool:
        with self._lock:
            return self._given(stored) is not None

    def _given(self, stored: bytes) -> bytes | None:
        found = self._db.execute("select given from written where stored = ?", (stored,)).fetchone()
        return found[0] if found else None
