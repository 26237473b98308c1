"""Stores batches side by side, yet with the result of storing them in order."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

from destination_graph.entries import Entry
from graph_core.rows import Key, Row
from graph_core.schema import Schema

MAX_BATCH_BYTES = 8 << 20
_MAX_WAITING_CALLS = 1000

Batch = list[tuple[Row, Entry]]


@dataclass(frozen=True)
class _Running:
    models: set[str]
    keys: set[tuple[str, Key]]
    stored: Future[None]


class Batches:
    def __init__(
        self, schema: Schema, store: Callable[[Batch], None], *, size: int, jobs: int
    ) -> None:
        self._schema, self._store, self._size, self._jobs = schema, store, size, jobs
        self._open: Batch = []
        self._open_bytes = 0
        self._running: deque[_Running] = deque()
        self._calls: deque[Future[None]] = deque()
        self._writers, self._caller = ThreadPoolExecutor(jobs), ThreadPoolExecutor(1)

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

    def settle(self) -> None:
        """After a failure, lets the calls that are still due be made."""
        wait(self._calls)
        self._writers.shutdown(wait=False, cancel_futures=True)
        self._caller.shutdown(wait=False)

    def _start(self) -> None:
        self._retire(keep=self._jobs - 1 if self._open else self._jobs)
        if not self._open:
            return
        batch, self._open, self._open_bytes = self._open, [], 0
        keys = {(row.model, row.key) for row, _ in batch}
        models = {model for model, _ in keys}
        # Waiting for referenced rows is not needed to be right, but saves writing them twice.
        referenced = {name for m in models for name in self._schema.models[m].targets()} - models
        earlier = [
            running.stored
            for running in self._running
            if not (running.keys.isdisjoint(keys) and running.models.isdisjoint(referenced))
        ]
        stored = self._writers.submit(_after, earlier, lambda: self._store(batch))
        self._running.append(_Running(models, keys, stored))

    def _retire(self, *, keep: int) -> None:
        while self._running and (len(self._running) > keep or self._running[0].stored.done()):
            self._running[0].stored.result()  # A failed batch stays, and fails all that follows.
            self._running.popleft()


def _after(earlier: list[Future[None]], then: Callable[[], None]) -> None:
    for future in earlier:
        future.result()
    then()
