"""Reads ahead without limit, into a temporary file."""

import os
import pickle
import sys
from collections.abc import Iterable, Iterator
from tempfile import TemporaryFile
from typing import Generic, TypeVar

from graph_core.prefetch import Prefetcher

Item = TypeVar("Item")


class Spool(Generic[Item]):
    """Like a Prefetcher of one source, but the items wait on disk. The file has no name."""

    def __init__(self, source: Iterable[Item]) -> None:
        self._file = TemporaryFile()  # noqa: SIM115
        self._places = Prefetcher(map(self._store, source), items=sys.maxsize)

    def __iter__(self) -> Iterator[tuple[int, Item]]:
        try:
            for source, (size, offset) in self._places:
                yield source, pickle.loads(os.pread(self._file.fileno(), size, offset))
        finally:
            self.close()

    def close(self) -> None:
        self._places.close()
        self._file.close()

    def _store(self, item: Item) -> tuple[int, int]:
        offset = self._file.tell()
        size = self._file.write(pickle.dumps(item, pickle.HIGHEST_PROTOCOL))
        self._file.flush()
        return size, offset
