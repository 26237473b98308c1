"""Keeps rows on disk until the input ends, and then gives each after the rows that it refers to."""

from collections.abc import Iterator

from destination_graph.mutate.sender import Item
from destination_graph.mutate.source_rows import SourceRow
from destination_graph.records.entries import Entry
from destination_graph.write.cycles import ordered_groups
from graph_core import exact_json, scratch

_TABLES = """
    create table item (id blob, content blob);
    create table name (name blob, item int, primary key (name, item)) without rowid;
    create table parent (item int, name blob, primary key (item, name)) without rowid;
"""
_PARENTS = "select name.item from parent join name using (name) where parent.item = ?"


class Backlog:
    """A queue in a temporary database. Rows in a cycle keep the order in which they came."""

    def __init__(self) -> None:
        self._db, self.count = scratch.database(_TABLES), 0

    def add(self, item: Item, source: SourceRow) -> None:
        self.count += 1
        content = exact_json.encode([item.entry, item.value])
        self._db.execute("insert into item values (?, ?)", (item.id, content))
        names = [(name, self.count) for name in source.names]
        self._db.executemany("insert or ignore into name values (?, ?)", names)
        parents = [(self.count, name) for name in source.parents]
        self._db.executemany("insert or ignore into parent values (?, ?)", parents)

    def __iter__(self) -> Iterator[tuple[Item, bool]]:
        """Gives each item, and whether it refers to another of them."""
        for group in ordered_groups(range(1, self.count + 1), self._parents):
            for number in sorted(group):
                found = self._db.execute("select * from item where rowid = ?", [number]).fetchone()
                entry, value = exact_json.decode(found[1])
                yield Item(found[0], Entry(**entry), value), bool(self._parents(number))

    def _parents(self, number: int) -> list[int]:
        return [parent for (parent,) in self._db.execute(_PARENTS, [number])]
