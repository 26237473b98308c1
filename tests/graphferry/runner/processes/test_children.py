"""The connectors as child processes: what they are given, and how they end."""

import os
import signal
import stat
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from tests.support.programs import start


def children(pid):
    found = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return {int(child): Path(f"/proc/{child}/cmdline").read_text() for child in found}


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class StalledCopy:
    """A copy whose destination's server holds back its answers until told."""

    def __init__(self, source, target, private):
        self.source, self.private = source, private
        self.release, stalled = threading.Event(), threading.Event()

        def hold(request):
            stalled.set()
            self.release.wait()
            return request.forward()

        target.on("^mutation", hold)
        addresses = source.graph.address, target.graph.address
        self.runner = start("copy", *addresses, "--src.page_size", 10, env={"TMPDIR": str(private)})
        assert stalled.wait(60)
        self.children = children(self.runner.pid)

    def child(self, module):
        [pid] = [pid for pid, command in self.children.items() if module in command]
        return pid

    def ending(self):
        error = self.runner.communicate()[1]
        eventually(lambda: not any(map(is_running, self.children)))
        assert list(self.private.iterdir()) == []
        assert "Traceback" not in error
        return self.runner.returncode, error


@pytest.fixture
def stalled(src, dst, proxy_to, tmp_path_factory):
    users = [{"source": "Git", "uid": str(n), "name": "x" * 20_000} for n in range(600)]
    src.insert_many("vcs_User", users)
    copy = StalledCopy(proxy_to(src), proxy_to(dst), tmp_path_factory.mktemp("private"))
    yield copy
    copy.release.set()
    copy.runner.kill()


def test_a_slow_destination_holds_the_source_back(stalled, src, dst):
    time.sleep(1.5)
    assert len(stalled.source.sent("query read")) < 40
    stalled.release.set()
    assert stalled.ending()[0] == 0
    assert len(stalled.source.sent("query read")) > 60
    assert dst.dump() == src.dump()


def test_connectors_that_started_early_get_no_secret_and_end_with_a_refused_run(src, proxy_to):
    asked, release = threading.Event(), threading.Event()

    def hold(request):
        asked.set()
        release.wait()
        return request.forward()

    source = proxy_to(src)
    source.on("__schema", hold)
    flags = "--models", "no_Such", "--dst.edition_configs.api_key", "the-second-key"
    env = {"MY_TOKEN": "the-second-key", "HARMLESS": "kept"}
    runner = start("copy", source.graph.address, src.address, *flags, env=env)
    try:
        assert asked.wait(60)
        early = [pid for pid, command in children(runner.pid).items() if "\0-m\0" in command]
        variables = [Path(f"/proc/{pid}/environ").read_text() for pid in early]
    finally:
        release.set()
    assert "no model no_Such" in runner.communicate()[1]
    assert [("HARMLESS" in text, "MY_TOKEN" in text) for text in variables] == [(True, False)] * 2
    assert not any(map(is_running, early))


def test_keys_travel_in_private_files(stalled, src):
    [folder] = stalled.private.iterdir()
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert sum(src.key in path.read_text() for path in folder.glob("*.json")) == 2
    for pid, command in stalled.children.items():
        assert src.key not in command + Path(f"/proc/{pid}/environ").read_text()


@pytest.mark.parametrize(
    ("sent", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)]
)
def test_a_stopped_runner_takes_its_children_and_files_with_it(stalled, sent, code):
    stalled.runner.send_signal(sent)
    assert stalled.ending()[0] == code


@pytest.mark.parametrize(
    ("module", "side"), [("source_graphql", "source"), ("destination_graph", "destination")]
)
def test_a_dead_child_fails_the_run(stalled, module, side):
    os.kill(stalled.child(module), signal.SIGKILL)
    stalled.release.set()
    code, error = stalled.ending()
    assert code == 1
    assert f"The {side} was killed by signal 9" in error


def test_the_runner_loads_no_client_before_it_starts_the_connectors():
    script = "import sys, local_cli.commands.copy, graphferry.api; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "graphferry.runner.run" in loaded
    assert {"requests", "graphql"}.isdisjoint(loaded)
