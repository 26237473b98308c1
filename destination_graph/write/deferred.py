"""Entries that wait on disk for the end of the input."""

from collections.abc import Iterator
from itertools import dropwhile, takewhile

from destination_graph.records.entries import Entry
from graph_core import exact_json, scratch

Sized = tuple[Entry, int]


class DeferredEntries:
    def __init__(self) -> None:
        # A database with no name is a private file that is gone however the process ends.
        self._db = scratch.database("create table waiting (at real, entry blob)")
        self.is_empty = True

    def add(self, entry: Entry, at: float = 0) -> None:
        self._db.execute("insert into waiting values (?, ?)", (at, exact_json.encode(entry)))
        self.is_empty = False

    def __iter__(self) -> Iterator[Sized]:
        """Entries with their sizes, by `at` and then in the order in which they came."""
        for (stored,) in self._db.execute("select entry from waiting order by at, rowid"):
            yield Entry(**exact_json.decode(stored)), len(stored)

    def split_before(self, operation: str) -> tuple[Iterator[Sized], Iterator[Sized]]:
        """The entries before the first such operation, and all the others."""

        def is_earlier(item: Sized) -> bool:
            return item[0].operation != operation

        return takewhile(is_earlier, self), dropwhile(is_earlier, self)
