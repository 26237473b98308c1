"""Runs the rounds of a watch. Each is one whole copy, unless a glance shows that none is needed."""

import gc
import logging
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from threading import Event
from time import monotonic

from graph_core.errors import ConfigError, GraphferryError, ServerError
from graphferry import calls
from graphferry.errors import VerificationError
from graphferry.local_graph.integrity.completeness import UnfinishedError
from graphferry.runner import preflight
from graphferry.runner.plan import Run, plan_copy
from graphferry.runner.report import CopyReport
from graphferry.runner.reporting.evidence import Request, note_request, note_run
from graphferry.runner.reporting.files import CopyFile
from graphferry.runner.run import execute
from graphferry.runner.state import freshness
from graphferry.runner.state.resume import lock_state
from graphferry.runner.tracker import Step, Tracker
from graphferry.runner.watch.lookout import Lookout
from graphferry.runner.watch.stopping import Stopping

log = logging.getLogger(__name__)

Progress = Callable[[CopyReport], object]
_SHORTEST_RETRY = 1.0


def watch(asked: Request, progress: Progress | None, stop: Event | None) -> CopyReport:
    """Repeats a copy until it is stopped. Reports the sum of its rounds."""
    total = Tracker()
    note_request(total, asked)
    file = CopyFile(asked.options.report, total)
    with file.recording_failure(), calls.typed_errors(), ExitStack() as stack:
        run = plan_copy(*asked)
        note_run(total, run)
        preflight.check_unprotected(run)
        preflight.check_run(run, compares=run.verify)
        assert run.state
        lock_state(run, run.state, stack)
        total.step = Step("watching")
        code = _Rounds(run, file, total, progress).repeat(stack.enter_context(Stopping(stop)))
    return file.save(code)


class _Rounds:
    def __init__(self, run: Run, file: CopyFile, total: Tracker, progress: Progress | None) -> None:
        self._run, self._file, self._total, self._progress = run, file, total, progress
        self._lookout = Lookout(run)
        self._code = self._last_code = 0

    def repeat(self, stopping: Stopping) -> int:
        """Returns the exit code, or raises the error of the last round."""
        assert self._run.watch
        failure: GraphferryError | None = None
        has_had_chance = False
        while True:
            began, pause = monotonic(), self._run.watch
            try:
                with calls.typed_errors():
                    self._round()
                if failure:
                    _say(logging.INFO, "The destination has caught up.")
                failure, has_had_chance = None, False
            except GraphferryError as error:
                if isinstance(error, ServerError | UnfinishedError):
                    pause = max(pause, _SHORTEST_RETRY)
                elif has_had_chance or isinstance(error, ConfigError | VerificationError):
                    raise
                else:  # A change in the middle of a round can look like a bad row, but only once.
                    has_had_chance, pause = True, 0
                failure, began = error, monotonic()
                self._lookout.after_failure()
                _say(logging.WARNING, f"The round failed, and will be repeated. {error}")
            finally:
                with calls.reporting(self._progress, self._total.report):
                    pass
            if stopping.is_asked_by(began + pause):
                if failure:
                    raise failure
                return self._code

    def _round(self) -> None:
        assert self._run.state
        began = datetime.now(UTC)
        if self._lookout.is_quiet() and (
            self._last_code or freshness.renew(self._run.state, began)
        ):
            return
        run = self._lookout.before_copy()
        try:
            report = execute(lambda _: run, progress=self._progress)
        except (GraphferryError, KeyboardInterrupt) as error:
            if partial := getattr(error, "report", None):
                self._total.add_report(partial)
            raise
        finally:
            gc.collect()  # A copy's connections are in cycles, and would stay open for hours.
        self._total.add_report(report)
        self._code, self._last_code = self._code or report.exit_code, report.exit_code
        counts = replace(report.totals, read=0, unchanged=0, compared=0, filtered=0)
        if done := str(counts):
            proof = ", verified" if report.verify else ""
            _say(logging.INFO, f"{done} in {report.seconds:.1f} s{proof}.")
        self._file.save()
        self._lookout.after_copy(has_written=bool(done))


def _say(level: int, text: str) -> None:
    log.log(level, "%s  %s", f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}", text, extra={"round": True})
