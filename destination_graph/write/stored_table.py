"""Keeps one model's stored rows on disk, and notes which of them the input has too.

Most rows of a mirror are the same on both sides, down to their JSON. Those are found by a hash of
it, and never parsed. The others are found by key, and compared by the types of their fields.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from destination_graph.records.entries import Effect
from destination_graph.records.key_tokens import KeyTokens
from destination_graph.records.row_parser import RowParser
from graph_core import exact_json, scratch
from graph_core.dialects.interface import Page
from graph_core.errors import RowError
from graph_core.exact_json import JsonObject
from graph_core.model.rows import Row, token
from graph_core.model.schema import IS_PHANTOM, ORIGIN, Model
from graph_core.model.values import is_same

_TABLES = """
create table stored (place integer primary key, key blob, id text, body blob);
create table hashes (hash integer primary key, place integer);
"""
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
        self._db, self._has_index = scratch.database(_TABLES), False
        self._fates = bytearray([_WRITTEN])  # By place. 0 stands for no row.
        for page in pages:
            self._add(page)
        self._is_empty = len(self._fates) == 1

    def has_identical(self, given: JsonObject) -> bool:
        """Whether a row is stored with the very same JSON. If so, it is noted as unchanged."""
        if self._is_empty or not self._known.issuperset(given):
            return False
        try:
            body = exact_json.encode([given[name] for name in self._names])
        except KeyError:
            return False
        found = self._db.execute(
            "select place from hashes where hash = ?", (hash(body),)
        ).fetchone()
        return found is not None and self._leave(found[0])

    def compare(self, row: Row, parser: RowParser, *, must_write: bool) -> Effect:
        """Says what writing the row would do, and notes that it is written unless `unchanged`."""
        place, body = self._find(token(row.model, row.key))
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
        found = self._db.execute("select place, key from stored")
        return (key for place, key in found if self._fates[place] == _UNCHANGED)

    def rows(self) -> Iterator[JsonObject]:
        return (self._row(body) for (body,) in self._db.execute("select body from stored"))

    def unmet(self) -> Iterator[tuple[JsonObject, str]]:
        """Each row that the input did not have, with its id."""
        place = 0
        while (place := self._fates.find(_UNMET, place + 1)) > 0:
            query = "select id, body from stored where place = ?"
            [(row_id, body)] = self._db.execute(query, (place,))
            yield self._row(body), row_id

    def _add(self, page: Page) -> None:
        rows, name, names = page.rows, self.model.name, self._names
        if not self.model.is_plain:
            self.origins.update([row.get(ORIGIN) for row in rows])
        places = range(len(self._fates), len(self._fates) + len(rows))
        keys = [self._keys.of(name, row) for row in rows]
        bodies = [exact_json.encode(list(map(row.get, names))) for row in rows]
        records = zip(places, keys, (stamp.id for stamp in page.stamps), bodies, strict=True)
        self._db.executemany("insert into stored values (?, ?, ?, ?)", records)
        hashes = zip(map(hash, bodies), places, strict=True)
        self._db.executemany("insert or ignore into hashes values (?, ?)", hashes)
        self._fates += bytes(len(rows))

    def _find(self, key: bytes) -> tuple[int, bytes]:
        if self._is_empty:
            return 0, b""
        if not self._has_index:
            self._db.execute("create index stored_by_key on stored (key)")
            self._has_index = True
        found = self._db.execute("select place, body from stored where key = ?", (key,)).fetchone()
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


def _is_equal(model: Model, name: str, one: Any, other: Any) -> bool:
    if one is None or other is None or name in model.references:
        return bool(one == other)
    field = model.fields[name]
    # These keep what others ignore: the zeros of 1.50, and the order of an object's members.
    if field.type in ("numeric", "json"):
        return exact_json.encode(one) == exact_json.encode(other)
    if field.type == "jsonb":
        return exact_json.encode_sorted(one) == exact_json.encode_sorted(other)
    if field.type in ("Float", "float8") and _signs(one) != _signs(other):
        return False  # 0 and -0.
    return (type(one) is str and one == other) or is_same(field, one, other)


def _signs(number: Any) -> Any:
    return list(map(_signs, number)) if type(number) is list else str(number).startswith("-")
