"""The report of an import, and the events that lead up to it."""

from dataclasses import dataclass
from pathlib import Path

from graph_core.mutations.outcome import Fate
from graphferry.imports.job import Task


@dataclass(frozen=True)
class Failure:
    """A batch that the service did not confirm."""

    task: str
    place: str
    """The file, and the records in it."""
    fate: Fate
    reason: str

    def __str__(self) -> str:
        return f"[{self.task}] {self.place}: {self.fate}. {self.reason}"


@dataclass(frozen=True)
class Progress:
    """How many of one file's batches have been sent, skipped or given up."""

    task: Task
    path: Path | None
    """None for a task that reads no file."""
    batches: int
    handled: int = 0

    @property
    def value(self) -> int:
        """The percentage: 0 once the file is checked, and 100 after its last batch."""
        return 100 * self.handled // max(self.batches, 1)


@dataclass(frozen=True)
class ImportReport:
    """What an import has checked and sent. A batch is one request."""

    is_checked: bool = False
    """Whether the records were validated against the service's schema, not only parsed."""
    records: int = 0
    """Found in the job's files, as `batches` are. Both are final before anything is sent."""
    batches: int = 0
    sent_records: int = 0
    """Confirmed by the service, as `sent_batches` are."""
    sent_batches: int = 0
    skipped_batches: int = 0
    """Confirmed in an earlier run, and so not sent again."""
    failure_count: int = 0
    failures: tuple[Failure, ...] = ()
    """The first thousand."""
    path: Path | None = None
    """The file that was last checked or sent."""


class Listener:
    """Receives the events of `run_job`, one at a time and on its thread. Override any method."""

    def checking(self, path: Path, records: int) -> None:
        """Called for each batch that is read, with the file's records so far."""

    def progress(self, progress: Progress) -> None:
        """Called for every file before the first request, then after each of its batches."""

    def update(self, report: ImportReport) -> None:
        """Called whenever the report changes."""

    def warn(self, message: str) -> None:
        """Called for something that may be a mistake, but does not stop the job."""

    def error(self, failure: Failure) -> None:
        """Called for every batch that fails."""

    def done(self, summary: ImportReport) -> None:
        """Called once at the end, whether or not batches failed."""
