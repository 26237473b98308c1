"""Finds the rows that have changed since a moment. A graph with no cursor field shows none."""

from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import compress
from time import monotonic
from typing import Self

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


@dataclass(frozen=True)
class CopyStart(Moment):
    """When a copy began, on the source's server."""

    tick: float = field(default_factory=monotonic)
    """The same moment on this machine."""
    rows: dict[str, int] = field(default_factory=dict)
    """For a mirror, how many rows each model had, where the server can tell."""

    def counted(self, graph: Graph, reads: list[Read]) -> Self:
        names = [read.model.name for read in reads if read.model.cursor]
        counts = zip(names, graph.count([(name, {}) for name in names]), strict=True)
        return replace(self, rows={name: count for name, count in counts if count})

    def most_deleted(self, graph: Graph, changed: Counter[str]) -> Counter[str]:
        """How many rows of each model can have gone since, if every changed row were a new one."""
        counts = zip(self.rows, graph.count([(name, {}) for name in self.rows]), strict=True)
        return Counter({m: self.rows[m] + changed[m] - now for m, now in counts if now is not None})


def _versions(
    graph: Graph, reads: list[Read], since: datetime, *, stamps_only: bool
) -> Iterator[tuple[Read, JsonObject, int]]:
    stamped = [read for read in reads if read.model.cursor]
    has_news = graph.exists([(r.model.name, changed_since(r.model, since)) for r in stamped])
    for read in compress(stamped, has_news):
        for page in read.scan.pages(Span(), since, stamps_only=stamps_only):
            for stamp, row in zip(page.stamps, page.rows, strict=True):
                yield read, row, hash((read.model.name, stamp))
