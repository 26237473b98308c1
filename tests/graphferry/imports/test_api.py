import inspect
import logging
import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import FrozenInstanceError
from pathlib import Path

import pytest

import graphferry
from graphferry.imports import Fate
from local_cli.commands.import_job import command
from tests.support.pet_service import save_pets, task


def host_settings():
    loggers = [logging.root, *map(logging.getLogger, ("graphferry", "urllib3"))]
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    return handlers, [(log.level, log.propagate, log.handlers[:]) for log in loggers]


def test_two_imports_run_in_threads_and_leave_the_host_alone(pets, capfd):
    save_pets("data/a.yaml", *"abc")
    job, seen, before = pets.job(task(batchSize=2)), [], host_settings()
    with ThreadPoolExecutor() as pool:
        watched = pool.submit(graphferry.run_import, job, url=pets.url, progress=seen.append)
        other = pool.submit(graphferry.run_import, job, url=pets.url, resume="resume", api_key="k")
    report = watched.result()
    assert report == other.result() == seen[-1]
    assert report == graphferry.ImportReport(True, 3, 2, 3, 2, path=Path("data/a.yaml"))
    assert sorted(pets.names) == list("aabbcc")
    assert capfd.readouterr() == ("", "")
    assert host_settings() == before
    with pytest.raises(FrozenInstanceError):
        report.records = 0


def test_a_failed_batch_raises_with_the_report_so_far(pets, capfd):
    save_pets("data/a.yaml", "a", "boom", "c")
    with pytest.raises(graphferry.ImportFailedError) as raised:
        graphferry.run_import(pets.job(task(batchSize=1)), url=pets.url, header={"X-Team": "blue"})
    report = raised.value.report
    assert (report.records, report.sent_records) == (3, 1)
    assert [failure.fate for failure in report.failures] == [Fate.REFUSED]
    assert pets.mutations[0].headers["x-team"] == "blue"
    assert capfd.readouterr() == ("", "")


def test_a_mistake_in_a_later_task_raises_with_what_was_checked(pets):
    save_pets("data/a.yaml", "a")
    with pytest.raises(graphferry.ConfigError, match="no folder nowhere") as raised:
        graphferry.run_import(pets.job(task(), task(src="nowhere")), url=pets.url)
    assert (raised.value.report.records, raised.value.report.sent_records) == (1, 0)


@pytest.mark.parametrize(
    "option", [{"unknown": "skipp"}, {"timeout": 0}, {"ca_file": "none.pem"}], ids=str
)
def test_an_invalid_option_is_named_before_any_request(pets, option):
    save_pets("data/a.yaml", "a")
    with pytest.raises(graphferry.OptionError, match=next(iter(option))):
        graphferry.run_import(pets.job(), url=pets.url, **option)
    assert pets.sent("") == []


def test_every_flag_is_a_keyword():
    flags = {flag.opts[-1].lstrip("-").replace("-", "_") for flag in command.params}
    keywords = inspect.signature(graphferry.run_import).parameters.keys()
    assert flags - {"debug"} == keywords - {"progress"}
