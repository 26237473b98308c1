"""Reads what a plan asks for, keeping the state true to the pages handed out so far."""

import logging
from collections import deque
from collections.abc import Iterator
from datetime import timedelta
from itertools import islice
from threading import Semaphore

from graph_core.dialects.cursors import changed_since
from graph_core.dialects.interface import Graph
from graph_core.exact_json import JsonObject
from graph_core.prefetch import Prefetcher
from source_graphql.plan import Read
from source_graphql.reading.one_model import CatchUp, Step, is_large
from source_graphql.state.position import Progress
from source_graphql.state.stored import State

log = logging.getLogger(__name__)

Pages = Iterator[tuple[Read, list[JsonObject]]]


def read_whole(graph: Graph, reads: list[Read], jobs: int = 4) -> Pages:
    """Yields every row of the reads, a page at a time, without using or keeping a state."""
    return Reader(graph, State(), timedelta(), jobs).pages(reads)


class Reader:
    def __init__(self, graph: Graph, state: State, lookback: timedelta, jobs: int = 4) -> None:
        self.whole: list[str] = []
        """The models read from their first row to their last, with no cursor."""
        self.estimate = 0
        """Roughly how many rows there are to read in the models that have been begun."""
        self._graph, self._state, self._lookback, self._jobs = graph, state, lookback, jobs

    def pages(self, reads: list[Read]) -> Pages:
        """Gives the models one after another, while the first pages of the next are fetched."""
        # Taken before anything is looked at, so that no change falls between two runs.
        self._now = self._graph.now()
        saved = [(read, self._saved_progress(read)) for read in reads]
        from_scratch = [read.model.name for read, p in saved if not (p.cursor or p.ranges)]
        due = self._due(saved)

        catch_up = CatchUp(self._now, self._lookback, self._jobs, Semaphore(self._jobs))
        waiting = (
            (read, Prefetcher(catch_up.steps(read.scan, p), items=2, is_large=is_large))
            for read, p in due
        )
        begun = deque(islice(waiting, self._jobs))
        try:
            while begun:
                yield from self._emit(*begun.popleft())
                begun.extend(islice(waiting, 1))
        finally:
            for _, steps in begun:
                steps.close()
        self.whole = from_scratch

    def _due(self, saved: list[tuple[Read, Progress]]) -> list[tuple[Read, Progress]]:
        """Finds the models with nothing to read, which are most, in one request."""
        news = [(read.model.name, changed_since(read.model, p.cursor)) for read, p in saved]
        has_news = self._graph.exists(news)
        due = []
        for (read, progress), is_due in zip(saved, has_news, strict=True):
            if is_due or progress.ranges:
                progress.signature = read.scan.signature  # Refuses a plan before the first row.
                due.append((read, progress))
            elif progress.cursor:
                progress.complete(self._now - self._lookback)
        return due

    def _emit(self, read: Read, steps: Prefetcher[Step]) -> Pages:
        foreseen = 0
        for _, step in steps:
            if not read.scan.is_limited:
                self._state.models[read.state_key] = step.progress
            self.estimate += max(len(step.rows) - foreseen, 0) + step.forecast
            foreseen = max(foreseen - len(step.rows), 0) + step.forecast
            if step.rows:
                yield read, step.rows

    def _saved_progress(self, read: Read) -> Progress:
        saved = self._state.models.get(read.state_key)
        if saved and read.joins and not saved.ranges:
            log.info("The query depends on other rows, so all of it is read again.")
        elif (
            saved
            and read.model.cursor  # Or rows that changed behind an earlier scan would be missed.
            and saved.signature in (None, read.scan.signature)
            and not (read.scan.is_limited or saved.is_ahead_of(self._now, self._lookback))
        ):
            saved.signature = read.scan.signature
            return saved
        self._state.models.pop(read.state_key, None)
        return Progress()
