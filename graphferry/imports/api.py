"""`graphferry.run_import`: the `graphferry import` command as a function."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path

from graphferry import calls, project
from graphferry.imports.events import Failure, ImportReport, Listener
from graphferry.imports.job import Job
from graphferry.imports.run import run_job
from graphferry.imports.send.client import Service
from graphferry.imports.send.resume import IfUnknown

log = logging.getLogger(__name__)


def run_import(
    job: Job | Path | str,
    *,
    url: str,
    header: Mapping[str, str] | None = None,
    api_key: str | None = None,
    dry_run: bool = False,
    no_check: bool = False,
    ignore_errors: bool = False,
    resume: Path | str | None = None,
    unknown: IfUnknown = "stop",
    timeout: float = 300,
    ca_file: Path | str | None = None,
    progress: Callable[[ImportReport], object] | None = None,
) -> ImportReport:
    """Loads, seeds or resets the GraphQL service at `url` from the files that a job names.

    The options are the flags of `graphferry import`; `header` maps names to values. `progress`
    gets the report so far, ten times a second and from another thread. Warnings and failed batches
    are logged.

    Returns only if the service confirmed every batch. Raises ImportFailedError if one failed, and
    ConfigError for a mistake in the job or the options. An error's `report` is the report so far.
    """
    seen = _LoggingListener()
    with calls.typed_errors(lambda: seen.report), calls.reporting(progress, lambda: seen.report):
        key = (api_key or "").strip() or None
        trusted = calls.local_path(ca_file) if ca_file else None
        service = Service(url, headers=header, api_key=key, timeout=timeout, ca_file=trusted)
        if not dry_run:
            project.check_unprotected(service.url)
        return run_job(
            job if isinstance(job, Job) else calls.local_path(job),
            service,
            listener=seen,
            dry_run=dry_run,
            check=not no_check,
            ignore_errors=ignore_errors,
            resume=calls.local_path(resume) if resume else None,
            unknown=unknown,
        )


class _LoggingListener(Listener):
    report = ImportReport()

    def update(self, report: ImportReport) -> None:
        self.report = report

    def warn(self, message: str) -> None:
        log.warning("%s", message)

    def error(self, failure: Failure) -> None:
        log.error("%s", failure)
