"""Finds the rows that a run did not write, and deletes them, referring rows first."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import groupby, islice
from operator import itemgetter

from destination_graph.config import DestinationConfig
from destination_graph.prune.links import Links
from destination_graph.prune.reads import Reads
from destination_graph.prune.scope import Scope, origin_of
from destination_graph.prune.stale_index import StaleRow, StaleRows
from destination_graph.write.cycles import ordered_groups
from destination_graph.write.plain_tables import PlainTableWriter
from destination_graph.write.stored_rows import StoredRows
from graph_core import exact_json
from graph_core.dialects.interface import Graph, Ids, Relational
from graph_core.errors import RowError
from graph_core.exact_json import JsonObject
from graph_core.model.rows import Row, key_of_token, token
from graph_core.model.schema import Model

# A chain within one model frees a row a round, so a longer one is sorted in memory instead.
_ROUNDS = 10


class Pruner:
    """Notes each row that is written, and then deletes the others that are in its scope."""

    def __init__(self, config: DestinationConfig, graph: Graph, scope: Scope) -> None:
        self.origins: set[str | None] = set()
        """The origins met while looking for stale rows, if some are to be kept."""
        self.stale, self.stored = StaleRows(), StoredRows(config, graph)
        self._graph, self._schema, self._scope = graph, graph.schema, scope
        self._size, self._reads = config.reset_page_size, Reads(config, graph, self.stored)
        self._models: set[str] = set()
        self._links = Links(self._schema)
        self._knows_links = False

    @property
    def models(self) -> set[str]:
        """The models in which the run has written a row, or found it unchanged."""
        return self._models | {n for n, t in self.stored.tables.items() if t.count_unchanged()}

    def keep(self, row: Row) -> None:
        """Notes a written row, and the rows that it refers to, as not stale."""
        self._models.add(row.model)
        key, links = token(row.model, row.key), self._links
        self.stale.note_written(row.model, key, links.set_by(row), is_phantom=row.phantom)
        for model, target in links.targets.unseen(row):
            self.stale.note_written(model, target)
        for alias in links.parents_of(row):
            self.stale.note_written("", alias)
        if self._schema.is_plain(row.model):
            self.stale.note_taken(links.aliases_of(row))

    def find_stale(self, names: Collection[str]) -> None:
        # No copy can have written a row that has no key.
        keyed = [name for name in names if self._has_key(name)]
        for model, row, row_id in self._reads.candidates(keyed, self._scope):
            self._note_if_stale(model, row, row_id)
        self.origins.update(*(table.origins for table in self.stored.tables.values()))

    def spare_needed(self) -> None:
        """Marks the stale rows that others need, by reading all that may refer to one."""
        self._knows_links = True
        self.stale.forget_links()
        links = self._links
        for model, rows in self._reads.referrers(self.stale, links.targets):
            others = (row for row in rows if not self._scope.has(origin_of(model, row)))
            self.stale.forget(links.token(model, row) for row in others)
            self.stale.note_links(link for row in rows for link in links.from_row(model, row))
        # As with a written row, what an unchanged one refers to is part of the copy.
        found = (link for link in self.stale.links() if not self._schema.is_plain(link[1]))
        self.stale.forget({key for referrer, _, key in found if self.stored.is_unchanged(referrer)})
        self.stale.mark_needed()

    def delete(self, blocked: PlainTableWriter | None = None) -> Iterator[tuple[str, int]]:
        """Deletes the deletable rows, and yields a model and a count for each page.

        `blocked` has writes that stale rows may be in the way of, and whose old rows may hold some.
        """
        yield from self._delete_free()
        if blocked is None:
            return
        is_blocked = blocked.retry()
        held = self._still_deletable()
        if not is_blocked:
            yield from self._delete_free()
        elif blocked.exchange(_ids(held)):
            yield from self._forget(self._still_deletable())

    def _delete_free(self) -> Iterator[tuple[str, int]]:
        yield from self._rounds()
        left = self.stale.counts(needed=False)
        if left and (self._knows_links or any(self._may_loop(name, left) for name in left)):
            self.spare_needed()  # Afresh, since a row that is cut must not turn out to stay.
            self._cut_links()
            for page in self._pages_in_order():
                yield from self._delete_page(page)

    def _still_deletable(self) -> list[StaleRow]:
        """The deletable plain rows, less those whose key a late write turns out to have."""
        models = self._schema.models
        plain = [row for row in self.stale.deletable() if models[row.model].is_plain]
        written = {row.key for row in plain if self._is_written(models[row.model], row.key)}
        self.stale.forget(written)
        return [row for row in plain if row.key not in written]

    def _note_if_stale(self, model: Model, row: JsonObject, row_id: str) -> None:
        key, origin = self._links.token(model, row), origin_of(model, row)
        self.origins.add(origin)
        if origin not in self._scope.kept_origins and not self._is_written(model, key):
            guard = exact_json.encode(self._scope.guard(model, origin))
            aliases = self._links.aliases_of(Row(model.name, (None,) * len(model.key), row))
            self.stale.note_stale(model.name, key, row_id, guard, aliases)

    def _is_written(self, model: Model, key: bytes) -> bool:
        """Whether the run wrote this key. The graph may have stored it in another format."""
        if self.stale.is_written(key) or self.stored.is_unchanged(key):
            return True
        graph = self._graph
        return model.is_plain and isinstance(graph, Relational) and graph.has_written(key)

    def _rounds(self) -> Iterator[tuple[str, int]]:
        """Deletes the rows that nothing refers to, again and again as that frees others."""
        for _ in range(_ROUNDS):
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

    def _pages_in_order(self) -> Iterator[list[StaleRow]]:
        """Pages of deletable rows, each row with or after its referrers, and each cycle whole."""
        page: list[StaleRow] = []
        for group in ordered_groups(self.stale.deletable(), self.stale.referrers):
            if len(kinds := set(map(self._page_kind, group))) > 1:
                continue
            if page and (len(page) >= self._size or self._page_kind(page[0]) not in kinds):
                yield page
                page = []
            page += group
        if page:
            yield page

    def _page_kind(self, row: StaleRow) -> tuple[str, bytes] | None:
        """What the rows of one request must share. Rows of any plain models can go together."""
        return None if self._schema.is_plain(row.model) else (row.model, row.guard)

    def _delete_page(self, page: list[StaleRow]) -> Iterable[tuple[str, int]]:
        ids, model = _ids(page), self._schema.models[page[0].model]
        if model.is_plain:
            assert isinstance(self._graph, Relational)
            held = self._graph.delete_together(ids)
        else:
            where = exact_json.decode(page[0].guard)
            held = {model.name: self._graph.delete_unreferenced(model, ids[model.name], where)}
        kept = {(name, row_id) for name, row_ids in held.items() for row_id in row_ids}
        return self._forget([row for row in page if (row.model, row.id) not in kept])

    def _forget(self, gone: list[StaleRow]) -> Iterable[tuple[str, int]]:
        self.stale.forget(row.key for row in gone)
        return Counter(row.model for row in gone).items()

    def _cut_links(self) -> None:
        """Breaks cycles among deletable rows, by clearing their references outside their keys."""
        schema = self._schema
        for name, found in groupby(self.stale.links_among_deletable(), itemgetter(0)):
            model = schema.models[name]
            links = ((key, link) for _, key, link in found if _can_be_cut(model, link))
            while page := list(islice(links, self._size)):
                rows = [Row(name, key_of_token(schema, key), {link: None}) for key, link in page]
                with suppress(RowError):  # The link is required. Its cycle may have another.
                    self._graph.write(model, rows)
                    self.stale.note_cut(page)

    def _may_loop(self, name: str, among: Collection[str]) -> bool:
        model = self._schema.models[name]
        return any(r.model in among and r.name not in model.key for r in model.references.values())

    def _has_key(self, name: str) -> bool:
        return name in self._schema.models and bool(self._schema.models[name].key)


def _ids(rows: Iterable[StaleRow]) -> Ids:
    ids: Ids = {}
    for row in rows:
        ids.setdefault(row.model, []).append(row.id)
    return ids


def _can_be_cut(model: Model, link: str) -> bool:
    return link in model.references and link not in model.key
