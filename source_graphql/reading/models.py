"""Reads all planned models in order, and keeps the state in step with the pages handed out."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from functools import partial
from itertools import islice
from threading import Semaphore

from graph_core.dialects.cursors import changed_since
from graph_core.dialects.interface import Graph, Resumable
from graph_core.exact_json import JsonObject
from graph_core.prefetch import Prefetcher
from source_graphql.plan import Read
from source_graphql.reading.one_model import ModelReader, Step, is_large
from source_graphql.reading.spool import Spool
from source_graphql.state.position import Progress
from source_graphql.state.stored import State

log = logging.getLogger(__name__)

_SPOOLS = 32
_RESUMABLE_FOR = timedelta(hours=24)

Pages = Iterator[tuple[Read, list[JsonObject]]]


def read_whole(graph: Graph, reads: list[Read], jobs: int = 4) -> Pages:
    """Yields every row of the reads, a page at a time, without using or keeping a state."""
    return Reader(graph, State(), timedelta(), jobs).pages(reads)


class Reader:
    """Reads the planned models from their saved progress, and updates the state page by page."""

    def __init__(self, graph: Graph, state: State, lookback: timedelta, jobs: int = 4) -> None:
        self.whole: list[str] = []
        """The models read from their first row to their last, with no cursor."""
        self.due: list[str] | None = None
        """The models that have rows to read. Known from the first page on."""
        self.estimate = 0
        """Roughly how many rows there are to read in the models that have been begun."""
        self._graph, self._state, self._lookback, self._jobs = graph, state, lookback, jobs

    def pages(self, reads: list[Read]) -> Pages:
        """Yields each model's pages in turn, and prefetches the first pages of the next models."""
        saved = self.starting_points(reads)
        from_scratch = [read.model.name for read, p in saved if not (p.cursor or p.ranges)]
        due = self._due(saved)
        self.due = [read.model.name for read, _ in due]

        reader = ModelReader(self._now, self._lookback, self._jobs, Semaphore(self._jobs))
        # One such model cannot be split into ranges, so several are read far ahead instead.
        spools = len(due) > 1 and isinstance(due[0][0].scan, Resumable)
        spool = partial(Spool[Step], turns=Semaphore(self._jobs))
        ahead = spool if spools else partial(Prefetcher[Step], is_large=is_large)
        waiting = ((read, ahead(reader.steps(read, p))) for read, p in due)
        begun = deque(islice(waiting, _SPOOLS if spools else self._jobs))
        try:
            while begun:
                yield from self._emit(*begun.popleft())
                begun.extend(islice(waiting, 1))
        finally:
            for _, steps in begun:
                steps.close()
        self.whole = from_scratch

    def starting_points(self, reads: list[Read]) -> list[tuple[Read, Progress]]:
        # Taken before anything is looked at, so that no change falls between two runs.
        self._now = self._graph.now()
        saved = (self._state.models.get(read.state_key) for read in reads)
        interrupted = {progress.started for progress in saved if progress and progress.started}
        return [(read, self._saved_progress(read, interrupted)) for read in reads]

    def _due(self, saved: list[tuple[Read, Progress]]) -> list[tuple[Read, Progress]]:
        """Returns the reads that have new rows. One request rules out the rest, which are most."""
        probes = [(read.model.name, changed_since(read.model, p.cursor)) for read, p in saved]
        has_changes = self._graph.exists(probes)
        due = []
        for (read, progress), is_due in zip(saved, has_changes, strict=True):
            if is_due or progress.ranges:
                progress.signature = read.scan.signature  # Refuses a plan before the first row.
                due.append((read, progress))
            elif progress.cursor:
                progress.complete(self._now - self._lookback)
        return due

    def _emit(self, read: Read, steps: Iterable[tuple[int, Step]]) -> Pages:
        expected = 0
        for _, step in steps:
            if not read.scan.is_limited:
                self._state.models[read.state_key] = step.progress
            self.estimate += max(len(step.rows) - expected, 0) + step.forecast
            expected = max(expected - len(step.rows), 0) + step.forecast
            if step.rows:
                yield read, step.rows

    def _saved_progress(self, read: Read, interrupted: set[datetime]) -> Progress:
        """Returns the model's saved progress if it can be resumed, or else a fresh one."""
        saved = self._state.models.get(read.state_key)
        if saved and read.joins and not saved.ranges:
            log.info("The query depends on other rows, so all of it is read again.")
        elif (
            saved
            and (read.model.cursor or self._goes_on(read, saved, interrupted))
            and saved.signature in (None, read.scan.signature)
            and not (read.scan.is_limited or saved.is_ahead_of(self._now, self._lookback))
        ):
            saved.signature = read.scan.signature
            return saved
        self._state.models.pop(read.state_key, None)
        return Progress()

    def _goes_on(self, read: Read, saved: Progress, interrupted: set[datetime]) -> bool:
        """Whether a model with no cursor field keeps what a recent, interrupted run read of it.

        Rows that have changed behind that run's position are missed, so most scans start again.
        """
        began = saved.started or (saved.cursor and saved.cursor + self._lookback)
        is_recent = began and began in interrupted and self._now - began < _RESUMABLE_FOR
        return bool(is_recent and isinstance(read.scan, Resumable))
