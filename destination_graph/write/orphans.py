"""Keeps on disk the rows of plain tables that cannot be written yet.

Either their parent has not arrived, or a stored row blocks them by holding a unique value.
"""

import pickle
import sqlite3
from collections.abc import Collection, Iterator
from threading import Lock

from destination_graph.write.batches import MAX_BATCH_BYTES, Batch
from destination_graph.write.cycles import ordered_groups
from graph_core import exact_json, scratch
from graph_core.errors import GraphferryError
from graph_core.model.foreign_keys import MAX_ROWS_TOGETHER, Parents
from graph_core.model.rows import token
from graph_core.model.schema import Schema

_NODE = "select id from nodes where name = ?"
_PARENTS = "select provides.node from needs join provides using (parent) where needs.node = ?"
_ROWS = "select row from rows where node = ? order by rowid"
_TABLES = """
create table nodes (id integer primary key, name blob unique, rank integer);
create table rows (node integer, row blob);
create table needs (node integer, parent blob);
create table provides (node integer, parent blob);
create index rows_of_node on rows (node);
create index needs_of_node on needs (node);
create index providers on provides (parent);
"""


class OrphanRows:
    """Holds orphan and blocked rows, and gives them back with parents first."""

    def __init__(self, schema: Schema) -> None:
        self.awaited: set[str] = set()
        """The models of the missing parents."""
        self.has_blocked = False
        """Whether a stored row blocks some of them."""
        self.count = 0
        self._schema, self._parents, self._lock = schema, Parents(schema), Lock()
        self._db: sqlite3.Connection | None = None

    @property
    def is_empty(self) -> bool:
        return self._db is None

    def add(self, batch: Batch, awaited: Collection[str] = ()) -> None:
        """Holds rows until their parents in `awaited` come. With none, they count as blocked."""
        with self._lock:
            self.awaited.update(awaited)
            self.has_blocked |= not awaited
            self._db = self._db or scratch.database(_TABLES)
            self._insert(self._db, batch)

    def hold_rows_of_waiting_keys(self, groups: list[Batch]) -> list[Batch]:
        """Holds the rows whose key is already waiting, to keep their order. Returns the others."""
        with self._lock:
            if (db := self._db) is None:
                return groups
            others = []
            for group in groups:
                row, _ = group[0]
                if db.execute(_NODE, (token(row.model, row.key),)).fetchone():
                    self._insert(db, group)
                else:
                    others.append(group)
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
        """Gives back all the rows, parents first, in lists to write with one statement each.

        Each item of a list is a group of rows that refer to one another, and must stay together.
        """
        db, self._db, self.awaited = self._db, None, set()
        self.has_blocked, self.count = False, 0
        if db is None:
            return
        models = self._schema.models
        families = ordered_groups(models, lambda name: models[name].targets())
        family_of = {name: place for place, family in enumerate(families) for name in family}
        nodes = (node for (node,) in db.execute("select id from nodes order by rank, id"))
        ready: list[Batch] = []
        count = weight = family = 0
        for group in ordered_groups(nodes, lambda n: [p for (p,) in db.execute(_PARENTS, (n,))]):
            if len(group) > MAX_ROWS_TOGETHER:
                row, _ = pickle.loads(db.execute(_ROWS, group[:1]).fetchone()[0])
                raise GraphferryError(
                    f"{len(group):,} rows, some of {row.model}, refer to one another in a cycle, "
                    f"and at most {MAX_ROWS_TOGETHER:,} can be stored at once. Copy them first "
                    "without one of the foreign keys (exclude_fields_map), and then with it."
                )
            packed = [row for node in group for (row,) in db.execute(_ROWS, (node,))]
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
