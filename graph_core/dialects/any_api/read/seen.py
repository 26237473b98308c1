"""Remembers which rows of a list have been read."""

import sqlite3
from collections.abc import Iterable

from graph_core import scratch

_MOST_IN_MEMORY = 20_000
_PER_STATEMENT = 500


class Seen:
    """A set of rows' identities. A large one moves to disk, so that memory stays flat."""

    def __init__(self) -> None:
        self._recent: set[bytes] = set()
        self._db: sqlite3.Connection | None = None

    def __contains__(self, identity: bytes) -> bool:
        return identity in self._recent or bool(self._stored([identity]))

    def add(self, identities: Iterable[bytes]) -> set[bytes]:
        """Adds the identities, and returns those that are new."""
        new = set(identities) - self._recent
        new -= self._stored(list(new))
        self._recent |= new
        if len(self._recent) > _MOST_IN_MEMORY:
            self._db = self._db or scratch.database(
                "create table seen (id primary key) without rowid"
            )
            self._db.executemany("insert into seen values (?)", zip(sorted(self._recent)))
            self._recent.clear()
        return new

    def _stored(self, identities: list[bytes]) -> set[bytes]:
        found: set[bytes] = set()
        for start in range(0, len(identities), _PER_STATEMENT) if self._db else ():
            assert self._db
            some = identities[start : start + _PER_STATEMENT]
            query = f"select id from seen where id in ({','.join('?' * len(some))})"
            found.update(identity for (identity,) in self._db.execute(query, some))
        return found
