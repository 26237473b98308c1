"""Keeps on disk the rows that the destination holds, so that a mirror writes only what differs.

Most rows of a mirror are the same on both sides, down to their JSON. Those are never parsed.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from destination_graph.config import DestinationConfig
from destination_graph.records.entries import Effect, Entry
from destination_graph.records.key_tokens import KeyTokens
from destination_graph.records.row_parser import RowParser
from destination_graph.write.operations import Deletion, Operation
from graph_core import exact_json, scratch
from graph_core.dialects.interface import Graph, Page, Relational
from graph_core.dialects.scans import all_pages, pages_by_id
from graph_core.errors import GraphferryError, RowError, ServerError
from graph_core.exact_json import JsonObject
from graph_core.model.rows import Row, token
from graph_core.model.schema import IS_PHANTOM, ORIGIN, Model
from graph_core.model.values import is_same

# What the run has done with a stored row.
_UNMET, _UNCHANGED, _WRITTEN = range(3)


class StoredTable:
    """The stored rows of one model, as they were when the run came to it."""

    def __init__(self, model: Model, pages: Iterable[Page], keys: KeyTokens) -> None:
        self.model, self._keys = model, keys
        self.origins: set[str | None] = set()
        self.has_new_rows = False
        self.is_current = True
        """False once a deletion record may have removed some of the rows."""
        carried = model.fields if model.is_plain else model.data_names()
        self._names = list(dict.fromkeys([*carried, *model.key]))
        self._known = {*model.fields, *model.references, *[IS_PHANTOM] * (not model.is_plain)}
        self._db = scratch.database("create table stored (key blob, id text, body blob)")
        for page in pages:
            self._db.executemany("insert into stored values (?, ?, ?)", self._records(page))
        self._db.execute("create index stored_by_key on stored (key)")
        [(last,)] = self._db.execute("select coalesce(max(rowid), 0) from stored")
        self._fates = bytearray([_WRITTEN]) + bytearray(last)  # By rowid, which starts at 1.
        self._is_empty = not last

    def has_identical(self, given: JsonObject) -> bool:
        """Whether a row is stored with the very same JSON. If so, it is noted as unchanged."""
        if self._is_empty:
            return False
        try:
            place, body = self._find(self._keys.of(self.model.name, given))
            sent = exact_json.encode(list(map(given.__getitem__, self._names)))
        except (KeyError, TypeError, ValueError):
            return False
        return sent == body and given.keys() <= self._known and self._leave(place)

    def compare(self, row: Row, parser: RowParser, *, must_write: bool) -> Effect:
        """Says what writing the row would do, and notes that it is written unless `unchanged`."""
        place, body = (0, b"") if self._is_empty else self._find(token(row.model, row.key))
        if not place:
            self.has_new_rows = True
            return "inserted"
        if not must_write and self._is_same(row, body, parser) and self._leave(place):
            return "unchanged"
        self._fates[place] = _WRITTEN
        return "updated"

    def is_unchanged(self, key: bytes) -> bool:
        return self._fates[self._find(key)[0]] == _UNCHANGED

    def count_unchanged(self) -> int:
        return self._fates.count(_UNCHANGED)

    def unchanged_keys(self) -> Iterator[bytes]:
        found = self._db.execute("select rowid, key from stored")
        return (key for place, key in found if self._fates[place] == _UNCHANGED)

    def unmet(self) -> Iterator[tuple[JsonObject, str]]:
        """Each row that the input did not have, with its id."""
        place = 0
        while (place := self._fates.find(_UNMET, place + 1)) > 0:
            query = "select id, body from stored where rowid = ?"
            [(row_id, body)] = self._db.execute(query, (place,))
            yield self._row(body), row_id

    def _records(self, page: Page) -> list[tuple[bytes, str, bytes]]:
        name, names, key_of = self.model.name, self._names, self._keys.of
        if not self.model.is_plain:
            self.origins.update(row.get(ORIGIN) for row in page.rows)
        return [
            (key_of(name, row), stamp.id, exact_json.encode(list(map(row.get, names))))
            for row, stamp in zip(page.rows, page.stamps, strict=True)
        ]

    def _find(self, key: bytes) -> tuple[int, bytes]:
        found = self._db.execute("select rowid, body from stored where key = ?", (key,)).fetchone()
        return found or (0, b"")

    def _row(self, body: bytes) -> JsonObject:
        return dict(zip(self._names, exact_json.decode(body), strict=True))

    def _leave(self, place: int) -> bool:
        """Notes a row as unchanged, unless the run itself may have changed it."""
        if self._fates[place] == _WRITTEN or not self.is_current:
            return False
        self._fates[place] = _UNCHANGED
        return True

    def _is_same(self, row: Row, body: bytes, parser: RowParser) -> bool:
        with suppress(RowError, ValueError):  # A stored value that no copy could have written.
            stored = parser.row(row.model, self._row(body)).values
            if row.phantom and stored.get(ORIGIN) is not None:
                return True  # A phantom never overwrites a row that has an origin.
            return all(_is_equal(self.model, n, v, stored.get(n)) for n, v in row.values.items())
        return False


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


def _is_equal(model: Model, name: str, one: Any, other: Any) -> bool:
    if one is None or other is None or name in model.references:
        return bool(one == other)
    field = model.fields[name]
    # These keep what others ignore: the zeros of 1.50, and the order of an object's members.
    if field.type in ("numeric", "json"):
        return exact_json.encode(one) == exact_json.encode(other)
    if field.type == "jsonb" and model.is_plain:
        return exact_json.encode_sorted(one) == exact_json.encode_sorted(other)
    return (type(one) is str and one == other) or is_same(field, one, other)
