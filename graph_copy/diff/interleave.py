"""Waits for several slow iterators at once."""

from collections.abc import Generator, Iterable
from queue import Queue
from threading import Event, Semaphore, Thread
from typing import Any

_ITEMS_AHEAD = 2
_END = object()


def interleaved(*sources: Iterable[Any]) -> Generator[tuple[int, Any], None, None]:
    """Each source's items in order, with its place among the sources. Raises what they raise."""
    ready: Queue[tuple[int, Any]] = Queue()
    room = [Semaphore(_ITEMS_AHEAD) for _ in sources]
    stopped = Event()

    def drain(place: int) -> None:
        try:
            for item in sources[place]:
                ready.put((place, item))
                room[place].acquire()
                if stopped.is_set():
                    return
            ready.put((place, _END))
        except BaseException as error:  # noqa: BLE001 (raised again below)
            ready.put((place, error))

    for place in range(len(sources)):
        Thread(target=drain, args=(place,), daemon=True).start()
    running = len(sources)
    try:
        while running:
            place, item = ready.get()
            if isinstance(item, BaseException):
                raise item
            if item is _END:
                running -= 1
            else:
                yield place, item
                room[place].release()
    finally:
        stopped.set()
        for waiting in room:
            waiting.release()
