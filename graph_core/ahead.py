"""Runs slow iterators in threads, a little ahead of whoever takes their items."""

from collections.abc import Iterable, Iterator
from queue import SimpleQueue
from threading import Semaphore, Thread
from typing import Any, Generic, TypeVar

Item = TypeVar("Item")
_END = object()


class Ahead(Generic[Item]):
    """Starts at once. Gives each source's items in order, with its place among the sources."""

    def __init__(self, *sources: Iterable[Item], items: int = 1) -> None:
        """Each source is at most `items` ahead of the item that is in use."""
        self._ready = SimpleQueue[tuple[int, Any]]()
        self._room = [Semaphore(items) for _ in sources]
        self._is_closed = False
        for place, source in enumerate(sources):
            Thread(target=self._drain, args=(place, source), daemon=True).start()

    def __iter__(self) -> Iterator[tuple[int, Item]]:
        running = len(self._room)
        try:
            while running:
                place, item = self._ready.get()
                if isinstance(item, BaseException):
                    raise item
                if item is _END:
                    running -= 1
                else:
                    self._room[place].release()
                    yield place, item
        finally:
            self.close()

    def close(self) -> None:
        self._is_closed = True
        for room in self._room:
            room.release()

    def _drain(self, place: int, source: Iterable[Item]) -> None:
        try:
            items, item = iter(source), object()
            while item is not _END and self._room[place].acquire() and not self._is_closed:
                item = next(items, _END)
                self._ready.put((place, item))
        except BaseException as error:  # noqa: BLE001 (raised again where the items are taken)
            self._ready.put((place, error))
