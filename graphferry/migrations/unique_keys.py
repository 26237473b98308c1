"""Refuses two rows with one key in a load that upserts, since one of them would be lost."""

import sqlite3
from abc import abstractmethod
from collections.abc import Iterable
from contextlib import closing
from hashlib import blake2b

import pyarrow as pa

from graph_core import scratch
from graph_core.errors import GraphferryError
from graphferry.migrations import bad_rows
from graphferry.migrations.platform_api import Batches, Load

_TABLES = "pragma cache_size = -32768; create table seen (digest blob primary key) without rowid"


class KeyedLoad(Load):
    """A load in which a row replaces the stored row that has the same key."""

    key = ""
    """What identifies a row, in words. Empty if no two rows can share it."""

    @abstractmethod
    def keys(self, batch: pa.RecordBatch) -> Iterable[bytes]:
        """Gives each row's key, equal where the store sees one row. Skips rows with no key."""

    def digests(self, batch: pa.RecordBatch) -> list[bytes]:
        return [blake2b(key, digest_size=16).digest() for key in self.keys(batch)]

    def distinct(self, batches: Batches) -> Batches:
        """Passes the batches on, and raises at one that repeats a key. Keys are kept on disk."""
        if not self.key:
            yield from batches
            return
        with closing(scratch.database(_TABLES)) as db:
            for batch, digests in bad_rows.converted(batches, lambda b: (b, self.digests(b))):
                try:
                    db.executemany("insert into seen values (?)", zip(sorted(digests)))
                except sqlite3.IntegrityError:
                    raise self.repeated() from None
                yield batch

    def repeated(self) -> GraphferryError:
        return GraphferryError(
            f"Two rows have the same {self.key}, so one would replace the other. "
            "Choose between them in sql, with DISTINCT or row_number()."
        )
