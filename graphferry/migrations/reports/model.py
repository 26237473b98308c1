"""The report of a migration job. It is filled in as the run goes, and holds no secret or row."""

from datetime import UTC, datetime
from typing import Literal, Self

import msgspec
from msgspec.structs import replace

from graph_core import secrets

Status = Literal["waiting", "running", "succeeded", "failed", "skipped", "interrupted"]
EXIT_INTERRUPTED = 130
EXIT_CODES = {"succeeded": 0, "interrupted": EXIT_INTERRUPTED}
"""Any other status has 1."""
UNFINISHED = "The run has not finished."
"""The error in the file that a run writes as it starts, and that a killed run leaves behind."""
_MOST_CAUSES = 3


def now() -> datetime:
    return datetime.now(UTC)


class Timed(msgspec.Struct, kw_only=True):
    """What a job and each of its migrations report alike."""

    status: Status = "waiting"
    started_at: datetime | None = None
    ended_at: datetime | None = None
    error: str | None = None
    notes: list[str] = []

    @property
    def seconds(self) -> float:
        end = self.ended_at or now()
        return (end - (self.started_at or end)).total_seconds()

    def snapshot(self) -> Self:
        """Gives a copy that the run does not change any more."""
        return replace(self, notes=list(map(secrets.scrub, self.notes)))


class PlannedColumn(msgspec.Struct):
    """A column of a dry run: its type in the source and, in a database, in the destination."""

    name: str
    type: str
    stored_as: str = ""
    is_new: bool = False
    is_key: bool = False


class Plan(msgspec.Struct):
    """What a dry run found that a migration would do."""

    rows: int
    columns: list[PlannedColumn]
    action: str = "write"
    """`create`, `append`, `replace`, `upsert`, `ignore` or, where that is not known, `write`."""


class MigrationResult(Timed, kw_only=True):
    """What one migration of a job has done."""

    sources: list[str]
    destination: str
    step: str = ""
    """What it is doing, or was doing when it failed."""
    rows: int = 0
    """While it runs, the rows on their way. Afterwards, those that the destination holds."""
    rows_in_doubt: int | None = 0
    """Rows that were sent and not confirmed. None if their number is unknown."""
    attempts: int = 0
    verification: Literal["passed", "failed"] | None = None
    plan: Plan | None = None


class MigrationReport(Timed, kw_only=True):
    """What a job has done. Its members are those of the JSON that `--report` writes."""

    status: Status | Literal["unfinished"] = "unfinished"  # type: ignore[assignment]
    """`unfinished` while it runs, and then `succeeded`, `failed` or `interrupted`."""
    version: int = 1
    name: str = ""
    engine: str = "local"
    migrations: list[MigrationResult] = []
    is_outside_time_limits: bool = False
    """It took less than the job's `minexecutiontime`, or more than its `maxexecutiontime`."""
    exit_code: int = 1

    def __post_init__(self) -> None:
        """Derives the exit code, which the reports of earlier releases lack."""
        self.exit_code = EXIT_CODES.get(self.status, 1)

    def conclude(self, status: Status, error: str | None) -> None:
        self.status, self.exit_code = status, EXIT_CODES.get(status, 1)
        self.ended_at, self.error = now(), error and secrets.scrub(error)

    @property
    def cause(self) -> str:
        """The job's error, which may only count the failures, and then the first few of them."""
        results = enumerate(self.migrations, 1)
        causes = [f"Migration {n}: {result.error}" for n, result in results if result.error]
        return " ".join([self.error or "", *causes[:_MOST_CAUSES]]).strip()

    def snapshot(self) -> Self:
        return replace(super().snapshot(), migrations=[m.snapshot() for m in self.migrations])

    def to_json(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"

    @classmethod
    def from_json(cls, data: bytes | str) -> Self:
        return msgspec.json.decode(data, type=cls)
