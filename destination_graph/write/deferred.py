"""Keeps on disk the entries that must wait for the end of the input."""

from collections.abc import Iterator

from destination_graph.records.entries import Entry
from graph_core import exact_json, scratch

Sized = tuple[Entry, int]


class DeferredEntries:
    """A queue of entries in a temporary database, ordered by their `at`."""

    def __init__(self) -> None:
        self._db = scratch.database("create table waiting (at real, entry blob)")
        self.is_empty = True

    def add(self, entry: Entry, at: float = 0) -> None:
        self._db.execute("insert into waiting values (?, ?)", (at, exact_json.encode(entry)))
        self.is_empty = False

    def __iter__(self) -> Iterator[Sized]:
        """Entries with their sizes, by `at` and then in the order in which they came."""
        for (stored,) in self._db.execute("select entry from waiting order by at, rowid"):
            yield Entry(**exact_json.decode(stored)), len(stored)
