"""Runs pipelines, each in a process of its own: a few at once, and never two runs of one."""

import fcntl
import logging
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import RLock
from typing import Self

from graph_core.errors import ConfigError, GraphferryError
from graphferry.migrations.reports.model import now
from graphferry.migrations.syntax import placeholders
from graphferry.service import monitoring, outcome, supervisor, worker_input
from graphferry.service.settings import Settings
from graphferry.service.store import Pipeline, Run, Store

log = logging.getLogger(__name__)

MOST_PIPELINES = 1_000
"""With a schedule, and likewise waiting or running."""
_STOPPED = "The service stopped before the run had ended."
_TERMINATED = "It was terminated on request."


class BusyError(GraphferryError):
    """The service cannot take the request now. It can be sent again later."""


@dataclass
class _Active:
    """A run that is waiting or running."""

    run: Run
    process: subprocess.Popen[bytes] | None = None
    why_stopped: str = ""

    def tell_to_stop(self, why: str) -> None:
        self.why_stopped = self.why_stopped or why
        if self.process and self.process.stdin:
            self.process.stdin.close()


class RunQueue:
    """Starts and stops runs, and records them. While it is open, it has the data folder locked."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._active: dict[str, _Active] = {}
        self._lock = RLock()

    def __enter__(self) -> Self:
        folder = self.settings.folder
        os.environ[placeholders.ALLOWED] = ",".join(self.settings.allowed)
        with ExitStack() as stack:
            if not _try_lock(_open_folder(folder, stack)):
                raise ConfigError(f"Another service is using {folder}. Give this its own --data.")
            self.store = stack.enter_context(closing(Store(folder / "service.db")))
            (folder / "state").mkdir(0o700, exist_ok=True)
            # Each run inherits this lock, so it is free only when the last service's have ended.
            self._runs_lock = _open_folder(folder / "runs", stack)
            if not _try_lock(self._runs_lock):
                log.warning("Waiting for the runs of the last service to end.")
                fcntl.flock(self._runs_lock, fcntl.LOCK_EX)
            for run in self.store.unfinished():
                self._conclude(_Active(run, why_stopped=_STOPPED))
            self._pool = stack.enter_context(ThreadPoolExecutor(self.settings.most_at_once))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._stack, self._lock:
            for active in self._active.values():
                active.tell_to_stop(_STOPPED)

    def start(self, pipeline: Pipeline) -> Run:
        with self._lock:
            if busy := self._active.get(pipeline.name):
                raise BusyError(f"Run {busy.run.id} of {pipeline.name} has not ended yet.")
            if len(self._active) >= MOST_PIPELINES:
                raise BusyError(f"{MOST_PIPELINES:,} runs are waiting already.")
            name, to = pipeline.name, pipeline.recipients
            run = Run(pipelinename=name, kind=pipeline.kind, due_at=now(), recipients=to)
            self.store.add(run)
            self._active[name] = active = _Active(run)
            self._pool.submit(self._execute, pipeline, active)
        return run

    def terminate(self, name: str) -> Run | None:
        """Tells the pipeline's run to stop, if it has one, and does not wait for it."""
        with self._lock:
            if not (active := self._active.get(name)):
                return None
            active.tell_to_stop(_TERMINATED)
            if (run := active.run).status == "waiting":  # Its turn may be hours away.
                run.status, run.error, run.ended_at = "interrupted", active.why_stopped, now()
                self.store.update(run)
                del self._active[name]
            return run

    def end_clusters(self, name: str) -> list[str]:
        """Ends the EMR clusters that a job kept for its next run. Gives a sentence for each."""
        if self.settings.engine != "emr":
            return []
        from graphferry.migrations.engines.emr import clusters

        return [f"The EMR cluster {each} was ended." for each in clusters.end(name)]

    def log_so_far(self, run: Run) -> str | None:
        return outcome.read(self._folder(run) / "log")

    def _execute(self, pipeline: Pipeline, active: _Active) -> None:
        try:
            with self._lock:
                if active.run.ended_at:
                    return
                active.run.status = "running"
                if not active.why_stopped:
                    self._launch(pipeline, active)
            if active.process:
                active.process.wait()
                with suppress(OSError):  # In case the supervisor alone was killed.
                    os.killpg(active.process.pid, signal.SIGKILL)
                with self._lock:
                    active.tell_to_stop("The run was killed from outside.")
        except Exception as error:  # noqa: BLE001
            active.run.error = f"The run could not start. {error}"
        try:
            self._conclude(active)
        except Exception:
            log.exception("Run %s could not be recorded.", active.run.id)
            self._active.pop(pipeline.name, None)

    def _launch(self, pipeline: Pipeline, active: _Active) -> None:
        run, folder = active.run, self._folder(active.run)
        run.started_at = now()
        self.store.update(run)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        request = worker_input.request(pipeline, folder, self.settings)
        supervised = [str(folder), str(self.settings.grace_seconds), *self.settings.program]
        active.process = subprocess.Popen(
            [sys.executable, "-IS", supervisor.__file__, *supervised],
            bufsize=0,
            stdin=subprocess.PIPE,
            env=worker_input.starting_environment(),
            pass_fds=[self._runs_lock],
            start_new_session=True,
        )
        assert active.process.stdin
        active.process.stdin.write(request)
        log.info("Run %s of %s started.", run.id, run.pipelinename)

    def _conclude(self, active: _Active) -> None:
        run, folder = active.run, self._folder(active.run)
        if active.why_stopped == _TERMINATED:  # Only now, so that the step could tidy up.
            try:
                run.notes += self.end_clusters(run.pipelinename)
            except GraphferryError as error:
                run.notes.append(f"A cluster may still be up. {error}")
        report = outcome.conclude(run, folder, active.why_stopped)
        with self._lock:
            self.store.update(run, report, self.log_so_far(run))
            self._active.pop(run.pipelinename, None)
        shutil.rmtree(folder, ignore_errors=True)
        log.info("Run %s of %s: %s.", run.id, run.pipelinename, run.status)
        is_meant = run.status == "interrupted" and active.why_stopped in (_STOPPED, _TERMINATED)
        if (url := self.settings.failure_webhook) and run.status != "succeeded" and not is_meant:
            monitoring.tell_of_failure(url, run)

    def _folder(self, run: Run) -> Path:
        return self.settings.folder / "runs" / str(run.id)


def _open_folder(folder: Path, stack: ExitStack) -> int:
    folder.mkdir(0o700, parents=True, exist_ok=True)
    handle = os.open(folder, os.O_RDONLY)
    stack.callback(os.close, handle)
    return handle


def _try_lock(handle: int) -> bool:
    """Takes the lock if it is free, and tells whether it was."""
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
