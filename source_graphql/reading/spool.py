"""Reads ahead without limit, into a temporary file."""

import os
import pickle
import sys
from collections.abc import Iterable, Iterator
from tempfile import TemporaryFile
from threading import Semaphore
from typing import Generic, TypeVar

from graph_core.prefetch import Prefetcher

Item = TypeVar("Item")


class Spool(Generic[Item]):
    """Like a Prefetcher of one source, but the items wait on disk. The file has no name.

    It keeps one of `turns` to its end, so that the first spools are whole while later ones fill.
    """

    def __init__(self, source: Iterable[Item], turns: Semaphore) -> None:
        self._file = TemporaryFile()  # noqa: SIM115
        self._places = Prefetcher(self._stored(source, turns), items=sys.maxsize)

    def __iter__(self) -> Iterator[tuple[int, Item]]:
        try:
            for source, (size, offset) in self._places:
                yield source, pickle.loads(os.pread(self._file.fileno(), size, offset))
        finally:
            self.close()

    def close(self) -> None:
        self._places.close()
        self._file.close()

    def _stored(self, source: Iterable[Item], turns: Semaphore) -> Iterator[tuple[int, int]]:
        with turns:
            for item in () if self._file.closed else source:
                offset = self._file.tell()
                size = self._file.write(pickle.dumps(item, pickle.HIGHEST_PROTOCOL))
                self._file.flush()
                yield size, offset
