import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from graph_core.errors import ConfigError
from graphferry.migrations.job import job_file
from graphferry.migrations.reports.mail import Recipients
from graphferry.migrations.reports.model import now
from graphferry.service import outcome, store, worker_input
from graphferry.service.run_queue import RunQueue
from graphferry.service.store import Run, Store
from tests.support.service import NAME

FILE = Path("data/service.db")


@pytest.fixture
def version_1():
    FILE.parent.mkdir()
    with closing(sqlite3.connect(FILE)) as db:
        db.executescript(Path(__file__).with_name("version_1.sql").read_text())


def test_a_version_1_file_keeps_its_history(version_1, start, start_mail):
    inbox, service = start_mail(), start()
    assert service.get("runs/1") == {
        "id": 1,
        "pipelinename": NAME,
        "kind": "migration",
        "status": "failed",
        "due_at": "2026-01-01T00:00:00Z",
        "started_at": "2026-01-01T00:00:01Z",
        "ended_at": "2026-01-01T00:00:02.500000Z",
        "exit_code": 1,
        "error": "The job failed.",
        "notes": ["A note."],
        "report": {"version": 1, "status": "failed"},
        "log": "Zoë's log",
    }
    assert service.get("runs/2")["status"] == "interrupted"
    assert [mail.to for mail in inbox.mails] == [["ops@example.com"]]
    assert [each["cronexpression"] for each in service.get("schedules")] == ["0 0 1 1 *"] * 2


def test_the_schedules_of_a_version_1_file_can_run_and_find_their_state(version_1, settings):
    with closing(Store(FILE)) as kept:
        (migration, _), (copy, _) = kept.schedules()
    assert migration.recipients == Recipients(always=("ada@example.com",))

    def arguments(pipeline):
        return json.loads(json.loads(worker_input.request(pipeline, Path(), settings()))[1])

    assert (
        job_file.check(job_file.read(arguments(migration)["job"]), "job").cluster.full_name == NAME
    )
    state = FILE.resolve().with_name("state") / "de2c86e7ff23bc401fe949d5f5e3fce8.json"
    assert arguments(copy) == {
        "src": "a.db",
        "dst": "b.db",
        "state": str(state),
        "report": "report",
    }


@pytest.mark.parametrize(
    "report",
    [
        {"status": "unfinished", "error": "The run has not finished."},
        {"status": "running", "error": None},
        {"status": "failed", "error": "The run has not finished."},
    ],
)
def test_an_unfinished_report_of_any_release_is_not_taken_for_the_outcome(report):
    Path("report").write_text(json.dumps(report | {"version": 1}))
    run = Run(pipelinename="c", kind="copy", due_at=now())
    assert outcome.conclude(run, Path(), "It was stopped.") is None
    assert (run.status, run.error) == ("interrupted", "It was stopped.")


def test_the_file_is_private_and_has_one_service(settings):
    with RunQueue(settings()), pytest.raises(ConfigError, match="Another service"):
        RunQueue(settings()).__enter__()
    paths = [Path("data"), *Path("data").iterdir()]
    assert [path for path in paths if path.stat().st_mode & 0o077] == []


@pytest.mark.parametrize(
    ("change", "reason"),
    [("user_version = 2", "format version 2"), ("application_id = 0", "not a service's file")],
)
def test_a_newer_or_foreign_file_is_refused_untouched(change, reason):
    Store(Path("s.db")).close()
    with closing(sqlite3.connect("s.db")) as db:
        db.execute(f"PRAGMA {change}")
    before = Path("s.db").read_bytes()
    with pytest.raises(ConfigError, match=reason):
        Store(Path("s.db"))
    assert Path("s.db").read_bytes() == before


def test_history_is_bounded_and_keeps_what_has_not_ended(monkeypatch):
    monkeypatch.setattr(store, "RUNS_OF_A_PIPELINE", 2)
    monkeypatch.setattr(store, "RUNS_IN_ALL", 5)
    with closing(Store(Path("s.db"))) as kept:

        def add(name, *statuses):
            for status in statuses:
                kept.add(Run(pipelinename=name, kind="copy", status=status, due_at=now()))
            return sorted(run.id for run in kept.runs(None, 100))

        assert add("a", "running") == [1]
        assert add("b", *["failed"] * 3, *["skipped"] * 3) == [1, 3, 4, 6, 7]
        assert add("c", "failed", "failed") == [1, 4, 6, 7, 8, 9]
