"""The processes of a run that a test has started, found through the runner's id."""

import os
import signal
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

ROLES = ("runner", "source", "destination")
_MODULES = {"source": "source_graphql", "destination": "destination_graph"}


def children(runner):
    """Each child's id, with its arguments."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            parent = (process / "stat").read_text().rpartition(")")[2].split()[1]
            if int(parent) == runner.pid:
                found[int(process.name)] = (process / "cmdline").read_text().split("\0")
    return found


def family(pid):
    """The process and all that descend from it."""
    return [pid, *(each for child in children(SimpleNamespace(pid=pid)) for each in family(child))]


def kill(runner, role):
    """Sends SIGKILL, and returns whether the process was still there."""
    if runner.poll() is not None:
        return False
    if role == "runner":
        runner.kill()
        return True
    for pid, arguments in children(runner).items():
        if _MODULES[role] in arguments:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
                return True
    return False
