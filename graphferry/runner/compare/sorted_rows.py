"""Sorts the expected and the actual rows by key, on disk so that memory stays flat."""

from collections.abc import Iterator
from itertools import groupby
from math import inf
from operator import itemgetter

from destination_graph import ReferencedRows
from graph_core import exact_json, scratch
from graph_core.http.request_size import PAGE_BYTES
from graph_core.model.rows import Key, Row, token
from graph_core.model.schema import Schema

# What a copy would do with a key.
WRITTEN, WRITTEN_AS_PHANTOM, REFERRED_TO, DELETED = range(4)
# What the destination holds. Some graphs show a phantom only as the target of a reference.
FOUND, FOUND_REFERRED_TO = range(4, 6)
# The source's row has changed since the copy began.
CHANGED = 6
# Such a row leads to this one, which may therefore be new to a subset.
DRAWN_IN = 7

_NOW = -inf
_FACTS_PER_INSERT = 2000
# SQLite holds a row of each sorted run in memory as it merges them, so long ones are left out.
_LONGEST_SORTED_BODY = 4096

Fact = tuple[str, bytes, int, bytes]
"""A model, a key's token, one of the roles above, and the row's values as JSON."""
OrderedFact = tuple[str, bytes, int, bytes, float]
"""A fact, and its place in the order of a copy."""


def facts_of_found(row: Row, targets: ReferencedRows) -> list[OrderedFact]:
    referred_to = [(model, key, FOUND_REFERRED_TO, b"", _NOW) for model, key in targets.unseen(row)]
    return [_fact(row, FOUND, _NOW), *referred_to]


def _fact(row: Row, role: int, at: float) -> OrderedFact:
    return row.model, token(row.model, row.key), role, exact_json.encode_sorted(row.values), at


class SortedRows:
    """Collects facts about keys from both graphs, and gives them back grouped by key."""

    def __init__(self, schema: Schema) -> None:
        self.written: set[str] = set()
        """The models in which a copy would write or delete."""
        self.referred_to: set[str] = set()
        self._expected_targets = ReferencedRows(schema)
        self._unsaved: list[OrderedFact] = []
        self._unsaved_bytes = 0
        self._db = scratch.database("create table facts (model, key, role, body, at)")

    def expect(self, row: Row, at: float | None) -> None:
        at = _NOW if at is None else at
        self.written.add(row.model)
        self._add(_fact(row, WRITTEN_AS_PHANTOM if row.phantom else WRITTEN, at))
        for model, key in self._expected_targets.unseen(row):
            self.referred_to.add(model)
            self._unsaved.append((model, key, REFERRED_TO, b"", at))

    def expect_gone(self, model: str, key: Key, at: float | None) -> None:
        self.written.add(model)
        self._expected_targets.forget()  # A later reference would create the row again.
        self._add((model, token(model, key), DELETED, b"", _NOW if at is None else at))

    def extend(self, facts: list[OrderedFact]) -> None:
        self._unsaved += facts
        self._save()

    def changed(self, row: Row, role: int) -> None:
        self._add(_fact(row, role, _NOW))

    def by_key(self) -> Iterator[list[Fact]]:
        """Each key's facts, in the order in which a copy would act."""
        self._save()
        return (list(facts) for _, facts in groupby(self._sorted(), itemgetter(1)))

    def close(self) -> None:
        self._db.close()

    def _sorted(self) -> Iterator[Fact]:
        query = (
            "select model, key, role, iif(length(body) <= ?, body, rowid) from facts"
            " order by key, at, rowid"
        )
        for fact in self._db.execute(query, (_LONGEST_SORTED_BODY,)):
            if type(fact[3]) is int:
                whole = "select model, key, role, body from facts where rowid = ?"
                [fact] = self._db.execute(whole, (fact[3],))
            yield fact

    def _add(self, fact: OrderedFact) -> None:
        self._unsaved.append(fact)
        self._unsaved_bytes += len(fact[1]) + len(fact[3])
        if len(self._unsaved) >= _FACTS_PER_INSERT or self._unsaved_bytes >= PAGE_BYTES:
            self._save()

    def _save(self) -> None:
        self._db.executemany("insert into facts values (?, ?, ?, ?, ?)", self._unsaved)
        self._unsaved.clear()
        self._unsaved_bytes = 0
