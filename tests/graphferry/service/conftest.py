import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from graphferry.service import Settings, serving
from tests.support.service import TOKEN, Client

# It stands in for graphferry where a test needs a run that lasts, until there is a file `go`.
WAITER = """
import json, os, signal, sys, time
function, arguments, variables = json.load(sys.stdin)
started_with = sys.argv[1:] + list(os.environ.values())
os.environ.update(variables)
if os.path.exists("stubborn"):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
print("x" * 200_000)
said = {"pid": os.getpid(), "call": [function, json.loads(arguments)], "env": dict(os.environ)}
print(json.dumps(said | {"started_with": started_with}), flush=True)
while not os.path.exists("go"):
    time.sleep(0.02)
"""


@pytest.fixture
def settings(monkeypatch):
    monkeypatch.setenv("GRAPHFERRY_ALLOWED_VARIABLES", "")  # So that it is taken away afterwards.

    def make(*, is_real=False, **given):
        waiter = {} if is_real else {"program": [sys.executable, "-ISc", WAITER]}
        return Settings(Path("data").resolve(), **waiter | given)

    return make


@pytest.fixture
def start(settings, stack):
    """Starts a service in this process."""

    def started(**given):
        own = stack.enter_context(ExitStack())
        client = Client(own.enter_context(serving(settings(**given), TOKEN, "127.0.0.1", 0)))
        client.stop = own.close
        return client

    return started
