"""Downloads and uploads remote files in blocks, so that memory use stays bounded."""

import io
from collections.abc import Callable
from typing import Any, BinaryIO

SMALLEST_BLOCK_BYTES, BLOCK_BYTES = 256 << 10, 8 << 20


class _Download(io.RawIOBase):
    def __init__(self, size: int, fetch: Callable[[int, int], bytes]) -> None:
        self._size, self._fetch = size, fetch
        self._position, self._start, self._block = 0, 0, b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        position, end = self._position, self._start + len(self._block)
        if position >= self._size:
            return 0
        if not self._start <= position < end:
            # Blocks grow while reading goes straight on. A look at a header stays cheap.
            ahead = 4 * len(self._block) if position == end else 0
            length = min(max(ahead, len(buffer), SMALLEST_BLOCK_BYTES), BLOCK_BYTES)
            self._start = max(0, min(position, self._size - SMALLEST_BLOCK_BYTES))
            length = min(length, self._size - self._start)
            self._block = self._fetch(self._start, length)
            if len(self._block) != length:
                raise ConnectionError("The server sent a different length than was asked for")
        piece = memoryview(self._block)[position - self._start :][: len(buffer)]
        buffer[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)


def download(size: int, fetch: Callable[[int, int], bytes]) -> BinaryIO:
    """Opens a remote file as a seekable stream. `fetch` takes an offset and a length."""
    return io.BufferedReader(_Download(size, fetch), 64 << 10)


class Upload(io.RawIOBase):
    """A writable stream that passes each full block to `send`. The last bytes stay in `rest`."""

    def __init__(self, send: Callable[[bytes], None]) -> None:
        self._send, self.rest, self.blocks = send, bytearray(), 0

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.rest += data
        # S3 takes 10,000 parts, so blocks double now and then: the first 1,000 hold 8 GiB.
        while len(self.rest) > (size := BLOCK_BYTES << self.blocks // 1000):
            self._send(bytes(self.rest[:size]))
            del self.rest[:size]
            self.blocks += 1
        return len(data)
