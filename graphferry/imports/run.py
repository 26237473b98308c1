"""Runs an import job: reads and checks every file, and then sends the batches."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, get_args

from graph_core.errors import GraphferryError
from graph_core.mutations.outcome import Fate
from graphferry.errors import OptionError
from graphferry.imports.events import Failure, ImportReport, Listener, Progress
from graphferry.imports.job import Job, load_job
from graphferry.imports.placeholders import API_KEY
from graphferry.imports.plan import Planner, TaskFile
from graphferry.imports.read.batches import BatchStore
from graphferry.imports.send.client import Service
from graphferry.imports.send.resume import IfUnknown, plan_resume
from graphferry.imports.send.resume_file import Entry, Key, open_resume_file
from graphferry.imports.send.sender import Sender

_MAX_REPORTED_FAILURES, _MAX_INVALID_BATCHES = 1000, 20


class ImportFailedError(GraphferryError):
    """At least one batch was invalid or was not confirmed. `report` lists them."""

    def __init__(self, report: ImportReport) -> None:
        self.report = self.summary = report
        count = report.failure_count
        sent = f"{report.sent_records:,} of {report.records:,} records were confirmed"
        outcome = sent if report.sent_batches else "nothing was confirmed"
        self.overview = f"{count:,} failure{'s' * (count != 1)}, and {outcome}."
        super().__init__(f"{self.overview} The first: {report.failures[0]}")


def run_job(
    job: Job | Path | str,
    service: Service,
    *,
    listener: Listener | None = None,
    dry_run: bool = False,
    check: bool = True,
    ignore_errors: bool = False,
    resume: Path | None = None,
    unknown: IfUnknown = "stop",
) -> ImportReport:
    """Runs a job, telling `listener` of each event. Raises ImportFailedError if a batch failed."""
    if unknown not in get_args(IfUnknown):
        raise OptionError(f"unknown is {unknown!r}. Choose one of stop, resend and skip.")
    listener = listener or Listener()
    own_files = [resume, resume.with_name(f"{resume.name}.lock")] if resume else []
    if not isinstance(job, Job):
        own_files.append(Path(job))
        job = load_job(job)
    if dry_run and resume and not resume.exists():
        resume = None
    with TemporaryFile() as scratch, open_resume_file(resume, service) as resume_file:
        run, store = _Run(job, service, listener), BatchStore(scratch)
        files = run.plan(store, own_files, check=check, is_strict=dry_run or not ignore_errors)
        skipped, answers = set[Key](), list[Entry]()
        if resume and resume_file.earlier and not run.report.failures:
            skipped, answers = plan_resume(files, store, resume_file, unknown, listener.warn)
        if dry_run:
            run.update(skipped_batches=len(skipped))
        elif not run.report.failures:
            for answer in answers:
                resume_file.append(answer)
            run.send(Sender(service, job, store, resume_file, skipped, ignore_errors), files)
            if resume and not run.report.failures:
                resume.unlink()
    listener.done(run.report)
    if run.report.failures:
        raise ImportFailedError(run.report)
    return run.report


class _Run:
    """The two stages of a run, and the report that they fill in."""

    def __init__(self, job: Job, service: Service, listener: Listener) -> None:
        self._job, self._service, self._listener = job, service, listener
        self.report = ImportReport()

    def update(self, **changes: Any) -> None:
        self.report = replace(self.report, **changes)
        self._listener.update(self.report)

    def plan(
        self, store: BatchStore, own_files: list[Path], *, check: bool, is_strict: bool
    ) -> list[TaskFile]:
        """Reads every file into `store`. Unless strict, an invalid batch fails only in its turn."""
        job, service, warn = self._job, self._service, self._listener.warn
        schema = service.schema() if check else None
        self.update(is_checked=schema is not None)
        if check and not schema:
            warn(f"{service.url} does not allow introspection, so only the syntax is checked.")
        if "base" in (job.options.model_extra or {}):
            warn("options.base is ignored, as in gql-bot. To use it, move it to the top level.")
        planner = Planner(job, schema, store, self._listener)
        for file, batch in planner.batches(leave_out={path.resolve() for path in own_files}):
            records = self.report.records + batch.count
            self.update(records=records, batches=self.report.batches + 1, path=file.path)
            if batch.fault and is_strict:
                self._fail(Failure(file.label, batch.place, Fate.UNSENT, batch.fault))
            if self.report.failure_count >= _MAX_INVALID_BATCHES:  # More would bury the first.
                return []
        wants_key = any(f.mutation and API_KEY in f.mutation.placeholders for f in planner.files)
        if wants_key and not service.api_key:
            warn("No API key is given, so ${apiKey} is null.")
        if service.api_key and not wants_key:
            warn("The API key is not sent, since no mutation has ${apiKey}. Did you mean a header?")
        return planner.files

    def send(self, sender: Sender, files: list[TaskFile]) -> None:
        for file in files:
            self._listener.progress(Progress(file.task, file.path, file.batches))
        try:
            with closing(sender.results(files)) as results:
                for file, handled, records, failure, is_skipped in results:
                    if failure:
                        self._fail(failure)
                    self.update(
                        skipped_batches=self.report.skipped_batches + is_skipped,
                        sent_batches=self.report.sent_batches + (not (failure or is_skipped)),
                        sent_records=self.report.sent_records + records,
                        path=file.path,
                    )
                    self._listener.progress(Progress(file.task, file.path, file.batches, handled))
        except KeyboardInterrupt:
            for file, batch in sender.in_flight.copy().items():
                self._fail(Failure(file.label, batch.place, Fate.UNKNOWN, "No reply had come."))
            raise

    def _fail(self, failure: Failure) -> None:
        failures = (*self.report.failures, failure)[:_MAX_REPORTED_FAILURES]
        self.update(failures=failures, failure_count=self.report.failure_count + 1)
        self._listener.error(failure)
