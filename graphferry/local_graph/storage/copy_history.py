"""Records in a file which copies wrote to it, and whether each of them finished."""

import sqlite3
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from uuid import uuid4

import msgspec

TABLE = '"graphferry:copies"'
DEFINITION = f"CREATE TABLE {TABLE} (run TEXT PRIMARY KEY, copy TEXT NOT NULL)"


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@dataclass(frozen=True)
class CopyRecord:
    """One run that wrote to a file. Its JSON is a released format: change it with the version."""

    source: str
    identity: str = ""
    """Identifies the source, even after it moves to another address."""
    models: tuple[str, ...] = ()
    """The models that it reads, or may write to if that is not known."""
    selection: tuple[str, ...] = ()
    """The flags that chose those models."""
    shaping: tuple[str, ...] = ()
    """The flags that chose rows or changed them, such as a subset or a mask."""
    mask: str | None = None
    """A digest of its masks' text, which tells two masks of one name apart."""
    bucket: tuple[int, int] | None = None
    """The bucket's number, and how many there are."""
    every_row: bool = False
    """It takes all the rows of its models."""
    lacks: str | None = None
    """Which rows it is known to have left out, although it finished."""
    started: str = field(default_factory=now)
    finished: str | None = None
    written: float = 0
    """When this record was last stored, in seconds since 1970."""
    run: str = field(default_factory=lambda: uuid4().hex)

    def __str__(self) -> str:
        bucket = [f"bucket {self.bucket[0]} of {self.bucket[1]}"] if self.bucket else []
        flags = " ".join([*self.selection, *self.shaping, *bucket])
        return f"the copy from {self.source}" + (f" ({flags})" if flags else "")

    def is_from(self, other: "CopyRecord") -> bool:
        """Whether the two have one source."""
        return self.source == other.source or "" != self.identity == other.identity


def edit(source: str, models: Iterable[str]) -> CopyRecord:
    """A record for writes that are not a copy, such as a client's. It always counts as finished."""
    return CopyRecord(source, models=tuple(models), finished=now(), run=source)


def read(connection: sqlite3.Connection) -> list[CopyRecord]:
    """The file's records, oldest first. Raises ValueError if one is damaged."""
    rows = connection.execute(f"SELECT copy FROM {TABLE} ORDER BY rowid")
    return [msgspec.json.decode(text, type=CopyRecord) for (text,) in rows]


def note(connection: sqlite3.Connection, copy: CopyRecord) -> None:
    """Stores or updates a copy's record."""
    text = msgspec.json.encode(replace(copy, written=time.time())).decode()
    connection.execute(f"INSERT OR REPLACE INTO {TABLE} VALUES (?, ?)", (copy.run, text))


def unfinished(copies: list[CopyRecord]) -> list[CopyRecord]:
    """The copies that began and did not end, and the buckets that have not begun."""
    found = [copy for copy in copies if not copy.finished]
    for copy in copies:
        total = copy.bucket[1] if copy.bucket else 0
        for bucket in ((number + 1, total) for number in range(total)):
            if not any(c.bucket == bucket and c.is_from(copy) for c in (*copies, *found)):
                found.append(replace(copy, bucket=bucket, finished=None))
    return found


def after(
    done: CopyRecord,
    copies: Iterable[CopyRecord],
    holds_rows: Callable[[str], bool],
    *,
    is_mirror: bool,
) -> list[CopyRecord]:
    """The records that still describe the file once `done` has finished, and `done` last.

    A copy makes up for an earlier one in the models that it has read again from the same source.
    A mirror does so for any source, since it removes the rows that it did not write.
    """
    kept = []
    for copy in copies:
        is_repeated = done.is_from(copy) and (
            (done.shaping, done.mask) == (copy.shaping, copy.mask)
            if copy.finished
            else done.every_row or not copy.every_row
        )
        if copy.finished and done.bucket and done.bucket != copy.bucket:
            kept.append(copy)
        elif is_mirror or is_repeated:
            left = [m for m in copy.models if m not in done.models and holds_rows(m)]
            if left:
                kept.append(copy if copy.finished else replace(copy, models=tuple(left)))
        elif copy.finished or copy.models:
            kept.append(copy)
    return [*kept, done]
