"""Reads the list whose objects are a query's rows."""

import logging
from collections.abc import Iterator
from functools import partial
from time import sleep
from typing import NamedTuple

from graph_core import exact_json
from graph_core.dialects.any_api.api import Api
from graph_core.dialects.any_api.plan.rewriter import (
    DEFAULT_SIZE,
    Position,
    Request,
    largest_size,
    page_size,
)
from graph_core.dialects.any_api.plan.rows import Rows
from graph_core.dialects.any_api.read.clashes import clash_error
from graph_core.dialects.any_api.read.nested import NestedLists
from graph_core.dialects.any_api.read.pager import Bookmark, Pager, counts_rows
from graph_core.dialects.any_api.read.replies import Fetched, identified, page_in
from graph_core.dialects.any_api.read.single_pages import check_single_pages
from graph_core.errors import ServerError
from graph_core.exact_json import JsonObject
from graph_core.http.client import StatusError
from graph_core.http.graphql_client import RefusalError
from graph_core.http.request_size import RequestSize
from graph_core.prefetch import Prefetcher

log = logging.getLogger(__name__)

_HEAD_START = 0.002
"""Seconds in which the next request has the interpreter to itself, so that it goes out sooner."""

KeyedRows = list[tuple[bytes, JsonObject]]
"""Rows, each with its key as JSON."""


class _Taken(NamedTuple):
    page: Fetched
    data: JsonObject
    kept: list[int]
    start: Position = None
    next: Bookmark | None = None


class MainList:
    """One read of one query."""

    def __init__(self, api: Api, rows: Rows, most: int, *, totals: bool) -> None:
        self._api, self._rows, self._totals = api, rows, totals
        self._main, self._model = rows.main, rows.model
        self._has_nested = any(child.has_paging for child in rows.main.children)
        most = min(most, DEFAULT_SIZE) if self._has_nested else most
        self._size = page_size(rows.main, most) if rows.main.paging else 1
        self._is_key_named = rows.model.name in rows.query.keys.named
        self._cap = RequestSize(max(largest_size(rows.main, self._size), 2))

    def pages(self, saved: Bookmark) -> Iterator[tuple[KeyedRows, Bookmark | None]]:
        """Yields whole rows, and where to go on after them. That is None after the last."""
        nested = NestedLists(self._api, totals=self._totals)
        for page, data, kept, start, bookmark in self._first_level(saved):
            rows = self._rows.of_page(data, page.lists, page.length)
            found = self._keyed([rows[index] for index in kept])
            if self._has_nested:
                nested.enter(self._main, page, kept, tuple(self._rows.spine[:-1]), start)
                nested.finish()
            yield found, bookmark

    def request(
        self, cap: int, start: Position = None, overlaps: bool = False
    ) -> tuple[str, JsonObject]:
        """The text and the variables for one page, with no list longer than `cap`."""
        request, size = (
            Request(self._rows.query, cap, totals=self._totals),
            self._asked(cap, overlaps),
        )
        return request.finish(request.whole(self._main, size, start, cursors=overlaps))

    def _asked(self, cap: int, overlaps: bool) -> int:
        return min(max(self._size, 2 if overlaps else 1), cap)

    def _first_level(self, saved: Bookmark) -> Iterator[_Taken]:
        main, key = self._main, self._model.key
        if not main.paging:
            page, data = next(self._replies(None, False))
            page = self._identified(page, data)
            self._warn(page.identities.count(None))
            yield _Taken(page, data, [i for i, identity in enumerate(page.identities) if identity])
            return
        pager = Pager(main, key, saved)
        while not pager.is_done:
            try:
                for _, (page, data) in Prefetcher(self._replies(pager.start, pager.overlaps)):
                    sleep(_HEAD_START)
                    start, kept = pager.start, pager.take(self._identified(page, data))
                    yield _Taken(page, data, kept, start, None if pager.is_done else pager.bookmark)
            except (RefusalError, StatusError) as error:
                if pager.start is None or pager.bookmark != saved:
                    raise
                log.warning("The saved position fails, so %s starts again. %s", main, error)
                pager = Pager(main, key, saved := Bookmark())
        self._warn(pager.nulls)

    def _replies(self, start: Position, overlaps: bool) -> Iterator[tuple[Fetched, JsonObject]]:
        """Follows cursors at once, for as long as the pager could choose no other position."""
        while True:
            page, data = self._cap.fit(partial(self._fetch, start, overlaps))
            yield page, data
            start = page.end_cursor
            if overlaps or not (page.has_next and start) or counts_rows(start):
                return

    def _fetch(self, start: Position, overlaps: bool, cap: int) -> tuple[Fetched, JsonObject]:
        can_shrink = cap > 1 and self._main.has_paging
        data = self._api.query(*self.request(cap, start, overlaps), can_shrink=can_shrink)
        check_single_pages(self._rows.query.root, data)
        return page_in(self._main, self._rows.list_in(data), self._asked(cap, overlaps)), data

    def _identified(self, page: Fetched, data: JsonObject) -> Fetched:
        keys = None
        if self._is_key_named:
            rows = self._rows.of_page(data, page.lists, page.length)
            keys = [[row[name] for name in self._model.key] for row in rows]
        page = identified(self._main, page, keys)
        if self._totals and None in page.identities:
            raise ServerError(
                f"{self._main} gives null in place of a row, with no error. The key may not be "
                "allowed to see that row. To copy the others, set check_total_count to false."
            )
        return page

    def _keyed(self, rows: list[JsonObject]) -> KeyedRows:
        """Refuses rows that their key would merge. Leaves out those that a page has twice."""
        name, key = self._model.name, self._model.key
        keyed = [(exact_json.encode([row[part] for part in key]), row) for row in rows]
        if not key:
            return keyed
        by_key = dict(keyed)
        if exact_json.encode([None] * len(key)) in by_key:
            raise ServerError(f"A {name} has null for its key, {', '.join(key)}.")
        if len(by_key) < len(keyed) and any(by_key[k] != row for k, row in keyed):
            raise clash_error(name, key)
        return list(by_key.items())

    def _warn(self, nulls: int) -> None:
        if nulls:
            log.warning("%s lists %d nulls, with no error. They are not rows.", self._main, nulls)
