"""Notes each row on disk before it is sent, so that no run sends it a second time."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Lock

from graph_core.errors import ConfigError, GraphferryError

APPLICATION_ID, VERSION = int.from_bytes(b"gfjl"), 1
_RUN = "(select number from run)"
_TABLES = f"""
    begin;
    -- `doubt` describes a row until it is confirmed. `run` is the last that met it.
    create table sent (id blob primary key, digest blob, doubt text, run int) without rowid;
    create table run as select 0 as number;
    create table readable (model text primary key);
    pragma application_id = {APPLICATION_ID};
    pragma user_version = {VERSION};
    commit;
"""


class Journal:
    """A SQLite file of the rows that have been sent, as digests. One run at a time can open it."""

    def __init__(self, name: str) -> None:
        self.path, self._lock = Path(name).absolute(), Lock()
        try:
            os.close(os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600))
        except OSError as error:
            raise self._unusable(error.strerror) from None
        self._db = sqlite3.connect(self.path, timeout=0, check_same_thread=False)
        try:
            self._prepare()
        except GraphferryError:
            self._db.close()
            raise

    def _prepare(self) -> None:
        with self._using(pragma="locking_mode = exclusive") as db:
            found = [
                db.execute(f"pragma {name}").fetchone()[0]
                for name in ("application_id", "user_version", "schema_version")
            ]
            if not any(found):
                db.executescript(_TABLES)
            elif found[0] != APPLICATION_ID:
                raise self._unusable("it is another database")
            elif found[1] != VERSION:
                raise self._unusable(f"it has format version {found[1]}. Upgrade graphferry")
            db.executescript("pragma journal_mode = wal; begin exclusive; commit")

    def begin(self) -> None:
        with self._using() as db:
            db.execute("update run set number = number + 1")

    def claim(self, rows: Iterable[tuple[bytes, bytes, str]]) -> list[bytes | None]:
        """Notes each id, digest and description as in doubt, unless the id has been sent.

        Returns, for each, the digest with which it was sent before, if it was.
        """
        earlier, new = [], dict[bytes, tuple[bytes, bytes, str]]()
        with self._using() as db:
            for row in rows:
                db.execute(f"update sent set run = {_RUN} where id = ?", row[:1])
                found = db.execute("select id, digest from sent where id = ?", row[:1]).fetchone()
                found = found or new.get(row[0])
                earlier.append(found and found[1])
                if not found:
                    new[row[0]] = row
        # Only this must outlast a power cut. To lose any other change just leaves a row in doubt.
        with self._using(pragma="synchronous = full") as db:
            db.executemany(f"insert into sent values (?, ?, ?, {_RUN})", new.values())
        return earlier

    def settle(self, ids: Iterable[bytes], *, has_run: bool) -> None:
        change = "update sent set doubt = null" if has_run else "delete from sent"
        with self._using() as db:
            db.executemany(f"{change} where id = ?", zip(ids))

    def in_doubt(self) -> dict[bytes, str]:
        with self._using() as db:
            return dict(db.execute("select id, doubt from sent where doubt is not null"))

    def confirmed(self) -> int:
        with self._using() as db:
            return int(db.execute("select count(*) from sent where doubt is null").fetchone()[0])

    def readable(self, *more: str) -> list[str]:
        """Adds to, and lists, the models of which the API has shown rows after some were sent."""
        with self._using() as db:
            db.executemany("insert or ignore into readable values (?)", zip(more))
            return [model for (model,) in db.execute("select model from readable")]

    def forget_last_run(self) -> None:
        with self._using() as db:
            db.execute(f"delete from sent where run = {_RUN}")

    def close(self) -> None:
        """Closes the file, and removes it if it lists no row."""
        with self._using() as db:
            is_empty = not db.execute("select 1 from sent").fetchone()
        self._db.close()
        if is_empty:
            self.path.unlink(missing_ok=True)

    @contextmanager
    def _using(self, pragma: str = "synchronous = normal") -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._db:
                self._db.execute(f"pragma {pragma}")
                yield self._db
        except sqlite3.DatabaseError as error:
            is_busy = "locked" in str(error)
            raise self._unusable("another run is using it" if is_busy else str(error)) from None

    def _unusable(self, reason: str | None) -> ConfigError:
        return ConfigError(f"Cannot note the sent rows in {self.path} (journal_file): {reason}.")


def forget_last_run(name: str) -> None:
    """Takes a finished run's rows out of a journal. Those of other, unfinished copies stay."""
    with closing(Journal(name)) as journal:
        journal.forget_last_run()
