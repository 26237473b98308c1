"""Lets a watch finish its round before it stops."""

import signal
from contextlib import ExitStack
from threading import Event, Timer, current_thread, main_thread
from time import monotonic
from typing import Self

GRACE_SECONDS = 8
"""From a signal until the round is interrupted. Docker kills a container after 10."""


class Stopping(ExitStack):
    """Listens for the caller's event and, in the main thread, for SIGINT and SIGTERM."""

    def __init__(self, event: Event | None) -> None:
        super().__init__()
        self._event, self._is_signalled = event or Event(), False

    def __enter__(self) -> Self:
        if current_thread() is main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self.callback(signal.signal, number, signal.signal(number, self._on_signal))
        return self

    def is_asked_by(self, deadline: float) -> bool:
        """Waits until this monotonic time, or until the watch is to stop."""
        # In slices, since a signal's handler could not set an event without risking a deadlock.
        while not (self._is_signalled or self._event.is_set()):
            if (left := deadline - monotonic()) <= 0:
                return False
            self._event.wait(min(left, 0.1))
        return True

    def _on_signal(self, number: int, _: object) -> None:
        if self._is_signalled:
            raise KeyboardInterrupt
        self._is_signalled = True
        timer = Timer(GRACE_SECONDS, signal.pthread_kill, [main_thread().ident, number])
        timer.start()
        self.callback(timer.cancel)
