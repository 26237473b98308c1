from concurrent.futures import ThreadPoolExecutor
from queue import Empty, Queue
from threading import Event, Semaphore

import pytest

from graphferry.runner.watch import rounds
from tests.support.mirroring import mirror  # noqa: F401


class Watch:
    """A watch in another thread, which begins a round only when it is told to."""

    def __init__(self, pool, copy):
        self._stop, self._may_go, self._ended = Event(), Semaphore(0), Queue()
        self._result = pool.submit(copy, stop=self._stop, progress=self._pause)
        self._wait()

    def round(self):
        """Returns the totals so far. Raises the error that ends the watch, if one does."""
        self._may_go.release()
        return self._wait()

    def stop(self):
        self.release()
        return self._result.result(60)

    def release(self):
        self._stop.set()
        self._may_go.release(1000)

    def _pause(self, report):
        if report.activity.step == "watching":
            self._ended.put(report)
            self._may_go.acquire()

    def _wait(self):
        while not self._result.done():
            try:
                return self._ended.get(timeout=0.02).totals
            except Empty:
                continue
        return self._result.result()


@pytest.fixture
def watch(mirror, stack, monkeypatch, waits):  # noqa: F811
    """Starts `copy --mirror --state --watch`, and returns after its first round."""
    monkeypatch.setattr(rounds, "_SHORTEST_RETRY", 0)
    pool = stack.enter_context(ThreadPoolExecutor())

    def start(src, dst, **options):
        started = Watch(pool, lambda **more: mirror(src, dst, watch="1ms", **options, **more))
        stack.callback(started.release)
        return started

    return start
