"""Sends the files of a checked job: in order, or several at once as far as `after` allows."""

from collections import deque
from collections.abc import Collection, Generator
from itertools import groupby
from pathlib import Path
from queue import Queue
from threading import Event, Thread
from typing import NamedTuple

from graph_core.http.client import MAX_JOBS
from graphferry.imports.events import Failure, Fate
from graphferry.imports.job import Job
from graphferry.imports.plan import Unit
from graphferry.imports.read.batches import Batch, Spool
from graphferry.imports.send.client import BatchError, Service
from graphferry.imports.send.resume import entry_for
from graphferry.imports.send.resume_file import Journal, Key


class Result(NamedTuple):
    unit: Unit
    handled: int
    records: int = 0
    failure: Failure | None = None
    is_skipped: bool = False


class Sender:
    def __init__(
        self,
        service: Service,
        job: Job,
        spool: Spool,
        journal: Journal,
        *,
        skipped: Collection[Key],
        ignore_errors: bool,
    ) -> None:
        self._service, self._job, self._spool, self._journal = service, job, spool, journal
        self._skipped, self._ignore_errors = skipped, ignore_errors
        self._stop = Event()
        self._news: Queue[Result | Unit | Exception] = Queue()
        self.in_flight: dict[Unit, Batch] = {}

    def results(self, units: list[Unit]) -> Generator[Result]:
        waiting = {number: deque(group) for number, group in groupby(units, lambda u: u.number)}
        left = {number: len(group) for number, group in waiting.items()}
        awaited = {number: self._job.awaited_by(number) for number in left}
        failed, running = set[int](), 0
        most = min(self._job.options.concurrency, MAX_JOBS)
        try:
            while True:
                due = (q for n, q in waiting.items() if q and not any(map(left.get, awaited[n])))
                if running < most and not self._stop.is_set() and (queue := next(due, None)):
                    unit = queue.popleft()
                    running += 1
                    blockers = [self._job.label(n) for n in awaited[unit.number] if n in failed]
                    # A daemon, so that an interrupt does not wait for a slow reply.
                    Thread(target=self._work, args=(unit, blockers), daemon=True).start()
                    continue
                if not running:
                    return
                match self._news.get():
                    case Result() as result:
                        if result.failure:
                            failed.add(result.unit.number)
                        yield result
                    case Unit() as ended:
                        running -= 1
                        left[ended.number] -= 1
                    case error:
                        raise error
        finally:
            self._stop.set()

    def _work(self, unit: Unit, blockers: list[str]) -> None:
        try:
            if blockers:
                reason = f"It comes after {blockers[0]}, which failed."
                failure = Failure(unit.label, str(unit.path or "its mutation"), Fate.UNSENT, reason)
                self._news.put(Result(unit, unit.batches, failure=failure))
            else:
                self._send_all(unit)
            self._news.put(unit)
        except Exception as error:  # noqa: BLE001
            self._news.put(error)

    def _send_all(self, unit: Unit) -> None:
        for index, batch in enumerate(self._spool.read(unit.start, unit.batches)):
            if self._stop.is_set():
                return
            if entry_for(unit, index, batch, "sent").key in self._skipped:
                self._news.put(Result(unit, index + 1, is_skipped=True))
                continue
            try:
                self._send(unit, index, batch)
                self._news.put(Result(unit, index + 1, batch.count))
            except BatchError as error:
                if not self._ignore_errors:
                    self._stop.set()
                failure = Failure(unit.label, batch.place, error.fate, str(error))
                self._news.put(Result(unit, index + 1, failure=failure))

    def _send(self, unit: Unit, index: int, batch: Batch) -> None:
        if batch.fault or not unit.mutation:
            raise BatchError(Fate.UNSENT, batch.fault or "")
        sent = entry_for(unit, index, batch, "sent")
        self._journal.note(sent)
        self.in_flight[unit] = batch
        try:
            content = Path(batch.upload) if batch.upload else batch.records
            self._service.send(unit.mutation, content, idempotent=unit.task.idempotent)
            self._journal.note(entry_for(unit, index, batch, "confirmed"))
        except BatchError as error:
            if error.fate != Fate.UNKNOWN:
                self._journal.note(entry_for(unit, index, batch, "refused"))
            raise
        finally:
            del self.in_flight[unit]
