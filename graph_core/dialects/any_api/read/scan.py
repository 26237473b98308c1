"""Reads the rows of one model, with one query or several in turn."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

import msgspec

from graph_core import exact_json
from graph_core.dialects.any_api.api import Api
from graph_core.dialects.any_api.plan.rows import Rows
from graph_core.dialects.any_api.read.main_list import MainList
from graph_core.dialects.any_api.read.pager import Bookmark
from graph_core.dialects.any_api.read.seen import Seen
from graph_core.dialects.interface import Page, Span, Stamp, signature_of
from graph_core.exact_json import JsonObject
from graph_core.model.schema import Model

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
        requests = [self._list(rows).request(1) for rows in self.plan(None)]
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
        first, saved = 0, Bookmark()
        if span.after:
            first, saved = msgspec.json.decode(span.after, type=_Place)
        queries, emitted, cursor = self.plan(since), Seen(), self.described.cursor
        for number in range(first, len(queries)):
            start = saved if number == first else Bookmark()
            for found, bookmark in self._list(queries[number]).pages(start):
                if len(queries) > 1:
                    new = emitted.add(key for key, _ in found)
                    found[:] = [(key, row) for key, row in found if key in new]
                kept = [(key, row) for key, row in found if not self.keep or self.keep(row)]
                stamps = [Stamp(key.decode(), cursor and row[cursor]) for key, row in kept]
                place = (number, bookmark) if bookmark else (number + 1, Bookmark())
                yield Page([row for _, row in kept], stamps, msgspec.json.encode(place).decode())

    def _list(self, rows: Rows) -> MainList:
        return MainList(self.api, rows, self.page_size, totals=self.checks_totals)
