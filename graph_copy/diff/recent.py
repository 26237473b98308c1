"""The rows of a graph that change after a moment."""

from collections.abc import Iterator
from itertools import compress

from graph_core.exact_json import Object
from graph_core.graph import Graph, Span, Stamp
from graph_core.schema import REFRESHED_AT
from source_graphql.plan import Read


class Recent:
    """The moment is that of its making. It needs a server that stamps its rows."""

    def __init__(self, graph: Graph, reads: list[Read]) -> None:
        self._since = graph.now()
        # The server's clock shows whole seconds, and rows can be stamped ahead of it.
        self._known = {
            hash((read.model.name, stamp))
            for read, stamp, _ in self._versions(graph, reads, stamps_only=True)
        }

    def rows(self, graph: Graph, reads: list[Read]) -> Iterator[tuple[Read, Object]]:
        for read, stamp, row in self._versions(graph, reads, stamps_only=False):
            if hash((read.model.name, stamp)) not in self._known:
                yield read, row

    def _versions(
        self, graph: Graph, reads: list[Read], *, stamps_only: bool
    ) -> Iterator[tuple[Read, Stamp, Object]]:
        stamped = [read for read in reads if REFRESHED_AT in read.model.fields]
        news = {REFRESHED_AT: {"_gte": self._since.isoformat()}}
        for read in compress(stamped, graph.exists([(r.model.name, news) for r in stamped])):
            for page in read.scan.pages(Span(), self._since, stamps_only=stamps_only):
                for stamp, row in zip(page.stamps, page.rows, strict=True):
                    yield read, stamp, row
