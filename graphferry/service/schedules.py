"""Starts pipelines when they are due. A tick that starts no run is recorded as skipped."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from threading import RLock
from typing import Self

from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from graphferry.migrations.job import cron
from graphferry.migrations.reports.model import now
from graphferry.service.run_queue import MOST_PIPELINES, BusyError, RunQueue
from graphferry.service.store import Pipeline, Run

_LATEST = timedelta(minutes=1)
_MISSED = "The service was not running at this tick, or at any since."


class _Cron(BaseTrigger):  # type: ignore[misc]
    """A trigger for our cron expressions. APScheduler's own counts weekdays from Monday."""

    def __init__(self, expression: str, first: datetime) -> None:
        self._expression, self._first = expression, first

    def get_next_fire_time(self, previous: datetime | None, _: datetime) -> datetime:
        return cron.next_after(self._expression, previous) if previous else self._first


class Schedules:
    """Keeps the stored schedules, and starts their runs from a background thread."""

    def __init__(self, runner: RunQueue) -> None:
        self._runner, self._store, self._lock = runner, runner.store, RLock()
        defaults = {"coalesce": True, "misfire_grace_time": None}
        self._scheduler = BackgroundScheduler(timezone=UTC, job_defaults=defaults)

    def __enter__(self) -> Self:
        moment = now()
        for pipeline, due in self._store.schedules():
            if due <= moment:
                self._skip(pipeline, due, _MISSED)
            self._set(pipeline, moment)
        self._scheduler.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._scheduler.shutdown()

    def submit(self, pipeline: Pipeline) -> tuple[Run | datetime, Pipeline | None]:
        """Schedules the pipeline, or runs it now if it has no `cronexpression`.

        Gives its first tick or its run, and the schedule that it has replaced.
        """
        with self._lock:
            replaced = next((old for old, _ in self._store.schedules(pipeline.name)), None)
            if not pipeline.cronexpression:
                run = self._runner.start(pipeline)
                self.remove(pipeline.name)
                return run, replaced
            if sum(job.id != pipeline.name for job in self._scheduler.get_jobs()) >= MOST_PIPELINES:
                raise BusyError(f"There are {MOST_PIPELINES:,} schedules already. Remove one.")
            return self._set(pipeline, now()), replaced

    def remove(self, name: str) -> bool:
        with self._lock:
            with suppress(JobLookupError):
                self._scheduler.remove_job(name)
            return self._store.unschedule(name)

    def tick(self, name: str) -> None:
        with self._lock:
            moment = now()
            for pipeline, due in self._store.schedules(name):
                if due > moment:  # It was replaced just now.
                    return
                self._store.schedule(pipeline, cron.next_after(pipeline.cronexpression, moment))
                if due <= moment - _LATEST:  # The machine was asleep, or its clock has jumped.
                    self._skip(pipeline, due, _MISSED)
                    due = cron.next_after(pipeline.cronexpression, moment - _LATEST)
                try:
                    if due <= moment:
                        self._runner.start(pipeline)
                except BusyError as error:
                    self._skip(pipeline, due, str(error))

    def _set(self, pipeline: Pipeline, moment: datetime) -> datetime:
        name, first = pipeline.name, cron.next_after(pipeline.cronexpression, moment)
        self._store.schedule(pipeline, first)
        trigger = _Cron(pipeline.cronexpression, first)
        self._scheduler.add_job(self.tick, trigger, [name], id=name, replace_existing=True)
        return first

    def _skip(self, pipeline: Pipeline, due: datetime, why: str) -> None:
        run = Run(pipelinename=pipeline.name, kind=pipeline.kind, due_at=due)
        run.status, run.error, run.ended_at = "skipped", why, now()
        self._store.add(run)
