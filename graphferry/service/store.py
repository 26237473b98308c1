"""Schedules and the history of runs, in one SQLite file.

`Pipeline` and `Run` are stored as JSON, so their fields are part of its format.
"""

import os
import sqlite3
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from threading import Lock
from typing import Any, Literal

import msgspec

from graph_core.errors import ConfigError
from graphferry.migrations.reports.mail import Recipients
from graphferry.migrations.reports.model import Status

APPLICATION, VERSION = int.from_bytes(b"gfsv"), 1
RUNS_OF_A_PIPELINE, RUNS_IN_ALL = 100, 10_000
_TABLES = f"""
BEGIN;
CREATE TABLE schedules (name TEXT PRIMARY KEY, pipeline TEXT NOT NULL, next_at TEXT NOT NULL);
CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, status TEXT NOT NULL,
    run TEXT NOT NULL, report TEXT, log TEXT
);
CREATE INDEX runs_by_name ON runs (name, status);
PRAGMA application_id = {APPLICATION};
PRAGMA user_version = {VERSION};
COMMIT;
"""
_ENDED = "status NOT IN ('waiting', 'running')"

Kind = Literal["migration", "copy"]


class Pipeline(msgspec.Struct, frozen=True):
    """A migration job or a copy as it was submitted, under its name."""

    name: str
    kind: Kind
    cronexpression: str
    job: str
    """JSON, with nothing filled in."""
    recipients: Recipients


class Run(msgspec.Struct, kw_only=True):
    """One run of a pipeline, or a tick that was skipped."""

    id: int = 0
    pipelinename: str
    kind: Kind
    status: Status = "waiting"
    due_at: datetime
    started_at: datetime | None = None
    ended_at: datetime | None = None
    exit_code: int | None = None
    error: str | None = None
    notes: list[str] = []
    recipients: Recipients = Recipients()


class Store:
    """Reads and writes the service's SQLite file, from any thread."""

    def __init__(self, path: Path) -> None:
        os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
        self._lock = Lock()
        self._db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        try:
            self._prepare(path)
        except ConfigError:
            self.close()
            raise

    def _prepare(self, path: Path) -> None:
        try:
            if not self._all("SELECT 1 FROM sqlite_master"):
                self._db.executescript(_TABLES)
            ((owner,),) = self._all("PRAGMA application_id")
            ((version,),) = self._all("PRAGMA user_version")
        except sqlite3.DatabaseError as error:
            raise ConfigError(f"Cannot use {path}: {error}.") from None
        if owner != APPLICATION:
            raise ConfigError(f"{path} is not a service's file. Choose another folder with --data.")
        if version > VERSION:
            raise ConfigError(
                f"{path} has format version {version}, and this graphferry reads {VERSION}. "
                "Upgrade graphferry."
            )

    def close(self) -> None:
        self._db.close()

    def schedules(self, name: str | None = None) -> list[tuple[Pipeline, datetime]]:
        """Gives each schedule, with its first tick that has been neither run nor skipped."""
        query = "SELECT pipeline, next_at FROM schedules WHERE name = ifnull(?, name) ORDER BY name"
        return [
            (msgspec.json.decode(pipeline, type=Pipeline), datetime.fromisoformat(next_at))
            for pipeline, next_at in self._all(query, name)
        ]

    def schedule(self, pipeline: Pipeline, next_at: datetime) -> None:
        values = pipeline.name, _json(pipeline), next_at.isoformat()
        self._all("REPLACE INTO schedules VALUES (?, ?, ?)", *values)

    def unschedule(self, name: str) -> bool:
        return bool(self._all("DELETE FROM schedules WHERE name = ? RETURNING 1", name))

    def add(self, run: Run) -> None:
        """Stores a run and sets its id. Skipped ticks have their own limit, to push no run out."""
        name, is_skipped = run.pipelinename, run.status == "skipped"
        insert = "INSERT INTO runs (name, status, run) VALUES (?, ?, ?) RETURNING id"
        ((run.id,),) = self._all(insert, name, run.status, _json(run))
        self._prune("name = ? AND (status = 'skipped') = ?", RUNS_OF_A_PIPELINE, name, is_skipped)
        self._prune("true", RUNS_IN_ALL)

    def update(self, run: Run, report: str | None = None, log: str | None = None) -> None:
        statement = "UPDATE runs SET status = ?, run = ?, report = ?, log = ? WHERE id = ?"
        self._all(statement, run.status, _json(run), report, log, run.id)

    def runs(self, name: str | None, limit: int, status: Status | None = None) -> list[Run]:
        """Gives runs, the newest first."""
        chosen = "name = ifnull(?, name) AND status = ifnull(?, status)"
        query = f"SELECT id, run FROM runs WHERE {chosen} ORDER BY id DESC LIMIT ?"
        return [_run(*row) for row in self._all(query, name, status, limit)]

    def real_runs(self, name: str) -> list[tuple[Run, str | None]]:
        """Gives runs with their state files, the newest first, less skipped ticks and dry runs."""
        query = (
            "SELECT id, run, json_extract(report, '$.options.state') FROM runs WHERE name = ?"
            " AND status != 'skipped' AND json_extract(report, '$.dry_run') IS NOT 1"
            " ORDER BY id DESC"
        )
        return [(_run(number, run), state) for number, run, state in self._all(query, name)]

    def names(self) -> set[str]:
        """Gives the pipelines that have a schedule or a history."""
        query = "SELECT name FROM schedules UNION SELECT name FROM runs"
        return {name for (name,) in self._all(query)}

    def unfinished(self) -> list[Run]:
        return [_run(*row) for row in self._all(f"SELECT id, run FROM runs WHERE NOT {_ENDED}")]

    def details(self, number: int) -> tuple[Run, str | None, str | None] | None:
        """Gives a run with its report and its log."""
        for run, report, log in self._all("SELECT run, report, log FROM runs WHERE id = ?", number):
            return _run(number, run), report, log
        return None

    def _prune(self, condition: str, kept: int, *values: Any) -> None:
        old = f"SELECT id FROM runs WHERE {condition} ORDER BY id DESC LIMIT -1 OFFSET ?"
        self._all(f"DELETE FROM runs WHERE id IN ({old}) AND {_ENDED}", *values, kept)

    def _all(self, statement: str, *values: Any) -> Sequence[Any]:
        with self._lock:
            return self._db.execute(statement, values).fetchall()


def _json(value: msgspec.Struct) -> str:
    return msgspec.json.encode(value).decode()


def _run(number: int, stored: str) -> Run:
    return msgspec.structs.replace(msgspec.json.decode(stored, type=Run), id=number)
