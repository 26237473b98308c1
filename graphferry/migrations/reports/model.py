"""What a run did. It is filled in as the run goes, and holds no secret and no row."""

from datetime import UTC, datetime
from typing import Literal

import msgspec

Status = Literal["waiting", "running", "succeeded", "failed", "skipped", "interrupted"]


def now() -> datetime:
    return datetime.now(UTC)


class Timed(msgspec.Struct, kw_only=True):
    status: Status = "waiting"
    started_at: datetime | None = None
    ended_at: datetime | None = None
    error: str | None = None
    notes: list[str] = []

    @property
    def seconds(self) -> float:
        return (
            ((self.ended_at or now()) - self.started_at).total_seconds() if self.started_at else 0
        )


class Result(Timed, kw_only=True):
    """Of one migration."""

    sources: list[str]
    destination: str
    step: str = ""
    """What it is doing, or was doing when it failed."""
    rows: int = 0
    """While it runs, the rows on their way. Afterwards, those that the destination holds."""
    rows_in_doubt: int | None = 0
    """Sent and not confirmed. None if their number is unknown."""
    attempts: int = 0
    verification: Literal["passed", "failed"] | None = None


class Report(Timed, kw_only=True):
    version: int = 1
    name: str = ""
    engine: str = "local"
    migrations: list[Result] = []
    is_outside_time_limits: bool = False
    """It took less than the job's `minexecutiontime`, or more than its `maxexecutiontime`."""

    def to_json(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"

    @classmethod
    def from_json(cls, data: bytes) -> "Report":
        return msgspec.json.decode(data, type=cls)
