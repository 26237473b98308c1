# ruff: noqa: F811
import json
import pickle
import signal
import sqlite3
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from secrets import token_hex
from threading import Event, Lock

import msgspec
import pytest

from graphferry.local_graph.server import serve
from graphferry.runner import Images, address
from graphferry.runner.spark import submit
from graphferry.runner.spark.task import TaskResult
from local_cli.commands import copy as copy_module
from source_graphql.plan import bucket_of
from tests.support.comparing import invoke
from tests.support.faults import ERRORS, LONG_AGO, PAGE
from tests.support.gateway import Gateway
from tests.support.graphs import KEY
from tests.support.hasura import samples
from tests.support.hasura.server import serve as serve_hasura
from tests.support.programs import graphferry, start
from tests.support.schema import model, schema_of
from tests.support.spark_server import spark_logs, spark_url  # noqa: F401
from tests.support.v1.server import V1Server

NAMES = [next(n for n in map("m_{}".format, range(99)) if bucket_of(n, 3) == b) for b in (1, 2, 3)]
ONE, TWO, THREE = NAMES
NO_CLUSTER = "no-cluster"
LATE = timedelta(minutes=4)
plain_copy = partial(invoke, copy_module.command)


def ring(size="bigint"):
    """Each model refers to the one in the next bucket."""
    targets = zip(NAMES, [TWO, THREE, ONE], strict=True)
    return schema_of(*(model(n, "uid", uid="String", size=size, to=f">{t}") for n, t in targets))


@pytest.fixture
def src(new_graph):
    graph = new_graph(ring())
    for name in NAMES:
        rows = [{"uid": "a", "size": 1, "to": {"uid": "b"}}, {"uid": "b", "size": 2**40}]
        graph.insert(name, *(row | {"refreshedAt": LONG_AGO} for row in rows))
    return graph


@pytest.fixture
def dst(new_graph):
    return new_graph(ring())


@pytest.fixture(autouse=True)
def no_cluster(monkeypatch, request):
    """Unless a test has Spark, tasks and outcomes travel as they do to a worker, but run here."""
    if "spark_url" in request.fixturenames:
        return
    lock = Lock()

    def perform(task):
        with lock:
            data = msgspec.msgpack.encode(pickle.loads(pickle.dumps(task)).perform())
        return msgspec.msgpack.decode(data, type=TaskResult)

    monkeypatch.setattr(submit, "workers", contextmanager(lambda _: iter([perform])))


def on_spark(buckets=3, master=NO_CLUSTER):
    return "--engine", "spark", "--master", master, "--buckets", buckets, "--report", "report.json"


def report():
    return json.loads(Path("report.json").read_text())


def rows_read():
    return {name: counts["read"] for name, counts in report()["models"].items() if counts["read"]}


def statuses():
    return [bucket["status"] for bucket in report()["buckets"]]


@pytest.mark.slow
def test_a_worker_needs_no_ca_file_of_the_driver(stack, src, dst, monkeypatch):
    one, other, workers = Gateway(stack, src.address), Gateway(stack, dst.address), submit.workers

    def without_the_files(master):
        one.ca_file.unlink()
        other.ca_file.unlink()
        return workers(master)

    monkeypatch.setattr(submit, "workers", without_the_files)
    monkeypatch.setenv("FAROS_API_KEY", KEY)
    plain_copy(one, other, *on_spark(), *one.flags("src"), *other.flags("dst"), expect=0)
    assert dst.dump() == src.dump()


def pages_of(name):
    return rf"(?s){PAGE}.*\b{name}\("


def fail_a_bucket_and_run_again(src, dst, proxy, master):
    """`dst` refuses the larger size in each model."""
    proxy.on(pages_of(TWO), ERRORS)
    failed = plain_copy(proxy.graph, dst, *on_spark(3, master), "--skip-invalid", expect=1)
    assert "1 of 3 buckets failed" in failed.stderr
    assert f"Bucket 2: Could not read {TWO}" in report()["error"]
    assert statuses() == ["succeeded", "failed", "succeeded"]
    assert report()["totals"]["rejected"] == len(report()["rejections"]) == 2
    rejects = Path(report()["rejects_file"])
    assert f"saved in {rejects}" in failed.stderr
    assert len(rejects.read_text().splitlines()) == 2
    assert KEY not in next(Path().glob(".graphferry-*.state.json")).read_text()

    proxy.clear()
    src.insert(TWO, {"uid": "b", "size": 2})
    # It was stamped before the first run, and committed after its bucket had finished.
    src.insert(ONE, {"uid": "late", "refreshedAt": (datetime.now(UTC) - LATE).isoformat()})
    resumed = plain_copy(proxy.graph, dst, *on_spark(1, master), "--skip-invalid", expect=3)
    assert (rows_read(), report()["resumed"]) == ({ONE: 1, TWO: 2}, True)
    assert proxy.sent(pages_of(THREE)) == []
    assert f"skipped the rows in {rejects}" in resumed.stderr
    assert dst.rows(TWO) == src.rows(TWO)
    assert "late" in dst.column(ONE, "uid")
    assert not list(Path().glob(".graphferry-*"))


@pytest.mark.slow
def test_a_rerun_finishes_a_failed_bucket_and_tells_of_earlier_rejects(src, new_graph, proxy_to):
    fail_a_bucket_and_run_again(src, new_graph(ring(size="Int")), proxy_to(src), NO_CLUSTER)


@pytest.mark.slow
def test_a_rerun_reads_a_finished_bucket_again_if_its_rows_are_gone(src, dst, proxy_to):
    proxy = proxy_to(src)
    proxy.on(pages_of(TWO), ERRORS)
    plain_copy(proxy.graph, dst, *on_spark(), "--models", f"{ONE},{TWO}", expect=1)
    proxy.clear()
    with closing(sqlite3.connect(dst.path)) as database, database:
        database.execute(f"delete from {ONE}")
    plain_copy(proxy.graph, dst, *on_spark(1), "--models", f"{ONE},{TWO}", "--verify", expect=0)
    assert rows_read() == {ONE: 2, TWO: 2}


def test_a_worker_runs_its_own_python_and_its_rejects_give_exit_3(src, new_graph, monkeypatch):
    for side, program in address.OURS.items():
        monkeypatch.setitem(
            address.OURS, side, replace(program, argv=(str(Path.cwd() / "python"),))
        )
    dst = new_graph(ring(size="Int"))
    plain_copy(src, dst, *on_spark(buckets=1), "--skip-invalid", expect=3)
    assert [report()["totals"][what] for what in ("written", "rejected")] == [3, 3]


def test_a_state_file_goes_on_from_a_plain_copy_and_is_verified_once(src, dst):
    plain_copy(src, dst, "--state", "state.json", expect=0)
    src.insert(THREE, {"uid": "new"})
    done = plain_copy(src, dst, *on_spark(buckets=1), "--state", "state.json", "--verify", expect=0)
    assert rows_read() == {THREE: 1}
    assert (done.stderr.count("Verifying."), report()["verify"]["matching"]) == (1, 7)
    saved = json.loads(Path("state.json").read_text())
    assert saved["witnesses"].keys() == set(NAMES)


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        (["--mirror"], "with --mirror"),
        (["--full-refresh"], "with --full-refresh"),
        (["--dry-run"], "with --dry-run"),
        (["--containers"], "with --containers"),
        (["--query", "given"], "with --query"),
        (["--subset", "given"], "with --subset"),
        (["--transform", "given"], "makes __Deletion records"),
        (["--src.bucket_total", "2"], "with --src.bucket_total"),
        (["--dst.redact_fields_map", json.dumps({ONE: ["uid"]})], "a key in redact_fields_map"),
    ],
)
def test_options_that_cannot_be_right_are_refused(src, dst, flags, told, monkeypatch):
    monkeypatch.delattr(Images, "ours")  # No container engine is ever looked for.
    Path("given").write_text("{'m__Deletion': {}}")
    assert told in plain_copy(src, dst, *on_spark(), *flags, expect=1).stderr
    assert dst.dump() == {}


def test_ends_that_cannot_be_shared_are_refused(src, stack):
    v1 = stack.enter_context(closing(V1Server()))
    for source, target, told in [
        (src, "new.db", "the local graph new.db"),
        ("rows.jsonl", src, "a file of messages"),
        (src, src, "one graph at both ends"),
        (v1.graph(), v1.graph(), "a V1 destination"),
    ]:
        assert told in plain_copy(source, target, *on_spark(), expect=1).stderr


@pytest.mark.outside
def test_tables_with_foreign_keys_cannot_be_shared(stack):
    ends = [serve_hasura(stack, samples.chinook()) for _ in range(2)]
    assert "which another bucket would write" in plain_copy(*ends, *on_spark(), expect=1).stderr
    assert not Path("new.db").exists()


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        (["--buckets", 2], "--buckets needs --engine spark"),
        (["--master", NO_CLUSTER], "--engine spark and --master go together"),
        (["--engine", "spark", "--master", NO_CLUSTER], "needs --buckets"),
    ],
)
def test_the_three_flags_go_together(flags, told):
    assert told in plain_copy("a.db", "b.db", *flags, expect=2).stderr


@pytest.mark.outside
def test_three_buckets_on_spark_give_the_rows_of_a_plain_copy(src, dst, new_graph, spark_url):
    plain_copy(src, plain := new_graph(ring()), expect=0)
    graphferry("copy", src.address, dst.address, *on_spark(master=spark_url), "--verify")
    assert dst.dump() == plain.dump() == src.dump()
    assert (statuses(), report()["totals"]["written"]) == (["succeeded"] * 3, 6)


@pytest.mark.outside
def test_a_rerun_on_spark_finishes_a_failed_bucket(src, new_graph, proxy_to, spark_url):
    fail_a_bucket_and_run_again(src, new_graph(ring(size="Int")), proxy_to(src), spark_url)


@pytest.mark.outside
def test_ctrl_c_stops_the_workers_keeps_finished_buckets_and_logs_no_key(
    src, dst, proxy_to, stack, spark_url
):
    proxy, asked, hung_up = proxy_to(src), Event(), Event()

    served = stack.enter_context(serve(dst.path, key=(key := token_hex())))
    target = replace(dst, url=served.url, key=key)

    def hang(request):
        asked.set()
        request.handler.rfile.read(1)
        hung_up.set()

    proxy.on(pages_of(ONE), hang)
    command = ["copy", proxy.graph.address, target.address, *on_spark(master=spark_url)]
    with start(*command, env={"DST_API_KEY": target.key}) as run:
        finished = (line for line in run.stderr if "succeeded" in line)
        assert next(finished) and next(finished) and asked.wait(120)  # noqa: PT018
        run.send_signal(signal.SIGINT)
        assert run.wait(60) == 130
    assert hung_up.wait(30)
    assert statuses() == ["unfinished", "succeeded", "succeeded"]
    assert [log for log in spark_logs() if key.encode() in log.read_bytes()] == []
    proxy.clear()
    plain_copy(proxy.graph, target, "--report", "report.json", expect=0)
    assert rows_read() == {ONE: 2}
    assert dst.dump() == src.dump()
