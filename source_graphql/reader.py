"""Reads what a plan asks for, keeping the state true to the pages handed out so far."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from graph_core.errors import ServerError
from graph_core.exact_json import Object
from graph_core.graph import Condition, Graph, Span
from graph_core.schema import REFRESHED_AT
from source_graphql.plan import Read
from source_graphql.progress import Progress, digest
from source_graphql.state import State

Pages = Iterator[tuple[Read, list[Object]]]


class Reader:
    def __init__(self, graph: Graph, state: State, lookback: timedelta) -> None:
        self.whole: list[str] = []
        """The models read from their first row to their last, with no cursor."""
        self._graph, self._state, self._lookback = graph, state, lookback

    def pages(self, reads: list[Read]) -> Pages:
        # Taken before anything is looked at, so that no change falls between two runs.
        self._now = self._graph.now()
        saved = [self._saved_progress(read) for read in reads]
        pairs = list(zip(reads, saved, strict=True))
        has_news = self._graph.exists([(read.model.name, _news(read, p)) for read, p in pairs])
        for (read, progress), is_due in zip(pairs, has_news, strict=True):
            if is_due:
                progress.signature = read.scan.signature  # Refuses a plan before the first row.
        for (read, progress), is_due in zip(pairs, has_news, strict=True):
            is_from_scratch = not (progress.cursor or progress.ranges)
            if is_due or progress.ranges:
                with _naming(read):
                    yield from self._catch_up(read, progress)
            elif progress.cursor:
                progress.complete(self._now - self._lookback)
            if is_from_scratch:
                self.whole.append(read.model.name)

    def _saved_progress(self, read: Read) -> Progress:
        saved = self._state.models.get(read.state_key)
        if (
            saved
            and saved.signature in (None, read.scan.signature)
            and not (read.scan.is_limited or saved.is_ahead_of(self._now, self._lookback))
        ):
            saved.signature = read.scan.signature
            return saved
        self._state.models.pop(read.state_key, None)
        return Progress()

    def _catch_up(self, read: Read, progress: Progress) -> Pages:
        if not read.scan.is_limited:
            self._state.models[read.state_key] = progress
        # An earlier run's scan is finished first. What has changed behind it is then ordinary news.
        yield from self._scan(read, progress)
        if not (progress.recent and self._skip_if_unchanged(read, progress)):
            progress.begin(self._now)
            yield from self._scan(read, progress)

    def _scan(self, read: Read, progress: Progress) -> Pages:
        for span in list(progress.ranges):
            for page in read.scan.pages(span, progress.cursor):
                span = progress.advance(span, page, self._lookback)
                yield read, page.rows
            progress.finish(span, self._lookback)

    def _skip_if_unchanged(self, read: Read, progress: Progress) -> bool:
        assert progress.cursor
        next_cursor = self._now - self._lookback
        since_cursor = since_next = ""
        for page in read.scan.pages(Span(), progress.cursor, stamps_only=True):
            since_cursor = digest(page.stamps, progress.cursor, since_cursor)
            since_next = digest(page.stamps, next_cursor, since_next)
        if since_cursor != progress.recent:
            return False
        progress.complete(next_cursor, since_next)
        return True


def _news(read: Read, progress: Progress) -> Condition:
    if progress.cursor and REFRESHED_AT in read.model.fields:
        return {REFRESHED_AT: {"_gte": progress.cursor.isoformat()}}
    return {}


@contextmanager
def _naming(read: Read) -> Iterator[None]:
    try:
        yield
    except ServerError as error:
        raise ServerError(f"Could not read {read.model.name}. {error}") from error
