"""Reads a query page by page, in id order."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cache, cached_property, partial

from graph_core.dialects.cursors import changed_since
from graph_core.dialects.interface import Condition, Page, Span, Stamp, signature_of
from graph_core.dialects.nested_lists import without_probes
from graph_core.dialects.tables.api import Api
from graph_core.dialects.tables.read.ids_to_keys import LostTargetError
from graph_core.dialects.tables.read.paged_query import CHANGED, SIZE, WHERE, paged
from graph_core.dialects.tables.read.queries import Query
from graph_core.dialects.user_query import reply_name
from graph_core.errors import ServerError
from graph_core.exact_json import JsonObject
from graph_core.http.graphql_client import GraphQLClient, rows_at
from graph_core.http.request_size import RequestSize
from graph_core.model.schema import IS_PHANTOM, ORIGIN

_HASH = re.compile("[0-9a-f]{16,}")
_HASHES = 16**8
_ROWS_TO_JUDGE_BY = 100
_PAGES_PER_PART, _MOST_PARTS = 2, 64
_REREADS = 3
_Read = tuple[list[JsonObject], list[str], list[Stamp]]


class KeysetScan:
    """The `Scan` of one table. Each page asks for the ids after the last page's."""

    def __init__(self, client: GraphQLClient, api: Api, query: Query, page_size: int) -> None:
        self.model = query.model
        self.is_limited = query.limit is not None
        self._client, self._api, self._query = client, api, query
        self._binding = api.bindings[query.model]
        self._ids = self._binding.ids
        self._root = reply_name(query.root)
        self._page_size, self._size = page_size, RequestSize(page_size)
        self._text = cache(partial(paged, query, self._binding))

    @cached_property
    def signature(self) -> str:
        return signature_of(f"{self._text(stamps_only=False)} {self._query.where}")

    def trimmed(self, unused: Collection[str]) -> "KeysetScan":
        query = replace(self._query.without(unused), raw_keys=True)
        scan = KeysetScan(self._client, self._api, query, self._page_size)
        scan.signature = self.signature
        return scan

    def nested(self, row: JsonObject) -> JsonObject:
        return {self._root: [row]}

    def pages(
        self, span: Span, since: datetime | None = None, *, stamps_only: bool = False
    ) -> Iterator[Page]:
        remaining = self._query.limit
        passed = {span.after}
        while remaining != 0:
            where = self._api.where(self.model, self.condition(span, since))
            read = partial(self._read, where, remaining, stamps_only)
            rows, ids, stamps = _with_rereads(read)
            # Only an empty page is the end: a server may cap pages below the size asked for.
            if not rows:
                return
            if not passed.isdisjoint(ids):
                raise ServerError("The server sent the same page again instead of the next one.")
            is_open_ended = span.through is None and not self.is_limited
            forecast = _forecast(ids) if is_open_ended else ()
            position = self._ids.position(span.after, ids)
            span = replace(span, after=position)
            passed.add(ids[-1])
            if self._query.marks_phantoms and not stamps_only:
                for row in rows:
                    row[IS_PHANTOM] = row[ORIGIN] is None
            if remaining is not None:
                remaining -= len(rows)
            yield Page(rows, stamps, position, *forecast)

    def condition(self, span: Span, since: datetime | None) -> Condition:
        tests = [
            span.after is not None and self._ids.after(span.after),
            span.through is not None and self._ids.through(span.through),
            changed_since(self._binding.model, since),
            self._query.where,
        ]
        return {"_and": [test for test in tests if test]}

    def _read(self, where: Condition, most: int | None, stamps_only: bool) -> _Read:
        query = self._text(stamps_only=stamps_only)
        rows = self._size.fit(partial(self._fetch, query, where), most)
        ids = self._ids.take(rows)
        # A null counts as a version too, so the row is sent only once.
        times = [(row.pop(CHANGED) or "unknown") if CHANGED in row else None for row in rows]
        if self._query.has_probes:
            without_probes(self.model, rows)
        if (keys := self._query.reference_keys) and not stamps_only:
            keys.fill_in(self._binding.model, ids, rows, raw=self._query.raw_keys)
        return rows, ids, list(map(Stamp, ids, times))

    def _fetch(self, query: str, where: Condition, size: int) -> list[JsonObject]:
        data = self._client.execute(query, {WHERE: where, SIZE: size}, can_shrink=size > 1)
        rows = rows_at(data, self._root)
        if len(rows) > size:
            raise ServerError("The server sent a page that is not the one asked for.")
        return rows


def _with_rereads(read: Callable[[], _Read]) -> _Read:
    """Reads a page again if a row and its target may have been deleted as it was read."""
    for _ in range(_REREADS):
        with suppress(LostTargetError):
            return read()
    return read()


def _forecast(ids: list[str]) -> tuple[int, list[str]]:
    """Estimates the rows left and where to split them, if ids are hashes and so evenly spread."""
    bounds = ids[0], ids[-1]
    if len(ids) < _ROWS_TO_JUDGE_BY or not all(_HASH.fullmatch(str(bound)) for bound in bounds):
        return 0, []
    first, last = (int(bound[:8], 16) for bound in bounds)
    if last <= first:
        return 0, []
    left = _HASHES - last
    forecast = (len(ids) - 1) * left // (last - first)
    parts = min(forecast // (len(ids) * _PAGES_PER_PART), _MOST_PARTS)
    return forecast, [f"{last + left * n // parts:08x}" for n in range(1, parts)]
