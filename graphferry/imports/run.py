"""One run of an import job: check everything, then send it."""

from collections.abc import Collection
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryFile

from graph_core.errors import GraphferryError
from graphferry.imports.events import Failure, Fate, Listener, Progress, Summary
from graphferry.imports.job import Job, load_job
from graphferry.imports.plan import Planner, Unit
from graphferry.imports.read.batches import Batch, Spool
from graphferry.imports.send.client import Service
from graphferry.imports.send.mutation_tree import API_KEY
from graphferry.imports.send.resume import Remainder, Unknown, remainder
from graphferry.imports.send.resume_file import open_journal
from graphferry.imports.send.sender import Sender

_MOST_KEPT, _MOST_BEFORE_SENDING = 1000, 20


class ImportFailedError(GraphferryError):
    def __init__(self, summary: Summary) -> None:
        self.summary, count = summary, summary.failure_count
        sent = f"{summary.sent_records:,} of {summary.records:,} records were confirmed"
        outcome = sent if summary.sent_batches else "nothing was confirmed"
        self.overview = f"{count:,} failure{'s' * (count != 1)}, and {outcome}."
        super().__init__(f"{self.overview} The first: {summary.failures[0]}")


def run_job(
    job: Job | Path | str,
    service: Service,
    *,
    listener: Listener | None = None,
    dry_run: bool = False,
    check: bool = True,
    ignore_errors: bool = False,
    resume: Path | None = None,
    unknown: Unknown = "stop",
) -> Summary:
    """Returns only if everything was confirmed. Raises ImportFailedError if a batch failed."""
    listener = listener or Listener()
    own_files = [resume, resume.with_name(f"{resume.name}.lock")] if resume else []
    if not isinstance(job, Job):
        own_files.append(Path(job))
        job = load_job(job)
    if dry_run and resume and not resume.exists():
        resume = None
    with TemporaryFile() as scratch, open_journal(resume, service.url, service.settings) as journal:
        run, spool = _Run(listener), Spool(scratch)
        is_strict = dry_run or not ignore_errors
        units = run.plan(job, service, spool, own_files, check=check, is_strict=is_strict)
        skipped, answers = Remainder(set(), [])
        if resume and journal.earlier and not run.summary.failure_count:
            skipped, answers = remainder(
                units, spool, journal, resume, unknown=unknown, warn=listener.warn
            )
        if dry_run:
            run.summary.skipped_batches = len(skipped)
        elif not run.summary.failure_count:
            for answer in answers:
                journal.note(answer)
            sender = Sender(
                service, job, spool, journal, skipped=skipped, ignore_errors=ignore_errors
            )
            run.send(sender, units)
            if resume and not run.summary.failure_count:
                resume.unlink()
    listener.done(run.summary)
    if run.summary.failure_count:
        raise ImportFailedError(run.summary)
    return run.summary


class _EnoughError(Exception):
    """More faults would only bury the first."""


class _Run:
    def __init__(self, listener: Listener) -> None:
        self._listener, self.summary = listener, Summary(is_checked=False)

    def plan(
        self,
        job: Job,
        service: Service,
        spool: Spool,
        own_files: Collection[Path],
        *,
        check: bool,
        is_strict: bool,
    ) -> list[Unit]:
        def on_fault(unit: Unit, batch: Batch) -> None:
            if is_strict:  # Otherwise it is reported when its turn comes.
                self._fail(Failure(unit.label, batch.place, Fate.UNSENT, batch.fault or ""))
            if self.summary.failure_count >= _MOST_BEFORE_SENDING:
                raise _EnoughError

        warn, schema = self._listener.warn, service.schema() if check else None
        self.summary.is_checked = schema is not None
        if check and not schema:
            warn(f"{service.url} does not tell its schema, so only the syntax is checked.")
        if "base" in (job.options.model_extra or {}):
            warn("options.base is ignored, as in gql-bot. To use it, move it to the top level.")
        planner, leave_out = (
            Planner(job, schema, spool, self._listener),
            map(Path.resolve, own_files),
        )
        try:
            units = list(planner.units(leave_out=set(leave_out), on_fault=on_fault))
        except _EnoughError:
            return []
        self.summary.records = sum(unit.records for unit in units)
        self.summary.batches = sum(unit.batches for unit in units)
        wants_key = any(u.mutation and API_KEY in u.mutation.placeholders for u in units)
        if wants_key and not service.api_key:
            warn("No API key is given, so ${apiKey} is null.")
        if service.api_key and not wants_key:
            warn("The API key is not sent, since no mutation has ${apiKey}. Did you mean a header?")
        return units

    def send(self, sender: Sender, units: list[Unit]) -> None:
        for unit in units:
            self._listener.progress(Progress(unit.task, unit.path, unit.batches))
        try:
            with closing(sender.results(units)) as results:
                for unit, handled, records, failure, is_skipped in results:
                    if failure:
                        self._fail(failure)
                    self.summary.skipped_batches += is_skipped
                    self.summary.sent_batches += not (failure or is_skipped)
                    self.summary.sent_records += records
                    self._listener.progress(Progress(unit.task, unit.path, unit.batches, handled))
        except KeyboardInterrupt:
            for unit, batch in sender.in_flight.copy().items():
                self._fail(Failure(unit.label, batch.place, Fate.UNKNOWN, "No reply had come."))
            raise

    def _fail(self, failure: Failure) -> None:
        self.summary.failure_count += 1
        if len(self.summary.failures) < _MOST_KEPT:
            self.summary.failures.append(failure)
        self._listener.error(failure)
