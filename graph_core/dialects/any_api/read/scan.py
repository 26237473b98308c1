"""Reads the rows of one model, page by page, with one query or several in turn."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial

import msgspec

from graph_core import exact_json
from graph_core.dialects.any_api.api import Api
from graph_core.dialects.any_api.plan.rewriter import Position, Request, largest_size, page_size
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
from graph_core.dialects.interface import Page, Span, Stamp, signature_of
from graph_core.errors import ConfigError, ServerError
from graph_core.exact_json import JsonObject
from graph_core.http.client import StatusError
from graph_core.http.graphql_client import RefusalError
from graph_core.http.request_size import RequestSize
from graph_core.model.schema import Model
from graph_core.prefetch import Prefetcher

log = logging.getLogger(__name__)

_Place = tuple[int, Bookmark]
"""Which of a model's queries is being read, and how far. It is stored as JSON."""


@dataclass(frozen=True)
class ApiScan:
    """A planned read of one model of any API."""

    api: Api
    described: Model
    plan: Callable[[datetime | None], Sequence[Rows]]
    """Gives the queries for the rows that have changed since a time, or for all."""
    page_size: int
    checks_totals: bool
    keep: Callable[[JsonObject], bool] | None = None
    resumes_unaided = True

    @property
    def model(self) -> str:
        return self.described.name

    @property
    def signature(self) -> str:
        requests = [self._request(rows, 1, 1, None) for rows in self.plan(None)]
        described = [requests, self.described.key, self.described.cursor]
        return signature_of(exact_json.encode(described).decode())

    @property
    def is_limited(self) -> bool:
        main = self.plan(None)[0].main
        return main.limit is not None if main.paging else "last" in main.arguments

    def nested(self, row: JsonObject) -> JsonObject:
        return {self.model: [row]}

    def pages(
        self, span: Span, since: datetime | None = None, *, stamps_only: bool = False
    ) -> Iterator[Page]:
        first, saved = (
            msgspec.json.decode(span.after, type=_Place) if span.after else (0, Bookmark())
        )
        emitted, cursor = Seen(), self.described.cursor
        queries = self.plan(since)
        for number, rows in list(enumerate(queries))[first:]:
            for found, bookmark in self._read(rows, saved if number == first else Bookmark()):
                if len(queries) > 1:
                    keys = digests(found, map(self._key, found))
                    new = emitted.add(filter(None, keys))
                    found = [row for row, key in zip(found, keys, strict=True) if key in new]
                kept = list(filter(self.keep, found)) if self.keep else found
                stamps = [Stamp(str(self._key(row)), cursor and row[cursor]) for row in kept]
                place = (number, bookmark) if bookmark else (number + 1, Bookmark())
                yield Page(kept, stamps, msgspec.json.encode(place).decode())

    def _key(self, row: JsonObject) -> list[object]:
        return [row[name] for name in self.described.key]

    def _read(
        self, rows: Rows, saved: Bookmark
    ) -> Iterator[tuple[list[JsonObject], Bookmark | None]]:
        """Yields whole rows, and where to go on after them. That is None after the last."""
        nested, keys = NestedLists(self.api, totals=self.checks_totals), Seen()
        has_nested = any(child.has_paging for child in rows.main.children)
        pages = self._pages(rows, saved)
        if has_nested:  # The next page comes while the lists in this one are completed.
            pages = (page for _, page in Prefetcher(pages))
        for page, built, kept, start, bookmark in pages:
            found = self._checked([built[index] for index in kept], keys)
            if has_nested:
                nested.enter(rows.main, page, kept, tuple(rows.spine[:-1]), start)
                nested.finish()
            yield found, bookmark

    def _pages(
        self, rows: Rows, saved: Bookmark
    ) -> Iterator[tuple[Fetched, list[JsonObject], list[int], Position, Bookmark | None]]:
        main = rows.main
        size = RequestSize(max(largest_size(main, self._size(rows)), 2))
        if not main.paging:
            page, built = size.fit(partial(self._fetch, rows, None))
            kept = [index for index, identity in enumerate(page.identities) if identity]
            _note_nulls(rows, len(built) - len(kept))
            yield page, built, kept, None, None
            return
        pager = Pager(main, Seen(), bool(self.described.key), saved)
        while not pager.is_done:
            start = pager.start
            try:
                page, built = size.fit(partial(self._fetch, rows, pager))
            except (RefusalError, StatusError) as error:
                if start is None or pager.bookmark != saved:
                    raise
                log.warning("The saved position fails, so %s starts again. %s", self.model, error)
                pager = Pager(main, Seen(), bool(self.described.key), saved := Bookmark())
                continue
            kept = pager.take(page)
            yield page, built, kept, start, None if pager.is_done else pager.bookmark
        _note_nulls(rows, pager.nulls)

    def _size(self, rows: Rows) -> int:
        has_nested = any(child.has_paging for child in rows.main.children)
        default = min(self.page_size, 100) if has_nested else self.page_size
        return page_size(rows.main, default) if rows.main.paging else 1

    def _request(
        self, rows: Rows, cap: int, size: int, pager: Pager | None
    ) -> tuple[str, JsonObject]:
        request = Request(rows.query, cap, totals=self.checks_totals)
        start, cursors = (pager.start, pager.overlaps) if pager else (None, False)
        return request.finish(request.whole(rows.main, size, start, cursors=cursors))

    def _fetch(self, rows: Rows, pager: Pager | None, cap: int) -> tuple[Fetched, list[JsonObject]]:
        size = min(max(self._size(rows), 1 + bool(pager and pager.overlaps)), cap)
        can_shrink = cap > 1 and rows.main.has_paging
        data = self.api.query(*self._request(rows, cap, size, pager), can_shrink=can_shrink)
        page = page_in(rows.main, rows.list_in(data), size)
        built = rows.of_page(data, page.lists, page.length)
        if self.model not in rows.query.keys.named:
            return identified(rows.main, page), built
        # A key that the user has named may not be unique, so it cannot show that a row is a repeat.
        scalars = [name for name, field in rows.model.fields.items() if field.type != "jsonb"]
        values = ([row[name] for name in (*rows.model.key, *scalars)] for row in built)
        return page._replace(identities=digests(objects_in(rows.main, page), values)), built

    def _checked(self, found: list[JsonObject], earlier: Seen) -> list[JsonObject]:
        """Refuses rows that their key would merge. Leaves out those that a page has twice."""
        if not (key := self.described.key):
            return found
        by_key: dict[bytes, JsonObject] = {}
        for row in found:
            if all(row[name] is None for name in key):
                raise ServerError(f"A {self.model} has null for its key, {', '.join(key)}.")
            if by_key.setdefault(exact_json.encode(self._key(row)), row) != row:
                raise self._not_unique()
        if self.model in self.plan(None)[0].query.keys.named and len(earlier.add(by_key)) < len(
            by_key
        ):
            raise self._not_unique()
        return list(by_key.values())

    def _not_unique(self) -> ConfigError:
        return ConfigError(
            f"Two different rows of {self.model} have the same {', '.join(self.described.key)}, so "
            "one would replace the other. Name the fields that tell them apart: "
            f"--src.model_keys.{self.model} A,B."
        )


def _note_nulls(rows: Rows, count: int) -> None:
    if count:
        log.warning("%s lists %d nulls, with no error. They are not rows.", rows.main, count)
