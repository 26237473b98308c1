"""Reads a query page by page, in id order."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from functools import cached_property, partial

from graphql import DocumentNode, print_ast

from graph_core.errors import ServerError
from graph_core.exact_json import Object
from graph_core.faros_v2.client import Client, Phantoms, rows_at
from graph_core.faros_v2.queries import Query
from graph_core.faros_v2.rewrite import CHANGED, ID, SIZE, WHERE, paged
from graph_core.graph import Condition, Page, Span, Stamp
from graph_core.schema import REFRESHED_AT, Model
from graph_core.sizing import RequestSize

_HASH = re.compile("[0-9a-f]{16,}")
_HASHES = 16**8
_ROWS_TO_JUDGE_BY = 100
_PAGES_PER_PART, _MOST_PARTS = 2, 64


class KeysetScan:
    def __init__(
        self,
        client: Client,
        model: Model,
        query: Query,
        *,
        page_size: int,
        phantoms: Phantoms,
        where: Condition | None = None,
    ) -> None:
        self.model = model.name
        self.is_limited = query.limit is not None
        self._client, self._query, self._phantoms, self._where = client, query, phantoms, where
        self._has_cursor = REFRESHED_AT in model.fields
        self._root = (query.root.alias or query.root.name).value
        self._size = RequestSize(page_size)

    @cached_property
    def signature(self) -> str:
        shape = f"{print_ast(self._rows_document)} {self._where}"
        return hashlib.sha256(shape.encode()).hexdigest()[:12]

    def nested(self, row: Object) -> Object:
        return {self._root: [row]}

    def pages(
        self, span: Span, since: datetime | None = None, *, stamps_only: bool = False
    ) -> Iterator[Page]:
        document = self._stamps_document if stamps_only else self._rows_document
        remaining = self._query.limit
        passed = {span.after}
        while remaining != 0:
            fetch = partial(self._fetch, document, self._condition(span, since))
            # Only an empty page is the end: a server may cap pages below the size asked for.
            if not (rows := self._size.fit(fetch, remaining)):
                return
            stamps = [Stamp(row.pop(ID), row.pop(CHANGED, None)) for row in rows]
            if not passed.isdisjoint(stamp.id for stamp in stamps):
                raise ServerError("The server sent the same page again instead of the next one.")
            is_open_ended = span.through is None and not self.is_limited
            outlook = _outlook(stamps) if is_open_ended else ()
            span = replace(span, after=stamps[-1].id)
            passed.add(span.after)
            if remaining is not None:
                remaining -= len(rows)
            yield Page(rows, stamps, stamps[-1].id, *outlook)

    def _condition(self, span: Span, since: datetime | None) -> Condition:
        bounds = {"_gt": span.after, "_lte": span.through}
        tests = [{"id": {test: bound}} for test, bound in bounds.items() if bound is not None]
        if since and self._has_cursor:
            tests.append({REFRESHED_AT: {"_gte": since.isoformat()}})
        return {"_and": [*tests, self._where] if self._where else tests}

    def _fetch(self, document: DocumentNode, where: Condition, size: int) -> list[Object]:
        data = self._client.execute(
            document,
            {WHERE: where, SIZE: size},
            phantoms=self._phantoms,
            can_shrink=size > 1,
            from_primary=False,
        )
        rows = rows_at(data, self._root)
        if len(rows) > size or not all(type(row) is dict and ID in row for row in rows):
            raise ServerError("The server sent a page that is not the one asked for.")
        return rows

    @cached_property
    def _rows_document(self) -> DocumentNode:
        return paged(self._query, has_cursor=self._has_cursor, stamps_only=False)

    @cached_property
    def _stamps_document(self) -> DocumentNode:
        return paged(self._query, has_cursor=self._has_cursor, stamps_only=True)


def _outlook(stamps: list[Stamp]) -> tuple[int, list[str]]:
    """Ids that are hashes lie evenly, so one page shows how many follow, and where to cut them."""
    ends = stamps[0].id, stamps[-1].id
    if len(stamps) < _ROWS_TO_JUDGE_BY or not all(_HASH.fullmatch(str(end)) for end in ends):
        return 0, []
    first, last = (int(end[:8], 16) for end in ends)
    if last <= first:
        return 0, []
    left = _HASHES - last
    forecast = (len(stamps) - 1) * left // (last - first)
    parts = min(forecast // (len(stamps) * _PAGES_PER_PART), _MOST_PARTS)
    return forecast, [f"{last + left * n // parts:08x}" for n in range(1, parts)]
