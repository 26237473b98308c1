"""Ways to see, and change, what a child says before the pipe does."""

import io
from collections.abc import Generator, Iterator
from typing import IO, Any

from graph_core.airbyte import messages
from graphferry.runner.processes.connector import Child

Chunks = Generator[bytes, None, None]


class Tapped:
    """A child with other output."""

    def __init__(self, child: Child, output: Chunks) -> None:
        self.stdin, self.stdout, self.stderr = child.stdin, stream_of(output), child.stderr
        self.wait, self.kill = child.wait, child.kill


def lines_of(child: Child) -> Iterator[bytes]:
    """Exactly as written. A line over the limit comes in parts, for the pipe to refuse."""
    assert child.stdout
    with child.stdout:
        while line := child.stdout.readline(messages.MAX_LINE_BYTES + 1):
            yield line


def stream_of(chunks: Chunks) -> IO[bytes]:
    return io.BufferedReader(_Generated(chunks), 1 << 16)


class _Generated(io.RawIOBase):
    def __init__(self, chunks: Chunks) -> None:
        self._chunks, self._rest = chunks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size

    def close(self) -> None:
        super().close()
        self._chunks.close()
