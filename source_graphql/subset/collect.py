"""Collects a subset's rows, and all that they refer to, in a temporary database."""

import logging
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import chain, islice

from graph_core import exact_json, scratch
from graph_core.dialects.interface import Condition, Graph, Span
from graph_core.errors import OverloadError, ServerError
from graph_core.exact_json import JsonObject
from graph_core.http.request_size import RequestSize, in_pages
from graph_core.model.schema import Model
from source_graphql.plan import Read
from source_graphql.subset.file import Choice
from source_graphql.subset.lookups import Lookup, Lookups, matching_any
from source_graphql.subset.plan import Subset

log = logging.getLogger(__name__)

_LOOKUPS_PER_REQUEST = 500
_TABLES = """
    create table member (model text, key blob, row blob, primary key (model, key));
    create table lookup (
        model text, fields text, wanted blob, is_due integer, primary key (model, wanted)
    ) without rowid;
    create index due on lookup (model, fields, wanted) where is_due;
"""

Follow = Callable[[Model, JsonObject], Iterator[Lookup]]


def subset_pages(
    graph: Graph, subset: Subset, page_size: int, totals: dict[str, int]
) -> Iterator[tuple[Read, list[JsonObject]]]:
    """Yields the subset's rows in pages: each row once, and the models in the plan's order.

    Before the first page, it puts each model's number of rows into `totals`.
    """
    for choice in subset.unmatched:
        log.warning("%s: no %s meets the condition.", choice.place, choice.model.name)
    with closing(scratch.database(_TABLES)) as db:
        _Collector(graph, subset, db).collect()
        totals.update(db.execute("select model, count(*) from member group by model"))
        for read in subset.reads:
            rows = db.execute("select row from member where model = ?", (read.model.name,))
            for page in in_pages(rows, page_size, lambda found: len(found[0])):
                yield read, [exact_json.decode(row) for (row,) in page]


class _Collector:
    """Follows references from the chosen rows, with a queue of lookups on disk."""

    def __init__(self, graph: Graph, subset: Subset, db: sqlite3.Connection) -> None:
        self._graph, self._subset, self._db = graph, subset, db
        self._models = [read.model for read in subset.reads]
        self._lookups = Lookups(graph.schema, {model.name for model in self._models})
        self._size = RequestSize(_LOOKUPS_PER_REQUEST)

    def collect(self) -> None:
        up, down = self._lookups.targets, self._lookups.referrers
        for choice in self._subset.choices:
            self._take_chosen(choice, down if self._subset.adds_referrers else up)
        if self._subset.adds_referrers:
            # First, since a row that is only referred to must not bring its other referrers.
            self._drain(self._models, self._take_referrers)
            self._db.execute("delete from lookup")
            for name, row in self._db.execute("select model, row from member"):
                self._queue(up(self._graph.schema.models[name], exact_json.decode(row)))
        self._drain(self._models[::-1], self._take_targets)

    def _take_chosen(self, choice: Choice, follow: Follow) -> None:
        model, where, place, sample = choice
        if sample is None:
            self._take(model, where, follow)
            return

        def take(keys: Sequence[bytes]) -> int:
            return self._take(model, self._condition(model, keys), follow, len(keys))

        # Only the keys of all rows are read, and then the chosen rows in full.
        rows = chain.from_iterable(self._pages(model, where, keys_only=True))
        chosen, wanted, taken = sample.keys(self._graph.schema, model, rows), 0, 0
        while batch := list(islice(chosen, _LOOKUPS_PER_REQUEST)):
            wanted += len(batch)
            taken += sum(self._size.each(batch, take))
        if taken < wanted:
            gone = "%s: %d of the sample's rows were gone by the time they were read."
            log.warning(gone, place, wanted - taken)
        elif not wanted:
            log.warning("%s: the sample is too small to hold any %s.", place, model.name)

    def _drain(
        self, models: Sequence[Model], take: Callable[[Model, Sequence[bytes]], None]
    ) -> None:
        """Passes each queued lookup to `take` once. The rows that it finds may queue more."""
        while self._db.execute("select 1 from lookup indexed by due where is_due").fetchone():
            for model in models:
                while batch := self._next_batch(model):
                    for _ in self._size.each(batch, partial(take, model)):
                        pass

    def _next_batch(self, model: Model) -> list[bytes]:
        """Dequeues lookups that use the same fields, so that one short condition covers them."""
        due = "from lookup indexed by due where model = :model and is_due"
        query = f"select wanted {due} and fields = (select fields {due} limit 1) limit :size"
        found = self._db.execute(query, {"model": model.name, "size": _LOOKUPS_PER_REQUEST})
        batch = [wanted for (wanted,) in found]
        self._db.executemany(
            "update lookup set is_due = 0 where model = ? and wanted = ?",
            ((model.name, wanted) for wanted in batch),
        )
        return batch

    def _take_referrers(self, model: Model, batch: Sequence[bytes]) -> None:
        self._take(model, self._condition(model, batch), self._lookups.referrers)

    def _take_targets(self, model: Model, batch: Sequence[bytes]) -> None:
        query = "select 1 from member where model = ? and key = ?"
        unread = [key for key in batch if not self._db.execute(query, (model.name, key)).fetchone()]
        if not unread:
            return
        where = self._condition(model, unread)
        taken = self._take(model, where, self._lookups.targets, len(unread))
        # Two keys may match one row (`Bob`, `bob`), so a low count alone proves nothing.
        probes = ((model.name, self._condition(model, [key])) for key in unread)
        if taken < len(unread) and not all(self._graph.exists(list(probes))):
            raise ServerError(
                f"A row of the subset refers to a {model.name} that the graph does not give. "
                "If it was deleted during the read, run the copy again."
            )

    def _take(self, model: Model, where: Condition, follow: Follow, most: int | None = None) -> int:
        """Stores the matching rows, queues the lookups of the new ones, and returns the count."""
        insert, taken = "insert or ignore into member values (?, ?, ?)", 0
        for rows in self._pages(model, where):
            for row in rows:
                key = exact_json.encode_sorted({name: row[name] for name in model.key})
                if self._db.execute(insert, (model.name, key, exact_json.encode(row))).rowcount:
                    self._queue(follow(model, row))
            taken += len(rows)
            if taken == most:  # Every lookup has its row, so no empty page is needed as proof.
                break
        log.debug("Subset: read %d rows of %s.", taken, model.name)
        return taken

    def _pages(
        self, model: Model, where: Condition, *, keys_only: bool = False
    ) -> Iterator[list[JsonObject]]:
        try:
            for page in self._graph.scan(model, where=where, keys_only=keys_only).pages(Span()):
                yield page.rows
        except ServerError as error:
            # After an overload, the caller tries again with fewer lookups.
            kind = OverloadError if isinstance(error, OverloadError) else ServerError
            raise kind(f"Could not read {model.name}. {error}") from error

    def _queue(self, lookups: Iterator[Lookup]) -> None:
        rows = ((name, " ".join(key), exact_json.encode_sorted(key)) for name, key in lookups)
        self._db.executemany("insert or ignore into lookup values (?, ?, ?, 1)", rows)

    def _condition(self, model: Model, batch: Sequence[bytes]) -> Condition:
        return matching_any(self._graph.schema, model, list(map(exact_json.decode, batch)))
