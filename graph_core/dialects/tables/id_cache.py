"""A cache that threads can share: bounded in memory, with the overflow on disk."""

import sqlite3
from collections.abc import Collection
from contextlib import suppress
from threading import Lock
from typing import Generic, TypeVar

from graph_core import scratch

Key = TypeVar("Key", str, bytes)
Value = TypeVar("Value", str, bytes)

MAX_CACHED_BYTES = 32 << 20
_TABLE = "create table cache (key primary key, value) without rowid"


class Cache(Generic[Key, Value]):
    """Keeps two generations of entries in memory, and older ones on disk, since a miss is slow."""

    def __init__(self, most_in_memory: int) -> None:
        self._half = most_in_memory // 2
        self._lock = Lock()
        self.clear()

    def clear(self) -> None:
        with self._lock:
            self._young: dict[Key, Value] = {}
            self._old: dict[Key, Value] = {}
            self._young_bytes = 0
            self._disk: sqlite3.Connection | None = None

    def find(self, keys: Collection[Key]) -> list[Value | None]:
        """Returns each key's value, or None where it has none."""
        found = list(map(self._young.get, keys))
        if None not in found:
            return found
        missing = (key for key, value in zip(keys, found, strict=True) if value is None)
        older = {k: value for k in missing if (value := self._old.get(k) or self._from_disk(k))}
        self.update(older)
        return list(map(older.get, keys, found))

    def update(self, entries: dict[Key, Value]) -> None:
        if self._is_full():
            self._age()
        self._young.update(entries)
        self._young_bytes += sum(map(len, entries)) + sum(map(len, entries.values()))

    def _is_full(self) -> bool:
        return len(self._young) >= self._half or self._young_bytes * 2 >= MAX_CACHED_BYTES

    def _from_disk(self, key: Key) -> Value | None:
        found = None
        if disk := self._disk:
            with self._lock, suppress(sqlite3.Error):
                found = disk.execute("select value from cache where key = ?", (key,)).fetchone()
        return found[0] if found else None

    def _age(self) -> None:
        with self._lock:
            if not self._is_full():
                return  # Another thread has just done it.
            evicted, self._old, self._young = self._old, self._young, {}
            self._young_bytes = 0
            try:
                if evicted:
                    self._disk = self._disk or scratch.database(_TABLE)
                    insert = "insert or replace into cache values (?, ?)"
                    self._disk.executemany(insert, sorted(evicted.items()))
            except sqlite3.Error:
                self._disk = None  # With no room on disk, the server is asked instead.
