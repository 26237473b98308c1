"""V1 lists no phantoms, and stores nothing before its commit."""

from contextlib import closing

import pytest

from graph_core.dialects.endpoint import Endpoint
from tests.support.comparing import compared, totals
from tests.support.programs import read, write
from tests.support.v1.sample import ANN, API, GHOST, fill
from tests.support.v1.server import V1Server


@pytest.fixture
def server(stack):
    return stack.enter_context(closing(V1Server()))


def mirror(source, target, **settings):
    messages = read(source, overwrite=True).messages
    return write(target, *messages, overwrite=True, mirror=True, **settings)


def test_a_v1_graph_equals_its_local_copy_both_ways(server, new_graph):
    v1 = fill(server.graph())
    local = new_graph(Endpoint.parse(v1.endpoint).open().schema)
    mirror(v1, local)
    assert totals(v1, local) == totals(local, v1) == (0, 0, 0)

    local.insert("vcs_User", {"source": "Git", "uid": "new"})
    assert (totals(v1, local), totals(local, v1)) == ((0, 1, 0), (1, 0, 0))


def test_a_mirror_into_v1_judges_references_as_its_commit_will_leave_them(server):
    source, target = server.graph(), server.graph()
    pull = {"number": 1, "repository": API}
    source.put("vcs_PullRequest", pull | {"author": GHOST})
    target.put("vcs_User", ANN)
    target.put("vcs_PullRequest", pull | {"author": ANN})
    target.put(
        "tms_Task", {"uid": "A", "parent": {"uid": "B"}}, {"uid": "B", "parent": {"uid": "A"}}
    )
    assert compared(source, target, "--mirror")["extra"] == 3

    mirror(source, target)

    assert totals(source, target) == (0, 0, 0)


def test_a_row_that_v1_refuses_last_of_all_prevents_the_clean_up(server, new_graph):
    v1 = server.graph()
    v1.put("vcs_User", ANN)
    local = new_graph(Endpoint.parse(v1.endpoint).open().schema)
    local.insert("vcs_User", GHOST, origin=None)

    assert mirror(local, v1, invalid_record_strategy="SKIP").code == 3
    assert v1.rows("vcs_User", "uid") == [("ann",)]
