"""The changes that a run will commit to a V1 graph, kept on disk and merged by row."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from enum import IntEnum
from threading import Lock

import msgspec

from graph_core import scratch
from graph_core.dialects.faros_v1.schema import V1Schema
from graph_core.exact_json import JsonObject
from graph_core.http.request_size import in_pages
from graph_core.model.schema import ORIGIN, Model

_encode = msgspec.msgpack.Encoder(order="sorted").encode


class Kind(IntEnum):
    """What a change does to its row."""

    PARTIAL = 0
    """A row that leaves some fields, or its origin, as they are."""
    WHOLE = 1
    PHANTOM = 2
    DELETION = 3


class Change(msgspec.Struct, array_like=True):
    """The pending write or deletion of one row."""

    model: str
    key: JsonObject
    values: JsonObject = {}
    """The fields in entry form, and the origin."""
    kind: Kind = Kind.PARTIAL
    origin_if_new: str | None = None

    @property
    def token(self) -> bytes:
        return _encode((self.model, self.key))

    def over(self, stored: JsonObject) -> JsonObject:
        """Returns the row's values after applying this change to the stored ones."""
        return stored | {ORIGIN: stored.get(ORIGIN) or self.origin_if_new} | self.values


_decode = msgspec.msgpack.Decoder(Change).decode


class PendingChanges:
    """A temporary database with one change for each row.

    It also tracks which rows refer to which, so that no deletion leaves a reference dangling.
    """

    def __init__(self, v1: V1Schema) -> None:
        self._models = v1.schema.models
        self.blanks = {
            name: {field: None for field in v1.entries.fields(name) if field not in model.key}
            for name, model in self._models.items()
        }
        self._lock = Lock()
        self._db = scratch.database("""
            create table changes (token blob unique, kind int, batch text, change blob);
            create index by_batch on changes (kind, batch);
            create table links (
                source blob, field text, target blob, primary key (source, field, target)
            ) without rowid;
            create index by_target on links (target);
        """)

    def get(self, row: Change) -> Change | None:
        found = self._db.execute("select change from changes where token = ?", (row.token,))
        return next((_decode(change) for (change,) in found), None)

    def add(self, changes: Iterable[Change]) -> None:
        """Merges each change into its row's earlier one. Safe to call from several threads."""
        with self._lock:
            for change in changes:
                earlier = self.get(change)
                if not (earlier and change.kind is Kind.PHANTOM):
                    self._put(self._after(earlier, change) if earlier else change)

    def forget(self, row: Change) -> None:
        self._db.execute("delete from changes where token = ?", (row.token,))
        self._db.execute("delete from links where source = ?", (row.token,))

    def note_stored(self, row: Change) -> None:
        """Records the references of a stored row, as they will be after its pending change."""
        change = self.get(row) or row
        if change.kind is not Kind.DELETION:
            self._link(row, row.values | change.values)

    def referrers(self, row: Change) -> Iterator[Change]:
        query = "select source from links where target = ?1 and source != ?1"
        return (_decode(source) for (source,) in self._db.execute(query, (row.token,)))

    def batches(self, kind: Kind) -> list[str]:
        """Lists the batches of a kind: origins for whole rows, and models for all other kinds."""
        query = "select batch from changes where kind = ? group by 1 order by min(rowid)"
        return [batch for (batch,) in self._db.execute(query, (kind,))]

    def pages(self, kind: Kind, batch: str | None = None) -> Iterator[list[Change]]:
        """Yields the changes of one batch, or of all. Changes may be added between pages."""
        query = (
            "select rowid, change from changes where kind = ? and batch = ? and rowid > ?"
            " order by rowid"
        )

        def page_after(name: str, last: int) -> list[tuple[int, bytes]]:
            with closing(self._db.execute(query, (kind, name, last))) as found:
                return next(in_pages(found, 500, lambda change: len(change[1])), [])

        for name in self.batches(kind) if batch is None else [batch]:
            last = 0
            while page := page_after(name, last):
                last = page[-1][0]
                yield [_decode(change) for _, change in page]

    def each(self, kind: Kind, batch: str | None = None) -> Iterator[Change]:
        return (change for page in self.pages(kind, batch) for change in page)

    def _after(self, earlier: Change, change: Change) -> Change:
        if Kind.DELETION is earlier.kind is not change.kind:
            change.values = change.over(self.blanks[change.model])
        elif change.kind is not Kind.DELETION:
            change.values = earlier.values | change.values
            change.origin_if_new = earlier.origin_if_new or change.origin_if_new
        return change

    def _put(self, change: Change) -> None:
        given = change.values
        if change.kind is Kind.DELETION:
            self.forget(change)
        elif change.kind is not Kind.PHANTOM:
            self._link(change, given)
            is_whole = ORIGIN in given and self.blanks[change.model].keys() <= given.keys()
            change.kind = Kind.WHOLE if is_whole else Kind.PARTIAL
        batch = given[ORIGIN] if change.kind is Kind.WHOLE else change.model
        row = (change.token, change.kind, batch, _encode(change))
        self._db.execute("insert or replace into changes values (?, ?, ?, ?)", row)

    def _link(self, row: Change, values: JsonObject) -> None:
        source, model, values = row.token, self._models[row.model], row.key | values
        for name in model.references.keys() & values.keys():
            self._db.execute("delete from links where source = ? and field = ?", (source, name))
            self._db.executemany(
                "insert or ignore into links values (?, ?, ?)",
                ((source, name, target) for target in self._targets(model, values, [name])),
            )

    def _targets(self, model: Model, values: JsonObject, names: Iterable[str]) -> Iterator[bytes]:
        """Yields the tokens of the rows referred to, and of the rows inside their keys."""
        for name in names:
            if name in model.references and (key := values[name]) is not None:
                target = self._models[model.references[name].model]
                yield _encode((target.name, key))
                yield from self._targets(target, key, target.key)
