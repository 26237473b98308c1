"""Takes a run's report to its file and to its readers."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject
from graphferry.migrations.reports import html_report
from graphferry.migrations.reports.mail import Recipients
from graphferry.migrations.reports.model import Report
from graphferry.migrations.syntax import job_variables, placeholders

_FILE_KEYS = ("path", "address")


class Delivery:
    def __init__(self, report: Report) -> None:
        self.recipients = Recipients()
        self._report = report
        self._path: Path | None = None

    def begin(self, job: Path, path: Path | None) -> JsonObject:
        """Gives the job's whole document. Whatever fails from here on, its readers hear of it."""
        from graphferry.migrations.job import job_file  # It needs the extra, and the rest does not.

        documents: list[JsonObject] = []
        try:
            documents.append(job_file.read(job))
            documents.append(job_file.followed(documents[0], str(job)))
        finally:
            self.recipients = Recipients.of(documents[-1] if documents else {})
            if path and _names([str(job), documents], os.path.realpath(path)):
                raise ConfigError("--report would overwrite the job, or a file that it names.")
            self._write(path)  # It must not still tell of the last run's success.
            self._path = path
        return documents[-1]

    def finish(self) -> None:
        """Raises ConfigError if the file cannot be written any more. The mail goes all the same."""
        try:
            self._write(self._path)
        finally:
            try:
                faults = self.recipients.tell(self._report)
            except KeyboardInterrupt:
                faults = ["Mailing the report was interrupted."]
            self._report.notes += faults
        if faults:
            self._write(self._path)

    def _write(self, path: Path | None) -> None:
        try:
            if path and path.suffix.lower() in (".html", ".htm"):
                path.write_text(html_report.as_html(self._report), "utf-8", "replace")
            elif path:
                path.write_bytes(self._report.to_json())
        except OSError as error:
            raise ConfigError(f"Cannot write the report to {path}: {error.strerror}.") from None


def _names(value: Any, file: str) -> bool:
    if isinstance(value, dict):
        value = [v for key, v in value.items() if key in _FILE_KEYS or isinstance(v, dict | list)]
    if isinstance(value, list):
        return any(_names(item, file) for item in value)
    with suppress(ConfigError, ValueError):
        text = placeholders.fill(str(value), {"$": job_variables.value})
        return os.path.realpath(text) == file
    return False
