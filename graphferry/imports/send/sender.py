"""Sends the files of a checked job: in order, or several at once as far as `after` allows."""

from collections import deque
from collections.abc import Collection, Generator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from queue import Queue
from threading import Event, Thread
from typing import NamedTuple

from msgspec.structs import replace

from graph_core.config.base import MAX_JOBS
from graph_core.mutations.outcome import BatchError, Fate
from graphferry.imports.events import Failure
from graphferry.imports.job import Job
from graphferry.imports.plan import TaskFile
from graphferry.imports.read.batches import Batch, BatchStore
from graphferry.imports.send.client import Service
from graphferry.imports.send.resume import entry_for
from graphferry.imports.send.resume_file import Entry, Key, ResumeFile


class Result(NamedTuple):
    """The outcome of one batch. `handled` counts its file's batches so far."""

    file: TaskFile
    handled: int
    records: int = 0
    failure: Failure | None = None
    is_skipped: bool = False


@dataclass
class Sender:
    """Sends batches from a thread for each file, and records them in the resume file."""

    service: Service
    job: Job
    store: BatchStore
    resume_file: ResumeFile
    skipped: Collection[Key]
    ignore_errors: bool

    def __post_init__(self) -> None:
        self._stop = Event()
        self._events: Queue[Result | TaskFile | Exception] = Queue()
        self.in_flight: dict[TaskFile, Batch] = {}

    def results(self, files: list[TaskFile]) -> Generator[Result]:
        """Sends the files, and yields each outcome on the caller's thread."""
        waiting = {number: deque(group) for number, group in groupby(files, lambda f: f.number)}
        left = {number: len(group) for number, group in waiting.items()}
        awaited = {number: self.job.awaited_by(number) for number in left}
        failed, running = set[int](), 0
        most = min(self.job.options.concurrency, MAX_JOBS)
        try:
            while True:
                due = (q for n, q in waiting.items() if q and not any(map(left.get, awaited[n])))
                if running < most and not self._stop.is_set() and (queue := next(due, None)):
                    file = queue.popleft()
                    running += 1
                    blockers = [self.job.label(n) for n in awaited[file.number] if n in failed]
                    # A daemon, so that an interrupt does not wait for a slow reply.
                    Thread(target=self._work, args=(file, blockers), daemon=True).start()
                    continue
                if not running:
                    return
                match self._events.get():
                    case Result() as result:
                        if result.failure:
                            failed.add(result.file.number)
                        yield result
                    case TaskFile() as ended:
                        running -= 1
                        left[ended.number] -= 1
                    case error:
                        raise error
        finally:
            self._stop.set()

    def _work(self, file: TaskFile, blockers: list[str]) -> None:
        try:
            if blockers:
                reason = f"It comes after {blockers[0]}, which failed."
                failure = Failure(file.label, str(file.path or "its mutation"), Fate.UNSENT, reason)
                self._events.put(Result(file, file.batches, failure=failure))
            else:
                self._send_all(file)
            self._events.put(file)
        except Exception as error:  # noqa: BLE001
            self._events.put(error)

    def _send_all(self, file: TaskFile) -> None:
        for index, batch in enumerate(self.store.read(file.start, file.batches)):
            if self._stop.is_set():
                return
            entry = entry_for(file, index, batch, "sent")
            if entry.key in self.skipped:
                self._events.put(Result(file, index + 1, is_skipped=True))
                continue
            try:
                self._send(file, batch, entry)
                self._events.put(Result(file, index + 1, batch.count))
            except BatchError as error:
                if not self.ignore_errors:
                    self._stop.set()
                failure = Failure(file.label, batch.place, error.fate, str(error))
                self._events.put(Result(file, index + 1, failure=failure))

    def _send(self, file: TaskFile, batch: Batch, entry: Entry) -> None:
        if batch.fault or not file.mutation:
            raise BatchError(Fate.UNSENT, batch.fault or "")
        self.resume_file.append(entry)
        self.in_flight[file] = batch
        try:
            content = Path(batch.upload) if batch.upload else batch.records
            self.service.send(file.mutation, content, idempotent=file.task.idempotent)
            self.resume_file.append(replace(entry, state="confirmed"))
        except BatchError as error:
            if error.fate != Fate.UNKNOWN:
                self.resume_file.append(replace(entry, state="refused"))
            raise
        finally:
            del self.in_flight[file]
