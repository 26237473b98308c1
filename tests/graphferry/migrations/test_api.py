"""`graphferry.migrate`, as a program uses it."""

import json
import logging
import os
import signal
import warnings
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from pathlib import Path

import pyarrow as pa
import pytest

import graphferry
from graph_core import secrets
from graphferry.migrations import MigrationReport
from graphferry.migrations.platforms.filesystem import DESTINATION, SOURCE
from tests.support.migrations import memory

CSV = {"platform": "filesystem", "path": Path("in.csv"), "fileformat": "csv"}


@pytest.fixture(autouse=True)
def rows():
    Path("in.csv").write_text("id\n1\n2\n")


def job(out="out", **keys):
    destination = {"platform": "filesystem", "path": out, "fileformat": "json"}
    return {"source": CSV, "destination": destination} | keys


def written(out="out"):
    lines = (line for file in Path(out).glob("*.json") for line in file.read_text().splitlines())
    return [int(json.loads(line)["id"]) for line in lines]


def test_a_dict_runs_and_the_report_is_that_of_the_file(capfd):
    given, seen = job(verifymigration=True), []
    before = deepcopy(given)
    report = graphferry.migrate(given, report="r.json", progress=seen.append)
    (result,) = report.migrations
    assert (report.status, report.exit_code, report.error) == ("succeeded", 0, None)
    assert (result.rows, result.verification, written()) == (2, "passed", [1, 2])
    assert report == seen[-1] == MigrationReport.from_json(Path("r.json").read_bytes())
    assert (given, tuple(capfd.readouterr())) == (before, ("", ""))


def test_two_jobs_run_at_once_in_threads_and_leave_the_host_alone():
    def host():
        handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
        return handlers, [*logging.root.handlers], [*warnings.filters], dict(os.environ)

    Path("b.json").write_text(json.dumps(job("b"), default=str))
    graphferry.migrate(job("first"))  # Libraries set warning filters as they are imported.
    before = host()
    with ThreadPoolExecutor() as pool:
        reports = list(pool.map(graphferry.migrate, [job("a"), Path("b.json")]))
    assert [(report.name, report.exit_code) for report in reports] == [("job", 0), ("b", 0)]
    assert (written("a"), written("b"), host()) == ([1, 2], [1, 2], before)


def test_a_failed_migration_raises_with_its_cause_and_the_report():
    missing = job("other", source=CSV | {"path": "typo.csv"})
    with pytest.raises(graphferry.GraphferryError, match=r"1 of 2.*Migration 1.*typo") as raised:
        graphferry.migrate({"migrations": [missing, job()]})
    report = raised.value.report
    assert (report.status, report.exit_code) == ("failed", 1)
    assert [result.status for result in report.migrations] == ["failed", "succeeded"]


def test_a_failed_verification_has_its_own_error(monkeypatch):
    graphferry.migrate(job("other", source=memory([{"id": 3}])))
    other = SOURCE.model_validate(job("other")["destination"])
    monkeypatch.setattr(DESTINATION, "read_back", lambda _: other.scan())
    with pytest.raises(graphferry.VerificationError, match="2 of the rows written are missing"):
        graphferry.migrate(job(verifymigration=True))


@pytest.mark.parametrize(
    ("given", "options", "reason"),
    [
        ("nowhere.json", {}, "nowhere.json"),
        (job(no_of_retrys=1), {}, "Did you mean no_of_retries"),
        (job(no_of_retries=object()), {}, "JSON cannot hold"),
        (job(), {"engine": "sprak"}, "no engine sprak"),
        (job(), {"master": "sc://127.0.0.1:1"}, "go together"),
        (job(), {"report": "in.csv"}, "would overwrite"),
    ],
)
def test_a_fault_in_the_call_is_a_config_error(given, options, reason):
    with pytest.raises(graphferry.ConfigError, match=reason) as raised:
        graphferry.migrate(given, **options)
    assert (raised.value.report.status, written()) == ("failed", [])


def test_a_check_moves_no_row_and_writes_no_report():
    report = graphferry.migrate(job("${UNSET_ONE}"), check=True, report="r.json")
    assert [result.status for result in report.migrations] == ["skipped"]
    assert report.notes == ["A run will need these environment variables: UNSET_ONE."]
    assert list(Path().iterdir()) == [Path("in.csv")]


def test_the_file_says_unfinished_until_an_interrupt_ends_the_run(monkeypatch):
    seen = []

    def interrupt(_):
        seen.append(json.loads(Path("r.json").read_text()))
        raise KeyboardInterrupt

    monkeypatch.setattr(SOURCE, "scan", interrupt)
    with pytest.raises(KeyboardInterrupt):
        graphferry.migrate(job(), report="r.json")
    seen.append(json.loads(Path("r.json").read_text()))
    assert [(report["status"], report["exit_code"], report["error"]) for report in seen] == [
        ("unfinished", 1, "The run has not finished."),
        ("interrupted", 130, "Interrupted."),
    ]


def test_an_error_shows_no_secret():
    secrets.hide("hunter22")
    source = memory(pa.table({"id": [1]}), then_raise=RuntimeError("Bad password hunter22"))
    with pytest.raises(graphferry.GraphferryError, match=r"Bad password \*+") as raised:
        graphferry.migrate(job(source=source))
    assert b"hunter22" not in raised.value.report.to_json()


def test_a_report_of_an_earlier_release_is_read():
    report = MigrationReport.from_json('{"version": 1, "status": "succeeded"}')
    assert (report.status, report.exit_code) == ("succeeded", 0)
