"""Reads the rows of one model, with one query or several in turn."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

import msgspec

from graph_core import exact_json
from graph_core.dialects.any_api.api import Api
from graph_core.dialects.any_api.plan.rows import Rows
from graph_core.dialects.any_api.read.clashes import clash_error
from graph_core.dialects.any_api.read.main_list import KeyedRows, MainList
from graph_core.dialects.any_api.read.pager import Bookmark
from graph_core.dialects.any_api.read.replies import digests
from graph_core.dialects.any_api.read.seen import Seen
from graph_core.dialects.interface import Page, Span, Stamp, signature_of
from graph_core.exact_json import JsonObject
from graph_core.model.schema import Model

_Place = tuple[bool, Bookmark]
"""Whether a model has been read to its end and, if not, how far. It is stored as JSON."""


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
        is_done, saved = False, Bookmark()
        if span.after:
            is_done, saved = msgspec.json.decode(span.after, type=_Place)
        if is_done:
            return
        queries, cursor = self.plan(since), self.described.cursor
        pages = self._merged(queries) if queries[1:] else self._list(queries[0]).pages(saved)
        for found, bookmark in pages:
            kept = [(key, row) for key, row in found if not self.keep or self.keep(row)]
            stamps = [Stamp(key.decode(), cursor and row[cursor]) for key, row in kept]
            place = msgspec.json.encode((bookmark is None, bookmark or Bookmark())).decode()
            yield Page([row for _, row in kept], stamps, place)

    def _merged(self, queries: Sequence[Rows]) -> Iterator[tuple[KeyedRows, Bookmark]]:
        """Gives each row of several lists once. That needs all their keys, so it never resumes."""
        keys, versions = Seen(), Seen()
        for rows in queries:
            for found, _ in self._list(rows).pages(Bookmark()):
                new = keys.add(key for key, _ in found)
                if not rows.query.keys.is_unique(rows.item.kind):
                    values = [row for _, row in found]
                    if len(versions.add(filter(None, digests(values, values)))) > len(new):
                        lists = " and ".join(one.main.name for one in queries)
                        raise clash_error(self.model, self.described.key, f", in {lists},")
                yield [(key, row) for key, row in found if key in new], Bookmark()

    def _list(self, rows: Rows) -> MainList:
        return MainList(self.api, rows, self.page_size, totals=self.checks_totals)
