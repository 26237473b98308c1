"""Deletes the rows that a complete run did not write."""

import sqlite3
from collections.abc import Collection, Iterator

from destination_graph.row_parser import RowParser
from graph_core.graph import Condition, Graph, Span
from graph_core.rows import Row, token
from graph_core.schema import Model


class Pruner:
    def __init__(self, graph: Graph, page_size: int) -> None:
        self.models: set[str] = set()
        """Those in which the run has written a row."""
        self._graph, self._page_size = graph, page_size
        # A database with no name is a private file that is gone however the process ends.
        self._db = sqlite3.connect("")
        self._db.executescript("""
            create table written (key blob primary key) without rowid;
            create table stale (model text, id text, primary key (model, id)) without rowid;
        """)

    def keep(self, row: Row) -> None:
        self.models.add(row.model)
        self._db.execute("insert or ignore into written values (?)", (token(row.model, row.key),))

    def prune(self, names: Collection[str], scope: Condition) -> Iterator[tuple[str, int]]:
        """Deletes stale rows in scope that nothing else refers to, and tells of each page."""
        schema = self._graph.schema
        models = [schema.models[name] for name in reversed(schema.order) if name in names]
        populated = self._graph.exists([(model.name, scope) for model in models])
        models = [model for model, has_rows in zip(models, populated, strict=True) if has_rows]
        for model in models:
            self._find_stale(model, scope)
        # Referrers go first, but a chain within one model frees its rows a round at a time.
        freed = True
        while freed:
            freed = False
            for model in models:
                for deleted in self._delete_stale(model, scope):
                    freed = True
                    yield model.name, deleted

    def spared(self) -> dict[str, int]:
        """The stale rows that remain, because others refer to them."""
        return dict(self._db.execute("select model, count(*) from stale group by model"))

    def _find_stale(self, model: Model, scope: Condition) -> None:
        keys = RowParser(self._graph.schema, drop_unknown=False)
        for page in self._graph.scan(model, where=scope, keys_only=True).pages(Span()):
            self._db.executemany(
                "insert into stale select ?, ? where ? not in (select key from written)",
                (
                    (model.name, stamp.id, token(model.name, keys.key(model.name, row)))
                    for row, stamp in zip(page.rows, page.stamps, strict=True)
                ),
            )

    def _delete_stale(self, model: Model, scope: Condition) -> Iterator[int]:
        query = "select id from stale where model = ? and id > ? order by id limit ?"
        after = ""
        while ids := [i for (i,) in self._db.execute(query, (model.name, after, self._page_size))]:
            gone = set(ids).difference(self._graph.delete_unreferenced(model, ids, scope))
            self._db.executemany(
                "delete from stale where model = ? and id = ?", ((model.name, i) for i in gone)
            )
            after = ids[-1]
            if gone:
                yield len(gone)
