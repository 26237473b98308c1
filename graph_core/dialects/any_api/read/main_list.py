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
from graph_core.dialects.any_api.read.pager import Bookmark, Pager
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
        self._keys = Seen()

    def pages(self, saved: Bookmark) -> Iterator[tuple[KeyedRows, Bookmark | None]]:
        """Yields whole rows, and where to go on after them. That is None after the last."""
        nested = NestedLists(self._api, totals=self._totals)
        # The next page comes while the rows of this one are built, and their lists completed.
        for _, (page, data, kept, start, bookmark) in Prefetcher(self._first_level(saved)):
            rows = self._rows.of_page(data, page.lists, page.length)
            found = self._keyed([rows[index] for index in kept])
            if self._has_nested:
                nested.enter(self._main, page, kept, tuple(self._rows.spine[:-1]), start)
                nested.finish()
            yield found, bookmark

    def request(self, cap: int, pager: Pager | None = None) -> tuple[str, JsonObject]:
        """The text and the variables for the next page, with no list longer than `cap`."""
        request = Request(self._rows.query, cap, totals=self._totals)
        start, cursors = (pager.start, pager.overlaps) if pager else (None, False)
        size = self._asked(cap, pager)
        return request.finish(request.whole(self._main, size, start, cursors=cursors))

    def _asked(self, cap: int, pager: Pager | None) -> int:
        return min(max(self._size, 2 if pager and pager.overlaps else 1), cap)

    def _first_level(self, saved: Bookmark) -> Iterator[_Taken]:
        main, has_key = self._main, bool(self._model.key)
        cap = RequestSize(max(largest_size(main, self._size), 2))
        if not main.paging:
            page, data = cap.fit(partial(self._fetch, None))
            self._warn(page.identities.count(None), 0)
            yield _Taken(page, data, [i for i, identity in enumerate(page.identities) if identity])
            return
        pager = Pager(main, has_key, saved)
        while not pager.is_done:
            start = pager.start
            try:
                page, data = cap.fit(partial(self._fetch, pager))
            except (RefusalError, StatusError) as error:
                if start is None or pager.bookmark != saved:
                    raise
                log.warning("The saved position fails, so %s starts again. %s", main, error)
                pager = Pager(main, has_key, saved := Bookmark())
                continue
            kept = pager.take(page)
            yield _Taken(page, data, kept, start, None if pager.is_done else pager.bookmark)
        self._warn(pager.nulls, pager.repeats)

    def _fetch(self, pager: Pager | None, cap: int) -> tuple[Fetched, JsonObject]:
        main = self._main
        data = self._api.query(*self.request(cap, pager), can_shrink=cap > 1 and main.has_paging)
        page = page_in(main, self._rows.list_in(data), self._asked(cap, pager))
        if not self._is_key_named:
            return identified(main, page), data
        # A key that the user has named may not be unique, so it cannot show that a row is a repeat.
        rows = self._rows.of_page(data, page.lists, page.length)
        scalars = [name for name, field in self._model.fields.items() if field.type != "jsonb"]
        values = ([row[name] for name in (*self._model.key, *scalars)] for row in rows)
        return page._replace(identities=digests(objects_in(main, page), values)), data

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
