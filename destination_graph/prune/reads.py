"""Reads the rows that pruning has to look at, and as few others as the graph allows."""

from collections.abc import Collection, Iterable, Iterator
from itertools import compress

from destination_graph.config import DestinationConfig
from destination_graph.prune.scope import Scope
from destination_graph.prune.stale_index import StaleRows
from destination_graph.records.references import ReferencedRows
from destination_graph.write.stored_rows import StoredRows
from graph_core.dialects.interface import Condition, Graph, Indexed, Page, Span
from graph_core.dialects.scans import pages_by_id, referrer_probes
from graph_core.exact_json import JsonObject
from graph_core.model.schema import Model

# With more stale rows, it is quicker to read the referring models whole.
_MOST_LOOKED_UP = 1000

Found = tuple[Model, JsonObject, str]
"""A row with its model and its id."""


class Reads:
    """Finds the rows that may be stale, and those that may refer to a stale one."""

    def __init__(self, config: DestinationConfig, graph: Graph, stored: StoredRows) -> None:
        self._graph, self._models = graph, graph.schema.models
        self._changes, self._stored = config.mirror_changes, stored

    def candidates(self, names: Collection[str], scope: Scope) -> Iterator[Found]:
        """Yields every row of these models that the run may have left out."""
        unread = []
        for model in (model for name, model in self._models.items() if name in names):
            table = self._stored.tables.get(model.name)
            if changes := self._changes.get(model.name):
                yield from _rows_in(model, pages_by_id(self._graph, model, changes.stale))
            # A new key may have respelt a stored one, as `bob` does `Bob`. That row must stay.
            elif table and table.is_current and not (model.is_plain and table.has_new_rows):
                yield from ((model, *found) for found in table.unmet())
            else:
                unread.append((model.name, scope.where))
        # A foreign key names its row by a column, such as the id, that need not be in the key.
        named = {link.model for model in self._models.values() for link in model.foreign_keys}
        for model, where in self._populated(unread):
            keys_only = not (scope.kept_origins or model.is_plain or model.name in named)
            scan = self._graph.scan(model, where=where, keys_only=keys_only)
            yield from _rows_in(model, scan.pages(Span()))

    def referrers(
        self, stale: StaleRows, targets: ReferencedRows
    ) -> Iterator[tuple[Model, list[JsonObject]]]:
        """Yields pages that have, among others, every row that refers to a stale one."""
        counts = stale.counts(needed=False) + stale.counts(needed=True)
        if isinstance(self._graph, Indexed) and counts.total() <= _MOST_LOOKED_UP:
            probes = referrer_probes(self._graph, {name: stale.ids(name) for name in counts})
        else:
            probes = [(name, {}) for name in sorted(targets.leading_to(counts))]
        for model, where in self._populated(probes):
            for page in self._graph.scan(model, where=where).pages(Span()):
                yield model, page.rows

    def _populated(self, probes: list[tuple[str, Condition]]) -> list[tuple[Model, Condition]]:
        found = compress(probes, self._graph.exists(probes))
        return [(self._models[name], where) for name, where in found]


def _rows_in(model: Model, pages: Iterable[Page]) -> Iterator[Found]:
    for page in pages:
        yield from ((model, row, s.id) for row, s in zip(page.rows, page.stamps, strict=True))
