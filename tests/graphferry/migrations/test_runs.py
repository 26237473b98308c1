import re
import signal
import sqlite3
from contextlib import closing
from threading import Barrier, Event, main_thread

import pyarrow as pa
import pytest

from graphferry.migrations import migration
from graphferry.migrations.engines.local import LocalEngine
from graphferry.migrations.job.model import Job
from graphferry.migrations.platform_api import Load, RetryableError, Scan
from graphferry.migrations.platforms.sqlite import SOURCE as SQLITE_SOURCE
from graphferry.migrations.reports.model import MigrationReport
from graphferry.migrations.run import run_job
from tests.support.migrations import end, memory, migrate, run, table_of

ROWS = [{"id": 1, "name": "Ada"}, {"id": 2, "name": None}]


def table(name, **keys):
    return {"platform": "sqlite", "path": "a.sqlite", "table": name, **keys}


def sql(script):
    with closing(sqlite3.connect("a.sqlite")) as database:
        database.executescript(script)


def stored(name):
    with closing(sqlite3.connect("a.sqlite")) as database:
        return database.execute(f"select * from {name}").fetchall()


def logging_commands(who):
    def note(what):
        return f"insert into log select '{who} {what} ' || count(*) from copy"

    return {
        "pre_migrate_commands": [{"query": note("pre")}],
        "pre_migrate_command": note("last pre"),
        "post_migrate_command": note("post"),
    }


@pytest.fixture
def shop():
    sql("""
        create table log (what text);
        create table copy (id integer, name text);
        create table people as select 1 as id, 'Ada' as name union select 2, null;
    """)


def test_commands_run_in_order_around_the_write(shop):
    migrate(table("people", **logging_commands("from")), table("copy", **logging_commands("to")))
    assert [what for (what,) in stored("log")] == [
        *("from pre 0", "from last pre 0", "to pre 0", "to last pre 0"),
        *("from post 2", "to post 2"),
    ]


def test_a_bad_source_is_found_before_a_command_can_empty_the_destination(shop):
    emptied = table("people", pre_migrate_command="delete from people")
    assert "nobody" in migrate(table("nobody"), emptied, fails=True).error
    assert len(stored("people")) == 2


def test_a_failed_post_command_says_that_the_rows_were_written(shop):
    result = migrate(memory(ROWS), table("copy", post_migrate_command="oops"), fails=True)
    assert result.error.startswith("In post command 1: sqlite ")
    assert result.error.endswith("2 rows were written.")


def test_mappings_pick_order_and_rename_columns():
    mappings = [{"source": "name", "destination": "who"}, "id"]
    assert table_of(memory(ROWS), mappings=mappings).to_pydict() == {
        "who": ["Ada", None],
        "id": [1, 2],
    }
    result = migrate(memory(ROWS), table("t"), mappings=["nmae"], fails=True)
    assert "there is no column nmae. Did you mean name?" in result.error


@pytest.mark.parametrize(
    ("threshold", "statuses"),
    [
        (1, ["failed", "skipped", "skipped", "skipped"]),
        (2, ["failed", "succeeded", "failed", "skipped"]),
    ],
)
def test_a_job_goes_on_until_the_failure_threshold(threshold, statuses):
    sources = [table("missing"), memory(ROWS)] * 2
    migrations = [{"source": source, "destination": table("copy")} for source in sources]
    report = run({"migrations": migrations, "migration_failure_threshold": threshold})
    assert [result.status for result in report.migrations] == statuses
    assert report.error == f"{threshold} of 4 migrations failed."


def test_parallel_migrations_run_at_once(shop, monkeypatch):
    together, scan = Barrier(3, timeout=60), SQLITE_SOURCE.scan
    monkeypatch.setattr(SQLITE_SOURCE, "scan", lambda end: [together.wait(), scan(end)][1])
    ends = [{"source": table("people"), "destination": table(f"t{n}")} for n in range(3)]
    assert run({"migrations": ends, "parallelmigrations": True}).error is None
    assert [stored(f"t{n}") for n in range(3)] == [stored("people")] * 3


def test_an_interrupt_does_not_wait_for_ever_for_a_silent_source(shop, monkeypatch, stack):
    released = Event()
    # A shell ignores the signal for what it runs in the background.
    stack.callback(
        signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler)
    )

    def silent(_):
        signal.pthread_kill(main_thread().ident, signal.SIGINT)
        released.wait(60)

    monkeypatch.setattr(SQLITE_SOURCE, "scan", silent)
    monkeypatch.setattr("graphferry.migrations.run.SECONDS_TO_STOP", 0)
    ends = {"source": table("people"), "destination": table("copy")}
    job, report = Job.parse({"migrations": [ends], "parallelmigrations": True}), MigrationReport()
    with pytest.raises(KeyboardInterrupt):
        run_job(job, report, LocalEngine())
    assert "left without cleaning up" in report.migrations[0].error
    released.set()


@pytest.fixture
def flaky(monkeypatch):
    """The first two reads of a SQLite source lose their connection after all their rows."""
    monkeypatch.setattr(migration, "FIRST_WAIT_SECONDS", 0)
    scan, faults = SQLITE_SOURCE.scan, [ConnectionResetError("reset")] * 2

    def fail():
        if faults:
            raise faults.pop()
        return []

    def flaky_scan(end):
        found = scan(end)
        return Scan(found.schema, [*found.partitions, fail])

    monkeypatch.setattr(SQLITE_SOURCE, "scan", flaky_scan)
    monkeypatch.setattr(SQLITE_SOURCE, "is_retryable", lambda _, e: isinstance(e, ConnectionError))


def test_a_passing_fault_repeats_neither_a_row_nor_a_command(shop, flaky):
    destination = table("copy", pre_migrate_command="insert into log values ('pre')")
    result = migrate(table("people"), destination, no_of_retries=2)
    assert (result.attempts, result.rows) == (3, 2)
    assert (stored("copy"), stored("log")) == (stored("people"), [("pre",)])


def test_retries_end(shop, flaky):
    result = migrate(table("people"), table("copy"), no_of_retries=1, fails=True)
    assert (result.attempts, stored("copy")) == (2, [])
    assert result.error.endswith("reset. No rows were written.")


@pytest.mark.outside
def test_a_failed_retry_does_not_deny_the_rows_of_the_first_attempt(monkeypatch):
    counts = [0, 2]

    class Upserting(Load):
        repeat = "upsert"

        def write(self, batches):
            self.stored = counts.pop()
            raise RetryableError("Busy")

    destination = memory()
    kind = type(end("destination", destination))
    monkeypatch.setattr(kind, "load", lambda *_, **__: Upserting())
    monkeypatch.setattr(migration, "FIRST_WAIT_SECONDS", 0)
    result = migrate(memory(ROWS), destination, no_of_retries=1, fails=True)
    assert result.error.endswith("Busy. Some rows may have been written.")

    counts += [0, 2]
    with_new_keys = {"query": "select uuid() id from a"}
    result = migrate(
        memory(ROWS, alias="a"), destination, sql=with_new_keys, no_of_retries=1, fails=True
    )
    assert (result.attempts, result.rows) == (1, 2)


@pytest.mark.parametrize(
    ("spoiling", "message"),
    [
        ("update copy set name = '' where name is null", "1 of the rows.*differ in name"),
        ("delete from copy where id = 2", "1 of the rows written are missing"),
        ("insert into copy select * from people where id = 1 and new.id = 2", "and 1 are there"),
    ],
)
def test_verification_compares_content_and_holds_back_the_post_commands(shop, spoiling, message):
    sql(f"create trigger spoil after insert on copy begin {spoiling}; end")
    source = table("people", post_migrate_command="insert into log values ('watermark moved')")
    result = migrate(source, table("copy"), verifymigration=True, fails=True)
    assert re.search(message, result.error), result.error
    assert (result.verification, stored("log")) == ("failed", [])


def test_verification_counts_duplicates_and_the_rows_that_were_there(shop):
    for _ in range(2):
        result = migrate(memory(ROWS * 2), table("copy"), verifymigration=True)
        assert result.verification == "passed"
    sql("create trigger lose before insert on copy begin select raise(ignore); end")
    result = migrate(memory(ROWS), table("copy"), verifymigration=True, fails=True)
    assert len(stored("copy")) == 8


def test_ignore_writes_nothing_and_moves_no_watermark(shop):
    source = table("people", post_migrate_command="insert into log values ('watermark moved')")
    result = migrate(source, table("copy", savemode="ignore"))
    assert (result.rows, stored("copy"), stored("log")) == (0, [], [])
    assert "nothing was written" in result.notes[0]


def test_a_source_with_no_columns_cannot_replace_anything(shop):
    migrate(memory(pa.table({})), table("people"))
    migrate(memory(pa.table({})), table("people", savemode="Overwrite"), fails=True)
    assert len(stored("people")) == 2


@pytest.mark.parametrize(("unit", "cut"), [("us", 1000), ("MS", 10**6), ("s", 10**9)])
def test_timeprecision_cuts_timestamps_at_any_depth(unit, cut):
    def rows(*ticks):
        at = pa.array([*ticks, None], pa.timestamp("ns", "Europe/Oslo"))
        inner = pa.StructArray.from_arrays([at, at.is_null()], ["at", "flag"])
        lists = pa.ListArray.from_arrays([0, 0, 2, 3], inner)
        maps = pa.MapArray.from_arrays([0, 1, 1, 3], ["a", "b", "c"], at)
        coarse = pa.array([1, 2, 3], pa.timestamp("s"))
        return pa.table({"at": at, "lists": lists, "maps": maps, "coarse": coarse}).slice(1)

    twice = 1_729_989_000 * 10**9  # Oslo's clocks showed this time twice.
    assert table_of(memory(rows(twice + 999, -1), timeprecision=unit)) == rows(twice, -cut)


def test_a_driver_that_cannot_decode_text_is_named_like_any_other_fault():
    source = memory(ROWS, then_raise=UnicodeDecodeError("utf-8", b"\xff", 0, 1, "bad start"))
    assert migrate(source, table("t"), fails=True).error.startswith(f"memory {source['key']}: ")
