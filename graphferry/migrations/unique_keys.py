"""Where a row replaces another by its key, two rows of one run with one key would lose one."""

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
    key = ""
    """What identifies a row, in words. Empty if no two rows can share it."""

    @abstractmethod
    def keys(self, batch: pa.RecordBatch) -> Iterable[bytes]:
        """Equal for rows that the store takes for one. A row with no key is left out."""

    def digests(self, batch: pa.RecordBatch) -> list[bytes]:
        return [blake2b(key, digest_size=16).digest() for key in self.keys(batch)]

    def distinct(self, batches: Batches) -> Batches:
        """Raises in place of the batch that repeats a key. The keys are kept on disk."""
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
