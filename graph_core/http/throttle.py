"""Limits a client's concurrent requests, and lowers the limit when the server answers 429."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Condition

_SUCCESSES_PER_STEP = 20


class Throttle:
    """Halves the requests in flight on each 429, and allows one more after a run of successes."""

    def __init__(self, most: int) -> None:
        self._most = self._allowed = most
        self._in_flight = self._successes = self._pauses = 0
        self._changed = Condition()

    def __enter__(self) -> None:
        """Waits until one more request is allowed."""
        with self._changed:
            self._changed.wait_for(lambda: self._in_flight < self._allowed and not self._pauses)
            self._in_flight += 1

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._in_flight -= 1
            self._successes += 1
            if self._successes >= _SUCCESSES_PER_STEP:
                self._allowed, self._successes = min(self._allowed + 1, self._most), 0
            self._changed.notify_all()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Lets no request start until the block ends."""
        with self._changed:
            self._pauses += 1
        try:
            yield
        finally:
            with self._changed:
                self._pauses -= 1
                self._changed.notify_all()

    def back_off(self) -> None:
        with self._changed:
            self._allowed, self._successes = max(min(self._allowed, self._in_flight) // 2, 1), 0
