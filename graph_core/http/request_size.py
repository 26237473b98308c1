"""Finds how many rows a server takes in one request, and how many fit in one page."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from graph_core.errors import LongReplyError, OverloadError, TooLargeError

log = logging.getLogger(__name__)

PAGE_BYTES = 4 << 20
"""The most that a page holds, unless it is a single row."""

Item = TypeVar("Item")
Result = TypeVar("Result")


class RequestSize:
    """An adaptive batch size. It shrinks on overload, and regrows more slowly each time."""

    def __init__(self, most: int) -> None:
        self._most = self._size = most
        self._successes = 0
        self._patience = 1
        self._has_long_replies = False

    def fit(self, send: Callable[[int], Result], wanted: int | None = None) -> Result:
        """Calls `send` with smaller and smaller sizes until the server takes one."""
        while True:
            size = min(self._size, wanted or self._size)
            try:
                result = send(size)
            except LongReplyError:
                self._size, self._has_long_replies = max(1, size // 2), True
                if size == 1:
                    raise
                continue
            except OverloadError as error:
                if size == 1:
                    raise
                if isinstance(error, TooLargeError) and error.most and error.most < size:
                    self._most = self._size = error.most
                    log.debug("%s Trying %d at a time.", error, self._size)
                    continue
                # A timeout is slow to discover, so it is worth overshooting.
                self._size = max(1, size // (2 if isinstance(error, TooLargeError) else 8))
                self._successes, self._patience = 0, min(self._patience * 2, 64)
                log.info("%s Trying %d at a time.", error, self._size)
                continue
            self._successes += 1
            if self._successes >= self._patience and self._has_room_for_twice(result):
                self._size, self._successes = min(self._size * 2, self._most), 0
            return result

    def _has_room_for_twice(self, result: object) -> bool:
        if self._size == self._most:
            self._has_long_replies = False
        return not self._has_long_replies or _json_size(result) * 2 < PAGE_BYTES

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


def is_oversize(rows: Sequence[object]) -> bool:
    """Whether a page is a single row that is larger than PAGE_BYTES."""
    return len(rows) == 1 and _json_size(rows[0]) > PAGE_BYTES


def _json_size(value: object) -> int:
    """Estimates the length of a value's JSON, without encoding it."""
    if isinstance(value, str | bytes):
        return len(value) * (1 if value.isascii() else 3) + 3
    if isinstance(value, dict):
        return _json_size(list(value)) + _json_size(list(value.values()))
    return sum(map(_json_size, value)) + 2 if isinstance(value, list | tuple) else 8


def in_pages(items: Iterable[Item], most: int, size: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Groups items into pages, each ending at `most` items or once it reaches PAGE_BYTES."""
    page: list[Item] = []
    held = 0
    for item in items:
        page.append(item)
        held += size(item)
        if len(page) >= most or held >= PAGE_BYTES:
            yield page
            page, held = [], 0
    if page:
        yield page
