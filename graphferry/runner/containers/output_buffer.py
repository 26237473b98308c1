"""Buffers a container's output on disk, between the engine and the runner.

Docker discards what has not been fetched two seconds after a container exits, and reports
success. So the writer is never stopped for a slow reader, as it would be by a pipe. It is slowed
to a trickle that empties the engine's buffers in time, and the trickle waits on disk.
"""

import io
import os
import tempfile
from collections import deque
from dataclasses import dataclass, field
from threading import Condition
from typing import IO, Any

from graph_core.errors import GraphferryError

FULL_BYTES = 4 << 20
TRICKLE_BYTES_PER_SECOND = 256 << 10
_SEGMENT_BYTES = 64 << 20


@dataclass
class _Segment:
    file: IO[bytes] = field(default_factory=tempfile.TemporaryFile)
    written: int = 0
    read: int = 0


class OutputBuffer(io.RawIOBase):
    """A stream that one thread fills with `put` and closes with `end`, while another reads it."""

    def __init__(self) -> None:
        self._segments = deque([_Segment()])
        self._waiting = 0
        self._has_ended = False
        self._failure: str | None = None
        self._changed = Condition()

    def put(self, data: bytes) -> None:
        with self._changed:
            self._changed.wait_for(self._has_room, len(data) / TRICKLE_BYTES_PER_SECOND)
            if self.closed:
                return
            if self._segments[-1].written >= _SEGMENT_BYTES:
                self._segments.append(_Segment())
            last = self._segments[-1]
            last.written += last.file.write(data)
            last.file.flush()
            self._waiting += len(data)
            self._changed.notify_all()

    def end(self, failure: str | None = None) -> None:
        """The reader gets the failure in place of the end of its input."""
        with self._changed:
            self._has_ended, self._failure = True, failure
            self._changed.notify_all()

    def _has_room(self) -> bool:
        return self._waiting < FULL_BYTES or self.closed

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._has_ended)
            if not self._waiting:
                if self._failure:
                    raise GraphferryError(self._failure)
                return 0
            if self._segments[0].read == self._segments[0].written:
                self._segments.popleft().file.close()
            first = self._segments[0]
            size = os.preadv(first.file.fileno(), [buffer], first.read)
            first.read += size
            self._waiting -= size
            self._changed.notify_all()
            return size

    def close(self) -> None:
        with self._changed:
            super().close()
            while self._segments:
                self._segments.pop().file.close()
            self._changed.notify_all()
