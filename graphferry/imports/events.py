"""What a run tells its caller."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from graphferry.imports.job import Task


class Fate(StrEnum):
    UNSENT = "not sent"
    REFUSED = "refused"
    UNKNOWN = "may have run, whole or in part"


@dataclass(frozen=True)
class Failure:
    task: str
    place: str
    """The file, and the records in it."""
    fate: Fate
    reason: str

    def __str__(self) -> str:
        return f"[{self.task}] {self.place}: {self.fate}. {self.reason}"


@dataclass(frozen=True)
class Progress:
    task: Task
    path: Path | None
    """None for a task that reads no file."""
    batches: int
    handled: int = 0

    @property
    def value(self) -> int:
        """From 0, once the file is checked, to 100."""
        return 100 * self.handled // max(self.batches, 1)


@dataclass
class Summary:
    is_checked: bool
    """Whether the service told its schema."""
    records: int = 0
    batches: int = 0
    sent_records: int = 0
    sent_batches: int = 0
    skipped_batches: int = 0
    """Those that an earlier run had confirmed."""
    failure_count: int = 0
    failures: list[Failure] = field(default_factory=list)
    """The first thousand. Every one is an `error` event."""


class Listener:
    """Override any of these. They are called one at a time, on the thread of `run_job`."""

    def checking(self, path: Path, records: int) -> None:
        """Now and then, before anything is sent."""

    def progress(self, progress: Progress) -> None:
        """For every file before the first request, then after each of its batches."""

    def warn(self, message: str) -> None:
        pass

    def error(self, failure: Failure) -> None:
        pass

    def done(self, summary: Summary) -> None:
        """Once, at the end, whether or not batches failed."""
