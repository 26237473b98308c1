"""Delivers a run's report: writes it to its file, and mails it to its recipients."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from graph_core.config.files import local_path
from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject
from graphferry import project
from graphferry.migrations.reports.mail import Recipients
from graphferry.migrations.reports.model import UNFINISHED, MigrationReport
from graphferry.migrations.reports.page import job_page
from graphferry.migrations.syntax import placeholders
from graphferry.migrations.syntax.section import leaves
from graphferry.reports.report_file import write_report

JobGiven = str | os.PathLike[str] | Mapping[str, Any]
"""A job's file, or the job itself."""
_FILE_KEYS = ("path", "address")


class Delivery:
    """Knows where one run's report goes, from as early as the job can be read."""

    def __init__(self, report: MigrationReport) -> None:
        self.recipients = Recipients()
        self.report = report
        self._path: Path | None = None

    def begin(self, job: JobGiven, name: str, path: str | os.PathLike[str] | None) -> JsonObject:
        """Reads the job with its `jsoninputfile`, and writes a first, unfinished report.

        Whatever fails from here on, the job's recipients hear of it.
        """
        from graphferry.migrations.job import job_file  # It needs the extra, and the rest does not.

        documents: list[JsonObject] = []
        try:
            documents.append(job_file.read(job))
            documents.append(job_file.with_input_file(documents[0], name))
        finally:
            self.recipients = Recipients.of(documents[-1] if documents else {})
            if path and _mentions([job, *documents], os.path.realpath(local_path(path))):
                raise ConfigError("--report would overwrite the job, or a file that it names.")
            if path:
                project.check_unprotected(path)
            self._path = local_path(path) if path else None
            # The file must not still tell of the last run's success.
            if error := self._write(replace(self.report, error=UNFINISHED)):
                raise error
        return documents[-1]

    def finish(self) -> ConfigError | None:
        """Writes and mails the final report. Gives the error if the file cannot be written."""
        error = self._write(self.report)
        try:
            faults = self.recipients.send_report(self.report)
        except KeyboardInterrupt:
            faults = ["Mailing the report was interrupted."]
        self.report.notes += faults
        return error or (self._write(self.report) if faults else None)

    def _write(self, report: MigrationReport) -> ConfigError | None:
        try:
            if self._path:
                write_report(self._path, report.to_json().decode, lambda: job_page(report))
        except ConfigError as error:
            return error
        return None


def _mentions(documents: list[Any], file: str) -> bool:
    """Tells whether the file is named under a key for files, or in any list."""
    for (*_, key), value in leaves(documents):
        with suppress(ConfigError, ValueError):
            may_be_file = key in _FILE_KEYS or key.isdigit()
            if may_be_file and os.path.realpath(placeholders.fill_variables(str(value))) == file:
                return True
    return False
