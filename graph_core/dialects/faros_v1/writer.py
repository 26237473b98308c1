"""Collects rows as pending changes, and commits them as one revision for each origin."""

import hmac
import logging
from collections.abc import Iterator, Sequence
from functools import partial

from graph_core.dialects.faros_v1.pending_changes import Change, Kind, PendingChanges
from graph_core.dialects.faros_v1.reader import Reader
from graph_core.dialects.faros_v1.revisions import Entry, Revisions
from graph_core.dialects.faros_v1.schema import V1Schema
from graph_core.dialects.interface import Refusal
from graph_core.errors import GraphferryError, RowError, ServerError
from graph_core.exact_json import JsonObject
from graph_core.model.rows import Row, key_object
from graph_core.model.schema import IS_PHANTOM, ORIGIN, Model

log = logging.getLogger(__name__)

MAX_ORIGIN_LENGTH = 64
_FALLBACK_ORIGIN = "graphferry"
_WITHOUT_PHANTOMS = (
    "To leave such rows out, add --skip-invalid, or the transform `data.*.isPhantom ? [] : data`."
)


class Writer:
    """Stages the rows for a V1 graph, and commits them."""

    def __init__(self, v1: V1Schema, reader: Reader, revisions: Revisions) -> None:
        self.pending, self._values = PendingChanges(v1), v1.values
        self._schema, self._reader, self._revisions = v1.schema, reader, revisions

    def write(self, model: Model, rows: Sequence[Row]) -> None:
        self.pending.add([self._change(model, row) for row in rows])

    def refusals(self) -> Iterator[Refusal]:
        """Yields the new phantoms that no row refers to. V1 makes one only for a reference."""
        error = RowError(
            "It is a phantom that no copied row refers to, and V1 has no way to write one. "
            + _WITHOUT_PHANTOMS
        )
        for page in self.pending.pages(Kind.PHANTOM):
            alone = [change for change in page if not any(self.pending.referrers(change))]
            for change, stored in zip(alone, self._stored(alone), strict=True):
                if stored is None:
                    yield Refusal(change.model, change.key | {IS_PHANTOM: True}, error)

    def commit(self) -> None:
        self._complete_partial_rows()
        deletion = self._checked_deletion()
        origins = self.pending.batches(Kind.WHOLE)
        if deletion and not origins:
            origins = [deletion.origin_if_new or _FALLBACK_ORIGIN]
        for done, origin in enumerate(origins):
            log.info("Committing the origin %s (%d of %d).", origin, done + 1, len(origins))
            # Deletions go last, when the rows that referred to theirs have been changed.
            entries = partial(self._entries, origin, with_deletions=origin == origins[-1])
            try:
                self._revisions.commit(origin, entries)
            except ServerError as error:
                rest = f" {done} of {len(origins)} origins are committed." if done else ""
                raise ServerError(f"Could not commit the origin {origin}. {error}{rest}") from error
        for page in self.pending.pages(Kind.DELETION):
            if any(stored and stored[ORIGIN] for stored in self._stored(page)):
                raise ServerError(
                    f"The server kept rows of {page[0].model} that it was asked to delete."
                )

    def _change(self, model: Model, row: Row) -> Change:
        given = dict(row.values)
        origin = {ORIGIN: _origin(given.pop(ORIGIN))} if ORIGIN in given else {}
        key = self._values.of(model.name, key_object(self._schema, model, row.key))
        if row.phantom:
            if names := [name for name, value in given.items() if value is not None]:
                raise RowError(
                    f"It is a phantom with a value in {names[0]}, and V1 keeps only a phantom's "
                    f"key. {_WITHOUT_PHANTOMS}"
                )
            return Change(model.name, key, kind=Kind.PHANTOM)
        for name, reference in model.references.items():
            if given.get(name) is not None:
                target = self._schema.models[reference.model]
                given[name] = key_object(self._schema, target, given[name])
        values = self._values.of(model.name, given) | origin
        if_new = None if origin else _origin(row.origin_if_new or _FALLBACK_ORIGIN)
        return Change(model.name, key, values, origin_if_new=if_new)

    def _stored(self, changes: list[Change]) -> list[JsonObject | None]:
        """Fetches the stored row for each change. All must be changes to one model."""
        if not changes:
            return []
        model = self._schema.models[changes[0].model]
        return self._reader.find(model, [change.key for change in changes])

    def _complete_partial_rows(self) -> None:
        """Fills in absent fields from the stored rows, since an entry would set them to null."""
        models = self.pending.batches(Kind.PARTIAL)
        has_rows = self._reader.exists([(name, {}) for name in models])
        for name, may_be_stored in zip(models, has_rows, strict=True):
            blank = self.pending.blanks[name]
            for page in self.pending.pages(Kind.PARTIAL, name):
                found = self._stored(page) if may_be_stored else [None] * len(page)
                for change, stored in zip(page, found, strict=True):
                    kept = {field: (stored or {}).get(field) for field in (*blank, ORIGIN)}
                    change.values = change.over(kept)
                self.pending.add(page)

    def _checked_deletion(self) -> Change | None:
        """Checks that no row refers to a deleted one. Returns any one deletion, or None."""
        change = None
        for change in self.pending.each(Kind.DELETION):
            for referrer in self.pending.referrers(change):
                raise GraphferryError(
                    f"A row of {referrer.model} refers to a row of {change.model} that this run "
                    "deletes, so nothing was committed. Leave out that row or the deletion."
                )
        return change

    def _entries(self, origin: str, *, with_deletions: bool) -> Iterator[Entry]:
        for change in self.pending.each(Kind.WHOLE, origin):
            del change.values[ORIGIN]
            yield change.model, change.key | change.values
        for change in self.pending.each(Kind.DELETION) if with_deletions else ():
            yield f"{change.model}__Deletion", {"where": (f"{change.model}__Key", change.key)}


def _origin(origin: str | None) -> str:
    if not origin:
        raise RowError("Its origin is empty, and a V1 revision needs one. Give one with --origin.")
    if len(origin) > MAX_ORIGIN_LENGTH:
        digest = hmac.new(b"Faros AI Feeds SDK", origin.encode(), "md5").hexdigest()
        raise RowError(
            f"Its origin, {origin[:200]}, is over V1's limit of {MAX_ORIGIN_LENGTH} characters. "
            "Give a shorter one with --map-origin or --origin. Faros's tools would make it "
            f"{origin[:47]}-{digest[:16]}."
        )
    return origin
