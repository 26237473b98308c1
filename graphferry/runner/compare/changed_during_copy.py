"""Finds the rows that have changed since a moment. A graph with no cursor field shows none."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import compress
from typing import Self

from graph_core import scratch
from graph_core.dialects.cursors import changed_since
from graph_core.dialects.interface import Graph, Span
from graph_core.exact_json import JsonObject
from source_graphql import Read


@dataclass(frozen=True)
class Moment:
    """A point in time on one graph's server."""

    time: datetime
    """By the server's clock."""
    earlier: Container[int] = ()
    """Row versions from before: that clock shows whole seconds, and stamps can be ahead of it."""

    @classmethod
    def now(cls, graph: Graph, reads: list[Read]) -> Self:
        time = graph.now()
        return cls(time, {v for _, _, v in _versions(graph, reads, time, stamps_only=True)})

    def rows_since(self, graph: Graph, reads: list[Read]) -> Iterator[tuple[Read, JsonObject]]:
        for read, row, version in _versions(graph, reads, self.time, stamps_only=False):
            if version not in self.earlier:
                yield read, row


class KeySet:
    """A set of keys, on disk."""

    def __init__(self) -> None:
        self._db = scratch.database("create table keys (key blob primary key) without rowid")

    def update(self, keys: Iterable[bytes]) -> None:
        self._db.executemany("insert or ignore into keys values (?)", ((key,) for key in keys))

    def __contains__(self, key: bytes) -> bool:
        return bool(self._db.execute("select 1 from keys where key = ?", (key,)).fetchone())


@dataclass(frozen=True)
class CopyStart(Moment):
    """When a copy began, on the source's server."""

    at_destination: Moment | None = None
    """For a mirror, the same moment on the destination's server."""
    keys: KeySet = field(default_factory=KeySet)
    """For a mirror, the keys that the source's rows then had, as the destination has them."""


def _versions(
    graph: Graph, reads: list[Read], since: datetime, *, stamps_only: bool
) -> Iterator[tuple[Read, JsonObject, int]]:
    stamped = [read for read in reads if read.model.cursor]
    has_news = graph.exists([(r.model.name, changed_since(r.model, since)) for r in stamped])
    for read in compress(stamped, has_news):
        for page in read.scan.pages(Span(), since, stamps_only=stamps_only):
            for stamp, row in zip(page.stamps, page.rows, strict=True):
                yield read, row, hash((read.model.name, stamp))
