"""The library, used as a host such as Airflow uses it."""

import json
import logging
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from decimal import localcontext
from pathlib import Path

import pytest
import requests

import graphferry
from graphferry.runner.plan import plan_copy
from tests.support.graphs import KEY
from tests.support.programs import graphferry as command
from tests.support.programs import run
from tests.support.proxy import Reply

USERS = ["vcs_User"]


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    graphferry.create_sample(path := tmp_path_factory.mktemp("sample") / "production.db")
    return path


def users_in(path):
    with closing(sqlite3.connect(path)) as file:
        return sorted(file.execute("select uid, name, email from vcs_User"))


def test_a_copy_returns_what_its_report_file_holds(sample):
    seen = []
    report = graphferry.copy(
        sample, "staging.db", models=USERS, verify=True, report="report.json", progress=seen.append
    )

    assert users_in("staging.db") == users_in(sample)
    assert (report.status, report.exit_code, report.totals.written) == ("succeeded", 0, 41)
    assert (report.models["vcs_User"].read, report.verify.matching) == (41, 41)
    assert json.loads(Path("report.json").read_text()) == json.loads(report.to_json())
    assert {snapshot.status for snapshot in seen} == {"unfinished"}
    assert seen[-1].totals == report.totals


def test_diff_reports_differences_and_a_mirror_with_the_same_options_repairs_them(sample):
    options = graphferry.CopyOptions(models="vcs_User", mirror=True)
    graphferry.copy(sample, "staging.db", options)
    graphferry.spoil_sample("staging.db")

    found = graphferry.diff(sample, "staging.db", options)
    assert (found.equal, found.missing, found.extra, found.different) == (False, 0, 1, 1)
    assert found.fields == {"vcs_User.email": 1}

    plan = graphferry.copy(sample, "staging.db", options, dry_run=True).plan
    assert (plan.insert, plan.update, plan.delete) == (0, 1, 1)
    assert graphferry.copy(sample, "staging.db", options).totals.deleted == 1
    assert users_in("staging.db") == users_in(sample)


def test_an_empty_comparison_is_no_proof(sample):
    Path("none.yaml").write_text("vcs_User: {uid: {_eq: nobody}}")
    with pytest.raises(graphferry.VerificationError, match="Nothing was compared") as failure:
        graphferry.copy(sample, "staging.db", subset="none.yaml", verify=True)
    assert (failure.value.report.status, failure.value.report.verify.equal) == ("failed", False)
    with pytest.raises(graphferry.VerificationError, match="Nothing was compared"):
        graphferry.diff(sample, "staging.db", subset="none.yaml")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"miror": True}, "Did you mean mirror"),
        ({"models": [], "mirror": True}, "models is an empty list"),
        ({"options": graphferry.CopyOptions(mask=[])}, "mask is an empty list"),
        ({"options": {"mirror": True}}, "as keywords"),
        ({"jobs": 0}, "jobs: .* 1"),
        ({"buckets": 2}, "needs --engine spark"),
        ({"report": "staging.db"}, "would overwrite the file of DST"),
    ],
)
def test_an_invalid_option_is_refused_before_anything_is_written(sample, options, cause):
    with pytest.raises(graphferry.OptionError, match=cause):
        graphferry.copy(sample, "staging.db", **options)
    assert not list(Path().iterdir())


def test_a_tilde_means_the_home_folder_even_to_the_check_of_outputs(monkeypatch):
    (home := Path("home").resolve()).mkdir()
    monkeypatch.setenv("HOME", str(home))
    graphferry.create_sample("~/a.db")
    with pytest.raises(graphferry.OptionError, match="would overwrite the file of SRC"):
        graphferry.copy("~/a.db", "b.db", report=home / "a.db")
    with pytest.raises(graphferry.ConfigError, match=f"Cannot read {home}/mask.yaml"):
        graphferry.copy("~/a.db", "b.db", mask="~/mask.yaml", report="~/report.json")
    assert json.loads((home / "report.json").read_text())["status"] == "failed"
    with graphferry.serve("~/a.db") as graph:
        assert graphferry.check(graph.address, api_key=graph.key).populated


@pytest.mark.parametrize("address", ["http://127.0.0.1:1/graphs/a", "a.db"])
@pytest.mark.parametrize("config", [{"edition": "community"}, {"hasura_admin_secret": "secret"}])
def test_a_config_cannot_turn_an_address_into_hasura_s_default(address, config):
    options = graphferry.CopyOptions(src_config=config, src_api_key=KEY)
    with pytest.raises(graphferry.ConfigError, match="does not start with hasura"):
        plan_copy(address, "b.db", options)


def test_errors_keep_their_class_and_carry_the_report(sample):
    with pytest.raises(graphferry.ConfigError, match=r"Source: .*vcs_Usr") as failure:
        graphferry.copy(sample, "staging.db", models="vcs_Usr")
    assert failure.value.report.error == str(failure.value)

    with graphferry.serve(sample) as gone:
        pass
    with pytest.raises(graphferry.ServerError, match="Source: "):
        graphferry.diff(gone.address, sample, src_api_key=gone.key, src_config={"max_retries": 0})


def test_a_flag_that_cannot_be_read_replaces_the_report_of_the_last_success(sample):
    Path("report.json").write_text('{"status": "succeeded"}')
    command("copy", sample, "b.db", "--src.query", "@absent", "--report", "report.json", expect=1)
    assert json.loads(Path("report.json").read_text())["status"] == "failed"


def test_a_served_graph_answers_until_the_block_ends(sample):
    with graphferry.serve(sample) as graph:
        query = {"query": '{ vcs_User(where: {uid: {_eq: "dev7"}}) { email } }'}
        ask = {"url": f"{graph.address}/graphql", "json": query, "timeout": 60}
        reply = requests.post(**ask, headers={"Authorization": graph.key}).json()
        assert reply == {"data": {"vcs_User": [{"email": "dev7@example.com"}]}}
        assert "vcs_User" in graphferry.check(graph.address, api_key=graph.key).populated
        with pytest.raises(graphferry.GraphferryError, match="401"):
            graphferry.check(graph.address, api_key="another-key")
    with pytest.raises(requests.ConnectionError):
        requests.post(**ask)


def test_two_threads_copy_at_once_each_with_its_own_mask_key(sample):
    Path("mask.yaml").write_text("vcs_User: {email: email}")

    def masked(name):
        with localcontext(prec=2):
            options = {"models": USERS, "mask": "mask.yaml", "mask_key": name * 16, "verify": True}
            graphferry.copy(sample, f"{name}.db", **options)
        return {email for _, _, email in users_in(f"{name}.db")} - {None}

    with ThreadPoolExecutor(2) as pool:
        one, other = pool.map(masked, "ab")
    assert len(one) == len(other) == 40
    assert one.isdisjoint(other | {email for _, _, email in users_in(sample)})


def test_a_failing_callback_is_logged_and_stops_no_run(sample, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("graphferry"), "propagate", True)
    assert graphferry.check(sample, progress=lambda _: 1 / 0).models
    assert "ZeroDivisionError" in caplog.text


HOST = """
import gc, logging, os, signal, sys, threading, warnings
from concurrent.futures import ThreadPoolExecutor

def settings():
    loggers = [logging.getLogger(name) for name in ("", "uvicorn", "uvicorn.error", "urllib3")]
    return (
        [signal.getsignal(number) for number in signal.valid_signals()],
        [(it.level, it.propagate) for it in loggers], loggers[0].handlers[:],
        gc.get_threshold(), gc.get_freeze_count(), dict(os.environ), os.getcwd(),
    )

def task():
    import graphferry
    graphferry.copy(sys.argv[1], "b.db", models="vcs_User", verify=True, map_origin={"no": "x"})
    graphferry.check("b.db")
    return graphferry.diff(sys.argv[1], "b.db", models="vcs_User").equal

before = settings()
with ThreadPoolExecutor(1) as pool:
    assert pool.submit(task).result()
changes = [(old, new) for old, new in zip(before, settings()) if old != new]
assert not changes, changes
for thread in set(threading.enumerate()) - {threading.current_thread()}:
    thread.join(30)
    assert not thread.is_alive(), thread
"""


def test_the_host_is_left_as_it_was_and_nothing_is_printed(sample):
    done = run(sys.executable, "-c", HOST, sample)
    assert (done.stdout, done.stderr) == ("", "")


LOGGING_HOST = """
import logging, sys, graphferry
logging.basicConfig(level=logging.DEBUG)
graphferry.copy(sys.argv[1], "b.db", src_api_key=sys.stdin.read(), src_config={"max_retries": 0})
"""


def test_a_key_that_the_server_quotes_reaches_no_log_and_no_traceback(src, proxy_to):
    proxy = proxy_to(src)
    proxy.on("", Reply(500, f"you sent {KEY}".encode()))
    said = run(
        sys.executable, "-c", LOGGING_HOST, proxy.graph.address, stdin=KEY.encode(), expect=1
    )
    assert said.stderr.count("you sent ****") >= 2  # In the log, and in the traceback.
    assert KEY not in said.stderr
