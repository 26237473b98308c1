"""Faros's own source and destination, against `graphferry serve` and against our other half."""

import pytest

from tests.support.graphs import KEY, Graph
from tests.support.programs import (
    FAROS_DESTINATION,
    FAROS_SOURCE,
    dst_flags,
    graphferry,
    src_flags,
    start,
)

pytestmark = pytest.mark.outside


@pytest.fixture
def serve(stack):
    def started(path):
        server = stack.enter_context(start("serve", path, env={"GRAPHFERRY_SERVE_KEY": KEY}))
        stack.callback(server.terminate)
        return Graph(*server.stdout.readline().strip().split("/graphs/"))

    return started


@pytest.mark.parametrize("theirs", [("source", "destination"), ("source",), ("destination",)])
def test_a_served_graph_is_copied_to_another(reference, serve, theirs):
    original, result = reference.graph(rows=1000), reference.graph()
    graphferry("copy", original.address, "full.db", env=reference.env)
    graphferry("copy", result.address, "empty.db", env=reference.env)
    connectors = {"source": FAROS_SOURCE, "destination": FAROS_DESTINATION}
    connectors |= {side: f"exec:node {reference.peer} {side}" for side in theirs}

    graphferry(
        *src_flags(serve("full.db"), connectors["source"]),
        *("--src.result_model", "Flat", "--dst-stream-prefix", "copy__faros_graphql__"),
        *dst_flags(serve("empty.db"), connectors["destination"]),
        "--check-connection",
    )

    graphferry("copy", "empty.db", result.address, env=reference.env)
    assert reference.assert_equal(original, result) > 1000
