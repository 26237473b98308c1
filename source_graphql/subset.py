"""Gathers the chosen rows with all that they refer to, on disk, and then hands them out."""

import logging
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial

from graph_core import exact_json
from graph_core.errors import GraphferryError, OverloadError, ServerError
from graph_core.exact_json import Object
from graph_core.graph import Condition, Graph, Span
from graph_core.schema import Model
from graph_core.sizing import RequestSize
from source_graphql.key_conditions import among
from source_graphql.plan import Read
from source_graphql.subset_plan import Subset

log = logging.getLogger(__name__)

_KEYS_PER_REQUEST = 500
_TABLES = """
    -- A row that is null is referred to, and not yet read.
    create table member (model text, key blob, row blob, is_due integer, primary key (model, key));
    create index due on member (model, key) where is_due;
"""


def subset_pages(
    graph: Graph, subset: Subset, page_size: int
) -> Iterator[tuple[Read, list[Object]]]:
    """Each row comes once, and models come in the order of the plan."""
    for model, _, place in subset.idle:
        log.warning("%s: no %s meets the condition.", place, model.name)
    # A database with no name is a private file that is gone however the process ends.
    with closing(sqlite3.connect("", check_same_thread=False)) as db:
        db.executescript(_TABLES)
        try:
            _Gatherer(graph, subset, db).gather()
        except sqlite3.OperationalError as error:
            raise GraphferryError(
                f"Cannot keep the subset in a temporary file: {error}. Set TMPDIR to a larger disk."
            ) from error
        for read in subset.reads:
            rows = db.execute("select row from member where model = ?", (read.model.name,))
            while page := rows.fetchmany(page_size):
                yield read, [exact_json.decode(row) for (row,) in page]


class _Gatherer:
    def __init__(self, graph: Graph, subset: Subset, db: sqlite3.Connection) -> None:
        self._graph, self._subset, self._db = graph, subset, db
        self._names = {read.model.name for read in subset.reads}
        self._size = RequestSize(_KEYS_PER_REQUEST)

    def gather(self) -> None:
        for model, where, _ in self._subset.choices:
            self._take(model, where)
        if self._subset.adds_referrers:
            # First, since a row that is only referred to must not bring its other referrers.
            self._work_off(self._subset.reads, self._take_referrers)
            self._db.execute("update member set is_due = 1")
        self._work_off(self._subset.reads[::-1], self._follow_references)

    def _work_off(
        self, reads: Sequence[Read], step: Callable[[Model, Sequence[bytes]], None]
    ) -> None:
        """Passes each due row to `step` once. A step may make more rows due, in any model."""
        while self._db.execute("select 1 from member indexed by due where is_due").fetchone():
            for model in (read.model for read in reads):
                while keys := self._due(model):
                    for _ in self._size.each(keys, partial(step, model)):
                        pass
                    self._db.executemany(
                        "update member set is_due = 0 where model = ? and key = ?",
                        ((model.name, key) for key in keys),
                    )

    def _due(self, model: Model) -> list[bytes]:
        query = "select key from member indexed by due where model = ? and is_due limit ?"
        return [key for (key,) in self._db.execute(query, (model.name, _KEYS_PER_REQUEST))]

    def _take_referrers(self, model: Model, keys: Sequence[bytes]) -> None:
        where = self._among(model, keys)
        for referrer, reference in self._graph.schema.referrers(model.name):
            if referrer.name in self._names:
                self._take(referrer, {reference.name: where})

    def _follow_references(self, model: Model, keys: Sequence[bytes]) -> None:
        if unread := [key for key in keys if not self._row(model, key)]:
            self._take(model, self._among(model, unread), most=len(unread))
        followed = [r for r in model.references.values() if r.model in self._names]
        for key in keys:
            if not (stored := self._row(model, key)):
                # The copy would hold a bare key where the whole row was promised.
                raise ServerError(
                    f"A row of the subset refers to a {model.name} that the graph does not give. "
                    "If it was deleted during the read, run the copy again."
                )
            row = exact_json.decode(stored)
            self._db.executemany(
                "insert or ignore into member values (?, ?, null, 1)",
                ((r.model, exact_json.encode_sorted(row[r.name])) for r in followed if row[r.name]),
            )

    def _take(self, model: Model, where: Condition, most: int | None = None) -> None:
        taken = 0
        try:
            for page in self._graph.scan(model, where=where).pages(Span()):
                self._db.executemany(
                    "insert into member values (?, ?, ?, 1)"
                    " on conflict do update set row = excluded.row where row is null",
                    ((model.name, _key(model, row), exact_json.encode(row)) for row in page.rows),
                )
                taken += len(page.rows)
                if taken == most:  # Every key has its row, so no empty page is needed as proof.
                    break
        except ServerError as error:
            # After an overload, the caller tries again with fewer keys.
            kind = OverloadError if isinstance(error, OverloadError) else ServerError
            raise kind(f"Could not read {model.name}. {error}") from error
        log.debug("Subset: read %d rows of %s.", taken, model.name)

    def _among(self, model: Model, keys: Sequence[bytes]) -> Condition:
        return among(self._graph.schema, model, [exact_json.decode(key) for key in keys])

    def _row(self, model: Model, key: bytes) -> bytes | None:
        query = "select row from member where model = ? and key = ?"
        row: bytes | None = self._db.execute(query, (model.name, key)).fetchone()[0]
        return row


def _key(model: Model, row: Object) -> bytes:
    """One graph spells a key the same way in its row and in every reference to it."""
    return exact_json.encode_sorted({name: row[name] for name in model.key})
