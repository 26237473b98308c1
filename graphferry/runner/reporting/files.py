"""Keeps a run's report file true, however the run ends."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path

from graph_core.errors import ConfigError, GraphferryError
from graphferry import project
from graphferry.calls import local_path
from graphferry.errors import OptionError
from graphferry.json_text import to_json
from graphferry.reports.report_file import write_report
from graphferry.runner.report import CopyReport
from graphferry.runner.reporting.pages import copy_page, diff_page
from graphferry.runner.tracker import EXIT_INTERRUPTED, Tracker

EXIT_DIFFERENT, EXIT_COULD_NOT_TELL = 1, 2
_OF_THE_RUN = (
    *("exit_code", "error", "source", "destination", "started_at", "ended_at", "seconds"),
    *("release", "options", "sha256", "masks", "restrictions"),
)


class CopyFile:
    """The `--report` of a copy. Without a path, it only makes the reports."""

    def __init__(self, path: Path | None, tracker: Tracker, title: str = "Copy") -> None:
        self._path, self._tracker, self._title = path, tracker, title

    @contextmanager
    def recording_failure(self) -> Iterator[None]:
        try:
            self.save()  # Until the run ends, the file must not tell of the last one's success.
            yield
        except GraphferryError as error:
            with suppress(ConfigError):  # The run's own error is the one to raise.
                self._save_failure(error)
            raise
        except KeyboardInterrupt as interrupt:
            with suppress(ConfigError):
                vars(interrupt)["report"] = self.save(EXIT_INTERRUPTED, "Interrupted.")
            raise

    def save(self, exit_code: int | None = None, error: str | None = None) -> CopyReport:
        """Without an exit code, saves the report of an unfinished run."""
        report = self._tracker.report(exit_code, error)
        if self._path:
            self._write(self._path, report)
        return report

    def _save_failure(self, error: GraphferryError) -> None:
        code = 2 if isinstance(error, OptionError) else 1
        error.report = self._tracker.report(code, str(error))
        self.save(code, str(error))

    def _write(self, path: Path, report: CopyReport) -> None:
        try:
            write_report(path, report.to_json, partial(copy_page, report, self._title))
        except ConfigError as error:
            error.report = report
            raise


class DiffFile(CopyFile):
    """The `--report` of a diff: the facts of the run, and its comparison if it came that far."""

    def _save_failure(self, error: GraphferryError) -> None:
        self.save(EXIT_COULD_NOT_TELL, str(error))

    def _write(self, path: Path, report: CopyReport) -> None:
        status: str = report.status
        if report.verify and report.exit_code in (0, EXIT_DIFFERENT):
            status = "equal" if report.verify.equal else "different"
        members = {"version": 1, "status": status} | {n: getattr(report, n) for n in _OF_THE_RUN}
        if status == "unfinished":
            members["exit_code"] = EXIT_COULD_NOT_TELL
        members |= asdict(report.verify) if report.verify else {"equal": False}
        write_report(path, lambda: to_json(members, indent=True), lambda: diff_page(report, status))


def check_outputs(options: Mapping[str, object], **addresses: str) -> None:
    """Refuses to write a report or a capture over a file that is named for another use."""
    named = [
        (f"--{name.replace('_', '-')}", path)
        for name, given in options.items()
        for path in (given if isinstance(given, tuple) else [given])
        if isinstance(path, Path)
    ]
    named += [(name, local_path(project.resolve(address))) for name, address in addresses.items()]
    paths = [(name, os.path.realpath(path)) for name, path in named]
    for output in ("--src-output-file", "--report"):
        for name, path in paths:
            if name != output and (output, path) in paths:
                raise OptionError(f"{output} would overwrite the file of {name}.")
    for name, path in paths:
        if name in ("--src-output-file", "--report", "--state"):
            project.check_unprotected(path)
