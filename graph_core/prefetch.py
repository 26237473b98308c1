"""Prefetches the items of slow iterators in background threads."""

from collections.abc import Callable, Iterable, Iterator
from queue import SimpleQueue
from threading import Semaphore, Thread
from typing import Any, Generic, TypeVar

Item = TypeVar("Item")
_END = object()


class Prefetcher(Generic[Item]):
    """Reads each source in a thread of its own, starting at once.

    Iterating yields `(source index, item)`, with each source's items in order.
    """

    def __init__(
        self,
        *sources: Iterable[Item],
        items: int = 1,
        is_large: Callable[[Item], bool] = lambda _: False,
    ) -> None:
        """Prefetches up to `items` from each source, and none after an unused large item."""
        self._ready = SimpleQueue[tuple[int, Any, bool]]()
        self._is_large = is_large
        self._used = [Semaphore(0) for _ in sources]
        self._room = [Semaphore(items) for _ in sources]
        self._is_closed = False
        for place, source in enumerate(sources):
            Thread(target=self._drain, args=(place, source), daemon=True).start()

    def __iter__(self) -> Iterator[tuple[int, Item]]:
        running = len(self._room)
        try:
            while running:
                place, item, is_large = self._ready.get()
                if isinstance(item, BaseException):
                    raise item
                if item is _END:
                    running -= 1
                else:
                    self._room[place].release()
                    yield place, item
                    if is_large:
                        self._used[place].release()
        finally:
            self.close()

    def close(self) -> None:
        self._is_closed = True
        for semaphore in (*self._room, *self._used):
            semaphore.release()

    def _drain(self, place: int, source: Iterable[Item]) -> None:
        try:
            items = iter(source)
            item: Any = None
            while item is not _END and self._room[place].acquire() and not self._is_closed:
                item = next(items, _END)
                is_large = item is not _END and self._is_large(item)
                self._ready.put((place, item, is_large))
                if is_large:
                    self._used[place].acquire()
        except BaseException as error:  # noqa: BLE001 (raised again where the items are taken)
            self._ready.put((place, error, False))
