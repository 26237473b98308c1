from contextlib import closing

import pytest

from graph_core.dialects.endpoint import Endpoint
from graph_core.dialects.faros_v1 import revisions
from tests.support.v1.server import V1Server


@pytest.fixture
def server(stack):
    return stack.enter_context(closing(V1Server()))


@pytest.fixture
def v1(server):
    return server.graph()


@pytest.fixture
def v2(new_graph, v1):
    """A local graph with the models of the V1 one."""
    return new_graph(Endpoint.parse(v1.endpoint).open().schema)


@pytest.fixture
def polls(monkeypatch):
    asked = []
    monkeypatch.setattr(revisions, "sleep", asked.append)
    return asked
