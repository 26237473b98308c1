"""Deletes the rows that a complete run did not write."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress, groupby, islice
from operator import itemgetter

from destination_graph.origins import is_phantom
from destination_graph.row_parser import RowParser
from destination_graph.stale import Link, StaleRows
from destination_graph.targets import Targets
from graph_core import exact_json
from graph_core.errors import RowError
from graph_core.exact_json import Object
from graph_core.graph import Condition, Graph, Span
from graph_core.rows import Key, Row, key_in, token
from graph_core.schema import ORIGIN, Model

# A chain within one model frees a row a round, so a longer one is cut as a cycle is.
_ROUNDS_BEFORE_CUTTING = 10


@dataclass(frozen=True)
class Scope:
    """The rows that may be deleted."""

    origin: str | None = None
    """Without one, rows of any origin, and phantoms."""
    kept_origins: Collection[str] = ()

    @property
    def where(self) -> Condition:
        return {} if self.origin is None else {ORIGIN: {"_eq": self.origin}}

    def has(self, origin: str | None) -> bool:
        return self.origin in (None, origin) and origin not in self.kept_origins

    def guard(self, row: Object) -> Condition:
        """Fails for a row that has been taken over since. Not every dialect can test `_nin`."""
        if not (self.kept_origins and ORIGIN in row):
            return self.where
        return {ORIGIN: {"_is_null": True} if row[ORIGIN] is None else {"_eq": row[ORIGIN]}}


class Pruner:
    def __init__(self, graph: Graph, scope: Scope, page_size: int) -> None:
        self.models: set[str] = set()
        """Those in which the run has written a row."""
        self.origins: set[str | None] = set()
        """Those met while looking for stale rows, if some are to be kept."""
        self.stale = StaleRows()
        self._graph, self._schema, self._scope, self._size = graph, graph.schema, scope, page_size
        self._keys = RowParser(self._schema, drop_unknown=False)
        self._targets = Targets(self._schema)
        self._knows_links = False

    def keep(self, row: Row) -> None:
        self.models.add(row.model)
        given = (name for name in self._schema.models[row.model].references if name in row.values)
        self.stale.note_written(row.model, token(row.model, row.key), given, is_phantom=row.phantom)
        for model, key in self._targets.unseen(row):
            self.stale.note_written(model, key)

    def find_stale(self, names: Collection[str]) -> None:
        scope = self._scope
        for model in self._populated(names, scope.where):
            if not model.key:
                continue  # No copy can have written it.
            scan = self._graph.scan(model, where=scope.where, keys_only=not scope.kept_origins)
            for page in scan.pages(Span()):
                found = (
                    (self._token(model, row), stamp.id, exact_json.encode(scope.guard(row)))
                    for row, stamp in zip(page.rows, page.stamps, strict=True)
                    if row.get(ORIGIN) not in scope.kept_origins
                )
                self.stale.note_found(model.name, found)
                self.origins.update(row.get(ORIGIN) for row in page.rows)

    def spare_needed(self) -> None:
        """Reads all that may refer to a stale row, so that the doomed ones are known beforehand."""
        self._knows_links = True
        self.stale.forget_links()
        stale = self.stale.counts(needed=False) + self.stale.counts(needed=True)
        for model in self._populated(self._targets.leading_to(stale), {}):
            for page in self._graph.scan(model).pages(Span()):
                others = (row for row in page.rows if not self._scope.has(row.get(ORIGIN)))
                self.stale.forget(self._token(model, row) for row in others)
                self.stale.note_links(link for row in page.rows for link in self._links(model, row))
        self.stale.mark_needed()

    def delete(self) -> Iterator[tuple[str, int]]:
        """Deletes the doomed rows that nothing else refers to, and tells of each page."""
        yield from self._rounds(_ROUNDS_BEFORE_CUTTING)
        left = self.stale.counts(needed=False)
        if left and (self._knows_links or any(self._cuttable(name, left) for name in left)):
            self.spare_needed()  # Afresh, since a row that is cut must not turn out to stay.
            self._cut_links()
        yield from self._rounds(left.total())

    def _rounds(self, most: int) -> Iterator[tuple[str, int]]:
        for _ in range(most):
            before = self.stale.counts(needed=False)
            for name in filter(before.get, reversed(self._schema.order)):
                for guard, keys in self.stale.free_pages(name, self._size):
                    model, where = self._schema.models[name], exact_json.decode(guard)
                    held = self._graph.delete_unreferenced(model, list(keys), where)
                    if gone := keys.keys() - held:
                        self.stale.forget(keys[row_id] for row_id in gone)
                        yield name, len(gone)
            if self.stale.counts(needed=False) == before:
                return

    def _cut_links(self) -> None:
        """Keys form no cycle, so with their other references cleared, doomed rows form none."""
        for name, links in groupby(self.stale.links_among_doomed(), itemgetter(0)):
            model = self._schema.models[name]
            rows = (
                Row(name, key_in(self._schema, key), {reference: None})
                for _, key, reference in links
                if reference not in model.key
            )
            while page := list(islice(rows, self._size)):
                with suppress(RowError):  # The reference is required. Its cycle may have another.
                    self._graph.write(model, page)
        self.stale.forget_links()

    def _cuttable(self, name: str, targets: Collection[str]) -> bool:
        model = self._schema.models[name]
        return any(
            r.model in targets and r.name not in model.key for r in model.references.values()
        )

    def _populated(self, names: Collection[str], where: Condition) -> list[Model]:
        models = [model for name, model in self._schema.models.items() if name in names]
        return list(compress(models, self._graph.exists([(m.name, where) for m in models])))

    def _links(self, model: Model, row: Object) -> Iterator[Link]:
        referrer = self._token(model, row)
        for name, reference in model.references.items():
            if row.get(name) is not None:
                key = self._keys.key(reference.model, row[name])
                for target in self._targets.behind(reference.model, key):
                    yield Link(referrer, is_phantom(row), name, target)

    def _token(self, model: Model, row: Object) -> bytes:
        key: Key = self._keys.key(model.name, {n: row[n] for n in model.key}) if model.key else ()
        return token(model.name, key)
