"""Finds how many rows a server takes in one request."""

import logging
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from graph_core.errors import OverloadError, TooLargeError

log = logging.getLogger(__name__)
Item = TypeVar("Item")
Result = TypeVar("Result")


class RequestSize:
    """Shrinks under overload, and grows back more warily each time that it has had to."""

    def __init__(self, most: int) -> None:
        self._most = self._size = most
        self._successes = 0
        self._patience = 1

    def fit(self, send: Callable[[int], Result], wanted: int | None = None) -> Result:
        """Calls `send` with smaller and smaller sizes until the server takes one."""
        while True:
            size = min(self._size, wanted or self._size)
            try:
                result = send(size)
            except OverloadError as error:
                if size == 1:
                    raise
                # A timeout is slow to discover, so it is worth overshooting.
                self._size = max(1, size // (2 if isinstance(error, TooLargeError) else 8))
                self._successes, self._patience = 0, min(self._patience * 2, 64)
                log.info("%s Trying %d at a time.", error, self._size)
                continue
            self._successes += 1
            if self._successes >= self._patience:
                self._size, self._successes = min(self._size * 2, self._most), 0
            return result

    def each(
        self, items: Sequence[Item], send: Callable[[Sequence[Item]], Result]
    ) -> Iterator[Result]:
        """Sends all the items, in order, in as few parts as the server takes."""
        sent = 0

        def send_part(size: int) -> tuple[int, Result]:
            return size, send(items[sent : sent + size])

        while sent < len(items):
            size, result = self.fit(send_part, len(items) - sent)
            sent += size
            yield result
