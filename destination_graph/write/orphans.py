"""Keeps, on disk, the plain rows that lack a parent, or that a stored row is in the way of."""

import pickle
import sqlite3
from collections.abc import Collection, Iterator
from threading import Lock

from destination_graph.write.batches import MAX_BATCH_BYTES, Batch
from destination_graph.write.cycles import circles
from graph_core import exact_json, scratch
from graph_core.errors import GraphferryError
from graph_core.model.foreign_keys import MAX_ROWS_TOGETHER, Parents
from graph_core.model.rows import token
from graph_core.model.schema import Schema


class OrphanRows:
    def __init__(self, schema: Schema) -> None:
        self.awaited: set[str] = set()
        """The models of the missing parents."""
        self.has_blocked = False
        """A stored row is in the way of some."""
        self.count = 0
        self._schema, self._parents, self._lock = schema, Parents(schema), Lock()
        self._db: sqlite3.Connection | None = None

    @property
    def is_empty(self) -> bool:
        return self._db is None

    def add(self, batch: Batch, awaited: Collection[str] = ()) -> None:
        """Rows that await no model are blocked."""
        with self._lock:
            self.awaited.update(awaited)
            self.has_blocked |= not awaited
            self._db = self._db or _new_database()
            self._insert(self._db, batch)

    def take_in_successors(self, circles: list[Batch]) -> list[Batch]:
        """Writes to one key stay in order, so a row waits if its key does. Gives the others."""
        with self._lock:
            if (db := self._db) is None:
                return circles
            others = []
            for circle in circles:
                row, _ = circle[0]
                if db.execute(_NODE, (token(row.model, row.key),)).fetchone():
                    self._insert(db, circle)
                else:
                    others.append(circle)
            return others

    def _insert(self, db: sqlite3.Connection, batch: Batch) -> None:
        parents, ranks = self._parents, self._schema.order
        self.count += len(batch)
        for row, entry in batch:
            name = token(row.model, row.key)
            db.execute("insert or ignore into nodes values (null, ?, ?)", (name, ranks[row.model]))
            [node] = db.execute(_NODE, (name,)).fetchone()
            db.execute("insert into rows values (?, ?)", (node, pickle.dumps((row, entry))))
            for table, found in ("needs", parents.needed_by), ("provides", parents.provided_by):
                pairs = ((node, exact_json.encode(parent)) for parent in found(row))
                db.executemany(f"insert into {table} values (?, ?)", pairs)

    def release(self, size: int) -> Iterator[list[Batch]]:
        """Gives up all the rows, parents first, in lists to write with one statement each.

        The rows of one item of a list refer to one another, so they cannot be parted.
        """
        db, self._db, self.awaited = self._db, None, set()
        self.has_blocked, self.count = False, 0
        if db is None:
            return
        models = self._schema.models
        families = circles(models, lambda name: models[name].targets())
        family_of = {name: place for place, family in enumerate(families) for name in family}
        nodes = (node for (node,) in db.execute("select id from nodes order by rank, id"))
        ready: list[Batch] = []
        count = weight = family = 0
        for circle in circles(nodes, lambda node: [n for (n,) in db.execute(_PARENTS, (node,))]):
            if len(circle) > MAX_ROWS_TOGETHER:
                row, _ = pickle.loads(db.execute(_ROWS, circle[:1]).fetchone()[0])
                raise GraphferryError(
                    f"{len(circle):,} rows, some of {row.model}, refer to one another in a circle, "
                    f"and at most {MAX_ROWS_TOGETHER:,} can be stored at once. Copy them first "
                    "without one of the foreign keys (exclude_fields_map), and then with it."
                )
            packed = [row for node in circle for (row,) in db.execute(_ROWS, (node,))]
            batch: Batch = list(map(pickle.loads, packed))
            is_full = count + len(batch) > size or weight > MAX_BATCH_BYTES
            if ready and (is_full or family_of[batch[0][0].model] != family):
                yield ready
                ready, count, weight = [], 0, 0
            ready.append(batch)
            family = family_of[batch[0][0].model]
            count, weight = count + len(batch), weight + sum(map(len, packed))
        yield ready
        db.close()


_NODE = "select id from nodes where name = ?"
_PARENTS = "select provides.node from needs join provides using (parent) where needs.node = ?"
_ROWS = "select row from rows where node = ? order by rowid"


def _new_database() -> sqlite3.Connection:
    return scratch.database("""
        create table nodes (id integer primary key, name blob unique, rank integer);
        create table rows (node integer, row blob);
        create table needs (node integer, parent blob);
        create table provides (node integer, parent blob);
        create index rows_of_node on rows (node);
        create index needs_of_node on needs (node);
        create index providers on provides (parent);
    """)
