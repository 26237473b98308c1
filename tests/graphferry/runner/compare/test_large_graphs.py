"""Past a few thousand rows, a second process reads the destination."""

import pytest

from graphferry.runner.compare import compare
from tests.support.comparing import compared, diff
from tests.support.faults import PAGE, user
from tests.support.proxy import Reply


@pytest.fixture(autouse=True)
def pair(src, dst, monkeypatch):
    monkeypatch.setattr(compare, "ROWS_WORTH_A_PROCESS", 1)
    src.insert("vcs_User", user("same"), user("lost"), user("edited", name="Ann"))
    dst.insert("vcs_User", user("same"), user("added"), user("edited", name="Anne"))


def test_it_finds_the_same_differences(src, dst):
    result = compared(src, dst)
    assert [result[what] for what in ("matching", "missing", "extra", "different")] == [1, 1, 1, 1]


def test_its_retries_and_its_failure_are_told_without_the_key(src, dst, proxy_to):
    proxy = proxy_to(dst)
    proxy.on(PAGE, Reply(503, f"busy {dst.key}".encode()), times=1)
    proxy.on(PAGE, Reply(400, f"broken {dst.key}".encode()))
    told = diff(src, proxy.graph, expect=2).stderr
    assert "busy ****. Trying again" in told
    assert "Destination: Could not read vcs_User" in told
    assert dst.key not in told
