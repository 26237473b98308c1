import itertools
import logging
import sys
from contextlib import ExitStack, closing

import pytest

from graph_core import secrets
from graph_core.http.attempt import Sender
from graphferry.local_graph.server import serve
from graphferry.local_graph.storage import graph_file
from local_cli.terminal import PACKAGES

pytest.register_assert_rewrite("tests.support")
# PySpark takes a program with no main file, as pytest's workers are, for its doctests, and exits.
sys.ps1 = ""

from graphferry.runner.processes.workspace import KEY_VARIABLES  # noqa: E402
from tests.support import reference as reference_graph  # noqa: E402
from tests.support.graphs import KEY, Graph  # noqa: E402
from tests.support.mail_server import start_mail  # noqa: E402, F401
from tests.support.proxy import Proxy  # noqa: E402
from tests.support.schema import SCHEMA  # noqa: E402
from tests.support.toys import cli  # noqa: E402, F401


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / ".state"))
    for name in ("CI", *KEY_VARIABLES):
        monkeypatch.delenv(name, raising=False)


_FIRST_HANDLERS = {name: logging.getLogger(name).handlers[:] for name in PACKAGES}


@pytest.fixture(autouse=True)
def loggers_as_imported():
    """A command that has run in this process has set the loggers up to print."""
    for name, handlers in _FIRST_HANDLERS.items():
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = handlers[:], True
        logger.setLevel(logging.NOTSET)
    # The Airbyte CDK adds this one when it is imported.
    logging.root.handlers = [h for h in logging.root.handlers if h.name != "console"]


@pytest.fixture(autouse=True)
def secrets_forgotten(monkeypatch):
    """Or one test's key, such as `other`, would be hidden in the messages of the next."""
    monkeypatch.setattr(secrets, "_known", set(secrets._known))


@pytest.fixture(autouse=True)
def no_java_unless_outside(request, monkeypatch):
    if not request.node.get_closest_marker("outside"):
        monkeypatch.setenv("JAVA_HOME", "/only-tests-marked-outside-have-java")


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def new_graph(stack, tmp_path_factory):
    """Makes empty local graphs, served on loopback."""
    folder, numbers = tmp_path_factory.mktemp("graphs"), itertools.count()

    def make(schema=SCHEMA):
        path = folder / f"{next(numbers)}.db"
        graph_file.create(path, schema)
        served = stack.enter_context(serve(path, key=KEY))
        return Graph(served.url, served.graph, KEY, schema, path)

    return make


@pytest.fixture
def src(new_graph):
    return new_graph()


@pytest.fixture
def dst(new_graph):
    return new_graph()


@pytest.fixture
def proxy_to(stack):
    return lambda graph: stack.enter_context(closing(Proxy(graph)))


@pytest.fixture
def waits(monkeypatch):
    """Makes retries in this process immediate, and lists the waits that they asked for."""
    asked = []
    monkeypatch.setattr(Sender, "pause", lambda _, seconds: asked.append(seconds))
    return asked


@pytest.fixture(scope="session")
def reference_server():
    with reference_graph.running() as server:
        yield server


@pytest.fixture
def reference(reference_server):
    reference_server.control("settings")
    return reference_server
