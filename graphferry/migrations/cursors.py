"""Keeps, in a state file, how far each table has been copied, and reads on from there."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from hashlib import blake2b
from pathlib import Path
from threading import Lock
from typing import Any

import msgspec

from graph_core import secrets
from graph_core.config import files
from graph_core.errors import ConfigError
from graphferry.migrations.job.model import Job, Migration
from graphferry.migrations.platforms.shared.save_modes import UpsertDestination
from graphferry.migrations.platforms.shared.sql.changes.cursor import Mark
from graphferry.migrations.platforms.shared.sql.source import SqlSource
from graphferry.runner.state.file import IF_NO_STATE, replace_file
from graphferry.runner.state.lock import locked

FORMAT, VERSION = "graphferry-cursors", 1
_SCOPE: dict[str, Any] = {
    "login": True,
    "currentschema": True,
    "jdbcoptions": {"sessioninitstatement"},
}


class Saved(msgspec.Struct):
    """How far one source had been copied to one destination."""

    source: str
    destination: str
    scope: str
    """A digest of what else decides which rows those names mean: a query, logins, search paths."""
    shape: str
    """A digest of the cursor's name, the source's columns, and the keys that shape the rows."""
    value: int | datetime | None = None
    """None if the next run must read all rows."""
    ties: int = 0
    start: int | None = None
    below: tuple[int, ...] = ()
    columns: list[str] = []
    rows: int = 0
    """The destination's columns and its number of rows, afterwards."""
    doubt: str = ""
    """Why the value was given up."""

    @property
    def key(self) -> tuple[str, str, str]:
        return self.source, self.destination, self.scope


class State:
    """A state file. Migrations that run at once may share it."""

    def __init__(self, path: Path, *, is_read_only: bool = False) -> None:
        self._path, self._is_read_only, self._lock = path, is_read_only, Lock()
        self.tables = {saved.key: saved for saved in self._read()}

    def _read(self) -> list[Saved]:
        path = self._path
        try:
            stored = files.read_json(path) if path.exists() and path.stat().st_size else None
            if stored is None:
                return []
            if type(stored) is not dict or stored.get("format") != FORMAT:
                raise ConfigError("It does not hold a migration's cursors.")
            if stored.get("version") == VERSION:
                return msgspec.convert(stored.get("tables"), list[Saved])
        except (ConfigError, msgspec.ValidationError) as error:
            raise ConfigError(
                f"Cannot use {path}: {str(error).rstrip('.')}. Delete it to read all rows again. "
                f"{IF_NO_STATE}"
            ) from None
        raise ConfigError(
            f"{path} has format version {stored.get('version')}, and this graphferry reads "
            f"{VERSION}. Upgrade graphferry."
        )

    def save(self, moved: list[Saved]) -> None:
        if self._is_read_only or not moved:
            return
        with self._lock:
            self.tables |= {saved.key: saved for saved in moved}
            content = {"format": FORMAT, "version": VERSION, "tables": list(self.tables.values())}
            replace_file(self._path, msgspec.json.format(msgspec.json.encode(content)) + b"\n")

    def start_over(self, destination: object, doubt: str) -> None:
        """Has all rows read for this destination, until a run succeeds."""
        name = secrets.scrub(str(destination))
        with self._lock:
            own = [saved for saved in self.tables.values() if saved.destination == name]
        self.save([Saved(*saved.key, saved.shape, doubt=doubt) for saved in own])


def check_given(path: object, job: Job) -> None:
    if any(migration.has_cursor for migration in job.migrations) != bool(path):
        raise ConfigError("cursor and --state go together: give both, or neither.")


@contextmanager
def opened(path: Path | None, job: Job) -> Iterator[State | None]:
    """Locks and reads the state file of a job that has a cursor."""
    check_given(path, job)
    with ExitStack() as stack:
        try:
            if path:
                stack.enter_context(locked(path))
        except OSError as error:
            raise ConfigError(f"Cannot save {path}: {error.strerror}.") from None
        yield State(path) if path else None


class Increment:
    """One run's part of a table: from the saved mark to the present one."""

    def __init__(self, state: State, migration: Migration, destination: UpsertDestination) -> None:
        self._state, self._migration, self._destination = state, migration, destination
        self.reached: Saved | None = None
        self.note = self.condition = ""

    def narrowed(self, source: SqlSource) -> SqlSource:
        """Gives a source of the rows that have changed, or of all where the state is in doubt."""
        self.reached, self.note, self.condition = None, "", ""
        with source.explaining_errors(), source.connected() as connection:
            relation = source.relation(connection)
            columns = source.describe(connection, relation)
            if not (cursor := source.cursor_among(connection, relation, columns)):
                self.note = f"It has no column {source.cursor}, so all rows are read."
                return source
            ends = secrets.scrub(str(source)), secrets.scrub(str(self._destination))
            given = (end.model_dump(include=_SCOPE) for end in self._migration.configs)
            key = *ends, _digest(relation, *given)
            shape = _digest(
                source.cursor,
                [(column.name, column.declared) for column in columns],
                [(mapping.source, mapping.destination) for mapping in self._migration.mappings],
                source.timeprecision,
                self._destination.primarykey,
            )
            mark = cursor.mark(source.lookback)
            self.reached = Saved(*key, shape, *mark or ())
            if not (old := self._state.tables.get(key)) or old.value is None:
                self.note = f"{old.doubt}, so all rows are read." if old and old.doubt else ""
                return source
            last = Mark(old.value, old.ties, old.start, old.below)
            condition = cursor.since(last, mark, source.lookback)
            is_hiding = condition and cursor.has_moved_below(last)
        if shape != old.shape:  # A new column's values have not moved their rows' cursors.
            doubt = "The source's columns or the job have changed"
        elif is_hiding:
            doubt = f"The cursor has new values far below its greatest, {old.value}"
        elif condition and not self._has_lost(old):
            self.condition = condition
            return source.where(condition)
        else:
            lost = "The destination has lost rows or columns"
            doubt = lost if condition else "The cursor has gone back"
            # Should this run fail, the signs may be gone.
            self._state.save([Saved(*key, shape, doubt=doubt)])
        self.note = f"{doubt}, so all rows are read."
        return source

    def _has_lost(self, old: Saved) -> bool:
        with self._destination.explaining_errors():
            columns, rows = self._destination.holdings()
        return rows < old.rows or not set(old.columns) <= set(columns)

    def finish(self) -> list[Saved]:
        """Gives what to save once the rows are committed."""
        if self.reached:
            with self._destination.explaining_errors():
                self.reached.columns, self.reached.rows = self._destination.holdings()
        return [self.reached] if self.reached else []


def _digest(*facts: object) -> str:
    return blake2b(msgspec.json.encode(facts), digest_size=8).hexdigest()
