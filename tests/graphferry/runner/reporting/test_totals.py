import logging
import threading

import pytest

import graphferry
from graphferry.runner.reporting import totals
from tests.support.graphs import KEY
from tests.support.programs import graphferry as command
from tests.support.proxy import Reply

COUNTS, READS = "^query count", "^query read"
KEYS = {"src_api_key": KEY, "dst_api_key": KEY}


@pytest.fixture
def proxy(src, proxy_to, monkeypatch):
    monkeypatch.setattr(totals, "SECONDS_BEFORE_COUNTING", 0)
    src.insert_many("org_Team", [{"uid": str(n)} for n in range(3)])
    return proxy_to(src)


def hold(proxy, pattern, until):
    def answer(request):
        until.wait(20)
        return request.forward()

    proxy.on(pattern, answer, times=1)


@pytest.mark.slow
def test_a_copy_and_its_verification_each_get_a_total(proxy, dst, proxy_to):
    target, seen = proxy_to(dst), {}
    copying, verifying = threading.Event(), threading.Event()

    def watch(report):
        if (now := report.activity).total:
            step = verifying if now.step == "verifying" else copying
            seen[step] = now.total, now.totals
            step.set()

    hold(target, "^mutation", copying)
    hold(target, READS, verifying)
    graphferry.copy(proxy.graph.address, target.graph.address, verify=True, progress=watch, **KEYS)
    assert seen[copying] == seen[verifying] == (3, {"org_Team": 3})


@pytest.mark.parametrize("fault", [None, 429, 403, b"<html>", {"data": {}}], ids=repr)
def test_a_count_that_hangs_or_fails_is_not_noticed(proxy, src, fault, caplog):
    asked, seen = threading.Event(), []

    def answer(_):
        asked.set()
        if fault is None:
            return proxy.closing.wait() and None
        return Reply(fault) if type(fault) is int else Reply(body=fault)

    proxy.on(COUNTS, answer)
    hold(proxy, READS, asked)
    with caplog.at_level(logging.INFO):
        assert graphferry.diff(proxy.graph.address, src.address, progress=seen.append, **KEYS).equal
    assert {report.activity.total for report in seen} == {None}
    assert (len(proxy.sent(COUNTS)), caplog.messages) == (1, [])


def test_a_run_that_nobody_watches_counts_nothing(proxy, src):
    assert graphferry.diff(proxy.graph.address, src.address, **KEYS).matching == 3
    assert proxy.sent(COUNTS) == []


@pytest.mark.slow
def test_the_command_ends_while_a_count_hangs_and_its_log_tells_of_the_wait(proxy, dst):
    asked = threading.Event()
    proxy.on(COUNTS, lambda _: asked.set() or (proxy.closing.wait() and None))
    proxy.on(READS, Reply(429, headers={"retry-after": "8"}), times=1)
    flags = ("--src.timeout_seconds", "3600")
    said = command("copy", proxy.graph.address, dst.address, *flags).stderr
    assert asked.is_set()
    assert "for the rate limit at the source." in said
    assert dst.column("org_Team", "uid") == ["0", "1", "2"]


@pytest.mark.slow
def test_a_slow_destination_is_named_beside_the_total(src, dst, proxy_to):
    src.insert_many("org_Team", [{"uid": str(n), "name": "x" * 4000} for n in range(3000)])
    slow, is_seen = proxy_to(dst), threading.Event()
    hold(slow, "^mutation", is_seen)

    def watch(report):
        now = report.activity
        if (now.total, now.waits_for) == (3000, "destination") and slow.sent("^mutation"):
            is_seen.set()

    graphferry.copy(src.address, slow.graph.address, progress=watch, **KEYS)
    assert is_seen.is_set()
