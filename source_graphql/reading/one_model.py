"""Reads one model: first any interrupted scan, then the rows changed since its cursor."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from datetime import datetime, timedelta
from threading import Semaphore
from typing import NamedTuple

from graph_core.dialects.interface import Page, Scan, Span
from graph_core.errors import ServerError
from graph_core.exact_json import JsonObject
from graph_core.http.request_size import is_oversize
from graph_core.prefetch import Prefetcher
from source_graphql.plan import Read
from source_graphql.state.position import Progress, digest


class Step(NamedTuple):
    """One page of rows, with the progress to save after it."""

    rows: list[JsonObject]
    progress: Progress
    """Valid once these rows, and all before them, have been emitted."""
    forecast: int = 0
    """Roughly how many rows follow, on the first step of a scan only."""


def is_large(page: Page | Step) -> bool:
    return is_oversize(page.rows)


@dataclass(frozen=True)
class ModelReader:
    """Reads a model from its saved progress up to the present, in up to `jobs` ranges at once."""

    now: datetime
    lookback: timedelta
    jobs: int
    requests: Semaphore
    """Shared among models, so that `jobs` bounds them all."""

    def steps(self, read: Read, saved: Progress) -> Iterator[Step]:
        scan, progress = read.scan, deepcopy(saved)
        try:
            # Finish an earlier run's scan first. The next scan finds the rows changed meanwhile.
            yield from self._scan(scan, progress)
            is_read = (saved.ranges or saved.cursor) and not read.model.cursor
            if not (is_read or (progress.recent and self._skip_if_unchanged(scan, progress))):
                progress.begin(self.now)
                yield from self._scan(scan, progress)
        except ServerError as error:
            raise ServerError(f"Could not read {scan.model}. {error}") from error
        yield Step([], progress)

    def _scan(self, scan: Scan, progress: Progress) -> Iterator[Step]:
        if len(progress.ranges) == 1:
            yield from self._scan_until_split(scan, progress)
        spans = list(progress.ranges)
        pages = (self._pages(scan, span, progress.cursor) for span in spans)
        for place, page in Prefetcher(*pages, is_large=is_large):
            spans[place] = progress.advance(spans[place], page, self.lookback)
            yield Step(page.rows, deepcopy(progress))
        for span in spans:
            progress.finish(span, self.lookback)

    def _scan_until_split(self, scan: Scan, progress: Progress) -> Iterator[Step]:
        """Reads the one range, and stops after its first page if the rest is worth splitting."""
        [span] = progress.ranges
        for number, page in enumerate(self._pages(scan, span, progress.cursor)):
            span = progress.advance(span, page, self.lookback)
            has_split = number == 0 and progress.split(page.cuts, self.jobs)
            yield Step(page.rows, deepcopy(progress), 0 if number else page.forecast)
            if has_split:
                return
        progress.finish(span, self.lookback)

    def _skip_if_unchanged(self, scan: Scan, progress: Progress) -> bool:
        """Moves the cursor without sending rows, if all versions since it were already emitted."""
        assert progress.cursor
        next_cursor = self.now - self.lookback
        since_cursor = since_next = ""
        for page in self._pages(scan, Span(), progress.cursor, stamps_only=True):
            since_cursor = digest(page.stamps, progress.cursor, since_cursor)
            since_next = digest(page.stamps, next_cursor, since_next)
        if since_cursor != progress.recent:
            return False
        progress.complete(next_cursor, since_next)
        return True

    def _pages(
        self, scan: Scan, span: Span, since: datetime | None, *, stamps_only: bool = False
    ) -> Iterator[Page]:
        pages = scan.pages(span, since, stamps_only=stamps_only)
        while True:
            with self.requests:
                page = next(pages, None)
            if page is None:
                return
            yield page
