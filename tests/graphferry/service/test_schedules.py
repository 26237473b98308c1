from datetime import datetime, timedelta
from pathlib import Path

import pytest

from graphferry.migrations.reports.mail import Recipients
from graphferry.service import schedules
from graphferry.service.run_queue import RunQueue
from graphferry.service.store import Pipeline
from tests.support.service import until

# So far ahead that APScheduler, which goes by the real clock, leaves the ticks to the test.
START = datetime.fromisoformat("2100-01-01T00:00:30Z")
PIPELINE = Pipeline("p", "migration", "0/15 * * * *", "{}", Recipients())


@pytest.fixture
def at(monkeypatch):
    def set_clock(minutes):
        monkeypatch.setattr(schedules, "now", lambda: START + timedelta(minutes=minutes))

    set_clock(0)
    return set_clock


def history(runner):
    runs = reversed(runner.store.runs(None, 100))
    return [f"{run.due_at:%M}" if run.status == "skipped" else "run" for run in runs]


def test_a_tick_is_skipped_while_the_last_run_lasts(settings, at):
    with RunQueue(settings()) as runner, schedules.Schedules(runner) as timer:
        timer.submit(PIPELINE)
        for minutes in (15, 15, 30):
            at(minutes)
            timer.tick("p")
        assert runner.store.runs(None, 1)[0].error == "Run 1 of p has not ended yet."
        Path("go").touch()
        until(lambda: not runner.store.unfinished())
        at(45)
        timer.tick("p")
        assert history(runner) == ["run", "30", "run"]


@pytest.mark.parametrize(("minutes", "expected"), [(50, ["15"]), (45, ["15", "run"])])
def test_ticks_that_the_machine_slept_through_are_not_made_up(settings, at, minutes, expected):
    with RunQueue(settings()) as runner, schedules.Schedules(runner) as timer:
        timer.submit(PIPELINE)
        at(minutes)
        timer.tick("p")
        assert history(runner) == expected


def test_a_schedule_survives_a_restart_with_no_catching_up(settings, at):
    with RunQueue(settings()) as runner, schedules.Schedules(runner) as timer:
        timer.submit(PIPELINE)
    at(50)
    for _ in range(2):
        with RunQueue(settings()) as runner, schedules.Schedules(runner):
            assert history(runner) == ["15"]
            assert runner.store.schedules() == [(PIPELINE, START.replace(hour=1, second=0))]
