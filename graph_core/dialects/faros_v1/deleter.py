"""Adds deletions to the pending changes of a V1 graph."""

from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import chain, compress, islice

from graph_core.dialects.faros_v1.conditions import Matcher
from graph_core.dialects.faros_v1.pending_changes import Change, Kind, PendingChanges
from graph_core.dialects.faros_v1.reader import Reader
from graph_core.dialects.faros_v1.schema import V1Schema
from graph_core.dialects.interface import Condition
from graph_core.errors import RowError, TooManyMatchesError
from graph_core.exact_json import JsonObject
from graph_core.model.schema import ORIGIN, Model

_KEYS_AT_A_TIME = 500

Match = tuple[Change, bool]
"""A deletion, and whether the graph has its row yet."""


class Deleter:
    """Finds the rows to delete, and checks their referrers, as if pending changes were stored."""

    def __init__(self, v1: V1Schema, reader: Reader, pending: PendingChanges) -> None:
        self._v1, self._reader, self._pending = v1, reader, pending
        self._loaded: set[str] = set()

    def delete(self, model: Model, where: Condition, *, most: int) -> int:
        matcher = Matcher(self._v1, model, where)
        if matcher.is_impossible:
            return 0
        key = matcher.key()
        if matcher.filter or not (key or matcher.names == {ORIGIN}):
            raise RowError(
                f"V1 finds rows to delete by `id`, by `origin`, or by the whole key, which for "
                f"{model.name} is {', '.join(model.key)}."
            )
        matches: dict[bytes, Match] = {}
        for match in self._matches(model, matcher, [key] if key else self._keys(model, matcher)):
            matches[match[0].token] = match
            if len(matches) > most:
                raise TooManyMatchesError(most)
        if matches:
            self._load_referrers(model)
        for deletion, _ in matches.values():
            if referrer := self._referrer(deletion, matches):
                raise RowError(f"Rows of {referrer.model} refer to it. Delete them first.")
        self._delete(matches.values())
        return len(matches)

    def delete_unreferenced(self, model: Model, ids: Sequence[str], where: Condition) -> list[str]:
        self._load_referrers(model)
        rows = [Change(model.name, self._v1.entries.key_in(model.name, i)) for i in ids]
        found = self._matches(model, Matcher(self._v1, model, where), (r.key for r in rows))
        free = {match[0].token: match for match in found}
        held: set[bytes] = set()
        # Each round keeps some rows, whose references may then keep others.
        while more := {token for token, (row, _) in free.items() if self._referrer(row, free)}:
            held |= more
            free = {token: match for token, match in free.items() if token not in more}
        self._delete(free.values())
        return [row_id for row_id, row in zip(ids, rows, strict=True) if row.token in held]

    def _keys(self, model: Model, matcher: Matcher) -> Iterator[JsonObject]:
        """Yields the keys of the stored and pending rows that may match a condition on origin."""
        for row in filter(matcher.matches, self._reader.rows(model, ())):
            yield {name: row[name] for name in model.key}
        changes = chain(self._pending.each(Kind.WHOLE), self._pending.each(Kind.PARTIAL))
        yield from (row.key for row in changes if row.model == model.name)

    def _matches(
        self, model: Model, matcher: Matcher, keys: Iterable[JsonObject]
    ) -> Iterator[Match]:
        rest = iter(keys)
        while some := list(islice(rest, _KEYS_AT_A_TIME)):
            for key, stored in zip(some, self._reader.find(model, some), strict=True):
                deletion = Change(model.name, key, kind=Kind.DELETION)
                row, change = stored, self._pending.get(deletion)
                if change:
                    row = None if change.kind is Kind.DELETION else key | change.over(stored or {})
                if row and matcher.matches(row):
                    deletion.origin_if_new = row[ORIGIN]
                    yield deletion, stored is not None

    def _referrer(self, row: Change, going: Container[bytes]) -> Change | None:
        return next((r for r in self._pending.referrers(row) if r.token not in going), None)

    def _delete(self, matches: Iterable[Match]) -> None:
        for deletion, is_stored in matches:
            if is_stored:
                self._pending.add([deletion])
            else:
                self._pending.forget(deletion)

    def _load_referrers(self, model: Model) -> None:
        """Reads, once, every model that can refer to this one, even from inside a phantom's key."""
        models, holders = self._v1.schema.models.values(), {model.name}
        while more := {m.name for m in models if _refers(m, m.key, holders)} - holders:
            holders |= more
        unread = (m for m in models if m.key and m.name not in self._loaded)
        due = [m for m in unread if _refers(m, m.references, holders)]
        has_rows = self._reader.exists([(referrer.name, {}) for referrer in due])
        for referrer in compress(due, has_rows):
            for row in self._reader.rows(referrer, referrer.references):
                key = {name: row.pop(name) for name in referrer.key}
                self._pending.note_stored(Change(referrer.name, key, row))
        self._loaded.update(referrer.name for referrer in due)


def _refers(model: Model, names: Iterable[str], targets: set[str]) -> bool:
    return any(model.references[n].model in targets for n in names if n in model.references)
