"""Stores batches of rows in parallel, with the same result as storing them in order."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import NamedTuple

from destination_graph.records.entries import Entry
from graph_core.model.rows import Row
from graph_core.model.schema import Schema

MAX_BATCH_BYTES = 4 << 20
MAX_RUNNING_BYTES = 14 << 20
"""Of all the batches that have been started and not stored. A single one may be larger."""
_MAX_WAITING_CALLS = 1000

Batch = list[tuple[Row, Entry]]


def counts_of(batch: Batch) -> dict[str, Counter[str]]:
    """What storing a batch has done: its rows by outcome and model."""
    counts = defaultdict[str, Counter[str]](Counter)
    for (model, effect), rows in Counter([(row.model, e.effect) for row, e in batch]).items():
        if effect:
            counts[effect][model] += rows
        if effect != "unchanged":
            counts["written"][model] += rows
    return counts


class _Footprint:
    """The keys and models that a batch writes, and the models that it refers to."""

    def __init__(self, schema: Schema, batch: Batch) -> None:
        self.keys = {row.key for row, _ in batch}
        self.models = {row.model for row, _ in batch}
        self.targets = {t for m in self.models for t in schema.models[m].targets() if t != m}

    def conflicts_with(self, other: "_Footprint") -> bool:
        """Whether the two batches must not be stored at the same time.

        Writes to one key must stay in order. And a row that is written beside one that refers to it
        would be written twice, or the two would deadlock.
        """
        return not (
            (self.models.isdisjoint(other.models) or self.keys.isdisjoint(other.keys))
            and self.models.isdisjoint(other.targets)
            and self.targets.isdisjoint(other.models)
        )


class _Running(NamedTuple):
    footprint: _Footprint
    stored: Future[None]
    size: int


class Batches:
    """Collects rows into batches, and stores several at once. The graph limits their requests."""

    def __init__(
        self, schema: Schema, store: Callable[[Batch], None], *, size: int, jobs: int
    ) -> None:
        self._schema, self._store, self._size = schema, store, size
        # One job stores batches in order. Each further job lets three pass those that must wait.
        self._most_running = 1 + 3 * (jobs - 1)
        self._open: Batch = []
        self._open_bytes = 0
        self._running: list[_Running] = []
        self._calls: deque[Future[None]] = deque()
        self._writers, self._caller = ThreadPoolExecutor(self._most_running), ThreadPoolExecutor(1)

    def add(self, row: Row, entry: Entry, size: int) -> None:
        self._open.append((row, entry))
        self._open_bytes += size
        if len(self._open) >= self._size or self._open_bytes >= MAX_BATCH_BYTES:
            self._start()

    def when_stored(self, call: Callable[[], None]) -> None:
        """Calls back, in order, once all that was added before is stored; never if it is not."""
        self._start()
        while self._calls and (self._calls[0].done() or len(self._calls) > _MAX_WAITING_CALLS):
            self._calls.popleft().result()
        earlier = [running.stored for running in self._running]
        self._calls.append(self._caller.submit(_after, earlier, call))

    def finish(self) -> None:
        """Waits until all is stored and called back; raises the first failure."""
        self._start()
        self._retire(keep=0)
        while self._calls:
            self._calls.popleft().result()

    def close(self) -> None:
        """Makes the callbacks that are still due, even after a failure, and stops the threads."""
        wait(self._calls)
        self._writers.shutdown(wait=False, cancel_futures=True)
        self._caller.shutdown(wait=False)

    def _start(self) -> None:
        self._retire(keep=self._most_running - bool(self._open))
        if not self._open:
            return
        while self._running and self._running_bytes() + self._open_bytes > MAX_RUNNING_BYTES:
            self._retire(keep=len(self._running) - 1)
        batch, size, self._open, self._open_bytes = self._open, self._open_bytes, [], 0
        footprint = _Footprint(self._schema, batch)
        earlier = [r.stored for r in self._running if r.footprint.conflicts_with(footprint)]
        stored = self._writers.submit(_after, earlier, lambda: self._store(batch))
        self._running.append(_Running(footprint, stored, size))

    def _running_bytes(self) -> int:
        return sum(running.size for running in self._running)

    def _retire(self, *, keep: int) -> None:
        """Forgets the batches that are stored, and waits until at most `keep` are left."""
        while True:
            done = {running.stored for running in self._running if running.stored.done()}
            if any(stored.exception() for stored in done):
                for running in self._running:
                    running.stored.result()  # A failed batch stays, and fails all that follows.
            self._running = [running for running in self._running if running.stored not in done]
            if len(self._running) <= keep:
                return
            wait([running.stored for running in self._running], return_when=FIRST_COMPLETED)


def _after(earlier: list[Future[None]], then: Callable[[], None]) -> None:
    for future in earlier:
        future.result()
    then()
