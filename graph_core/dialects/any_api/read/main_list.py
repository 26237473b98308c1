"""Reads the list whose objects are a query's rows."""

import logging
from collections.abc import Iterator
from functools import partial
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
from graph_core.dialects.any_api.read.nested import NestedLists
from graph_core.dialects.any_api.read.pager import Bookmark, Pager, counts_rows
from graph_core.dialects.any_api.read.replies import (
    Fetched,
    digests,
    identified,
    objects_in,
    page_in,
)
from graph_core.dialects.any_api.read.seen import Seen
from graph_core.errors import ConfigError, ServerError
from graph_core.exact_json import JsonObject
from graph_core.http.client import StatusError
from graph_core.http.graphql_client import RefusalError
from graph_core.http.request_size import RequestSize
from graph_core.prefetch import Prefetcher

log = logging.getLogger(__name__)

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
        self._keys = Seen()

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
        main, has_key = self._main, bool(self._model.key)
        if not main.paging:
            page, data = next(self._replies(None, False))
            page = self._identified(page, data)
            self._warn(page.identities.count(None), 0)
            yield _Taken(page, data, [i for i, identity in enumerate(page.identities) if identity])
            return
        pager = Pager(main, has_key, saved)
        while not pager.is_done:
            try:
                for _, (page, data) in Prefetcher(self._replies(pager.start, pager.overlaps)):
                    start, kept = pager.start, pager.take(self._identified(page, data))
                    yield _Taken(page, data, kept, start, None if pager.is_done else pager.bookmark)
            except (RefusalError, StatusError) as error:
                if pager.start is None or pager.bookmark != saved:
                    raise
                log.warning("The saved position fails, so %s starts again. %s", main, error)
                pager = Pager(main, has_key, saved := Bookmark())
        self._warn(pager.nulls, pager.repeats)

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
        return page_in(self._main, self._rows.list_in(data), self._asked(cap, overlaps)), data

    def _identified(self, page: Fetched, data: JsonObject) -> Fetched:
        if not self._is_key_named:
            return identified(self._main, page)
        # A key that the user has named may not be unique, so it cannot show that a row is a repeat.
        rows = self._rows.of_page(data, page.lists, page.length)
        scalars = [name for name, field in self._model.fields.items() if field.type != "jsonb"]
        values = ([row[name] for name in (*self._model.key, *scalars)] for row in rows)
        return page._replace(identities=digests(objects_in(self._main, page), values))

    def _keyed(self, rows: list[JsonObject]) -> KeyedRows:
        """Refuses rows that their key would merge. Leaves out those that a page has twice."""
        name, key = self._model.name, self._model.key
        keyed = [(exact_json.encode([row[part] for part in key]), row) for row in rows]
        if not key:
            return keyed
        by_key = dict(keyed)
        if exact_json.encode([None] * len(key)) in by_key:
            raise ServerError(f"A {name} has null for its key, {', '.join(key)}.")
        is_repeated = self._is_key_named and len(self._keys.add(by_key)) < len(by_key)
        if is_repeated or (len(by_key) < len(keyed) and any(by_key[k] != row for k, row in keyed)):
            raise ConfigError(
                f"Two different rows of {name} have the same {', '.join(key)}, so one would "
                "replace the other. Name the fields that tell them apart: "
                f"--src.model_keys.{name} A,B."
            )
        return list(by_key.items())

    def _warn(self, nulls: int, repeats: int) -> None:
        if nulls:
            log.warning("%s lists %d nulls, with no error. They are not rows.", self._main, nulls)
        if repeats:
            log.warning(
                "%s gave %d rows again on a later page. They were taken to have moved, and kept "
                "once. If their key is not unique, name another in model_keys.",
                self._main,
                repeats,
            )
