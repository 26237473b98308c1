"""Compares a mirror's rows with those that the destination holds, to write only what differs."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from sqlite3 import Connection

from destination_graph.config import DestinationConfig
from destination_graph.records.entries import Entry
from destination_graph.records.key_tokens import KeyTokens
from destination_graph.records.references import ReferencedRows
from destination_graph.records.row_parser import RowParser
from destination_graph.write.operations import Deletion, Operation
from destination_graph.write.stored_table import StoredTable
from graph_core import exact_json, scratch
from graph_core.dialects.interface import Graph, Page, Relational, Staged
from graph_core.dialects.scans import all_pages, pages_by_id
from graph_core.errors import GraphferryError, ServerError
from graph_core.model.rows import Row, token
from graph_core.model.schema import Model


class StoredRows:
    """Compares each incoming row with the stored one. A model is read when its first row comes."""

    def __init__(self, config: DestinationConfig, graph: Graph) -> None:
        self.tables: dict[str, StoredTable] = {}
        self.unchanged = Counter[str]()
        """The rows, by model, that have been left as they are and not yet reported."""
        self._config, self._graph, self._schema = config, graph, graph.schema
        self._keys = KeyTokens(self._schema)
        self._parser = RowParser(self._schema, drop_unknown=True)
        # Pruning must learn which row now has the values that a foreign key names.
        self._always_parsed = {
            link.model
            for model in self._schema.models.values()
            for link in model.foreign_keys
            if set(link.target_columns) != set(self._schema.models[link.model].key)
        } | {name for name, model in self._schema.models.items() if not _has_exact_key(model)}

    def has_identical(self, entry: Entry) -> bool:
        """Whether the entry is a row that is stored with the very same JSON."""
        name = entry.model
        if entry.operation or entry.fault or name in self._always_parsed:
            return False
        if name not in self._schema.models or not self._table(name).has_identical(entry.body):
            return False
        self.unchanged[name] += 1
        return True

    def needs_writing(self, row: Operation, entry: Entry) -> bool:
        """Compares a row by the types of its fields, and gives its entry the `effect`."""
        if not isinstance(row, Row):
            if isinstance(row, Deletion):
                self._table(entry.model).is_current = False
            return True
        table = self._table(row.model)
        # An operation runs after the input ends, when the stored row may have changed.
        entry.effect = table.compare(row, self._parser, must_write=bool(entry.operation))
        if row.phantom and entry.effect == "inserted" and self._is_unlisted(row):
            entry.effect = "unchanged"
            return True  # It makes no entry, but the graph must still refuse one with values.
        # Only by writing both does a run see that `Bob` and `bob` would be one row.
        if entry.effect != "unchanged" or not _has_exact_key(table.model):
            return True
        self.unchanged[row.model] += 1
        return False

    def is_unchanged(self, key: bytes) -> bool:
        table = self.tables.get(exact_json.decode(key)[0]) if self.tables else None
        return bool(table and table.is_unchanged(key))

    def check_none_replaced(self) -> None:
        """Raises if the database took a new key for that of an unchanged row, as it may a UUID."""
        if not isinstance(graph := self._graph, Relational):
            return
        for name, table in self.tables.items():
            may_merge = table.model.is_plain and table.has_new_rows and _has_exact_key(table.model)
            if may_merge and any(map(graph.has_written, table.unchanged_keys())):
                raise GraphferryError(
                    f"The destination takes two different keys of {name} for one, so their rows "
                    "overwrite one another. Make these keys distinct for it with a transform."
                )

    def _is_unlisted(self, phantom: Row) -> bool:
        """Whether a staged graph has the phantom, which it shows only in the rows that name it."""
        if not isinstance(self._graph, Staged):
            return False
        key = token(phantom.model, phantom.key)
        return bool(self._named.execute("select 1 from named where key = ?", (key,)).fetchone())

    @cached_property
    def _named(self) -> Connection:
        db = scratch.database("create table named (key blob primary key) without rowid")
        targets = ReferencedRows(self._schema)
        for name in sorted(self._populated & targets.leading_to(self._schema.models)):
            rows = (self._parser.row(name, row) for row in self._table(name).rows())
            keys = ((key,) for row in rows for _, key in targets.unseen(row))
            db.executemany("insert or ignore into named values (?)", keys)
        return db

    def _table(self, name: str) -> StoredTable:
        if name not in self.tables:
            model = self._schema.models[name]
            try:
                self.tables[name] = StoredTable(model, self._pages(model), self._keys)
            except ServerError as error:
                raise ServerError(f"Could not read the destination's {name}. {error}") from error
        return self.tables[name]

    def _pages(self, model: Model) -> Iterable[Page]:
        changes = self._config.mirror_changes.get(model.name)
        if changes and changes.changed is not None:
            return pages_by_id(self._graph, model, changes.changed)
        if not (model.key and (changes or model.name in self._populated)):
            return ()
        return all_pages(self._graph.scan(model), self._config.jobs)

    @cached_property
    def _populated(self) -> set[str]:
        """The models that held rows, before this run made any for its references."""
        names = [name for name, model in self._schema.models.items() if not model.is_plain]
        found = zip(names, self._graph.exists([(name, {}) for name in names]), strict=True)
        return self._schema.models.keys() - {name for name, has_rows in found if not has_rows}


def _has_exact_key(model: Model) -> bool:
    fields = (model.fields[name] for name in model.key if name in model.fields)
    return bool(model.key) and not any(field.folding for field in fields)
