"""Lists inside a query's rows, on servers that cap every list."""

from contextlib import closing
from dataclasses import replace

import pytest

from graph_core.errors import ConfigError
from tests.support.graphs import decode
from tests.support.programs import read, write
from tests.support.v1.sample import ACME
from tests.support.v1.server import V1Server

CAP = 3
TOO_SHORT = "only the first 3 rows of the list repos inside a vcs_Organization"
V1_QUERY = "{ vcs { organizations { nodes { uid repos: repositories%s { nodes { name } } } } } }"
V2_QUERY = """
    query($two: Int = 2) { vcs_Organization(limit: $two) { uid ...Lists } }
    fragment Lists on vcs_Organization { repos: repositories%s { name } }
"""


def repositories(count):
    return [{"name": f"r{n}", "organization": ACME} for n in range(count)]


@pytest.fixture
def capped(src, proxy_to):
    """As with a role's limit in Hasura, which applies after the offset, to relationships too."""

    def cut(value):
        if type(value) is dict:
            return {name: cut(member) for name, member in value.items()}
        return [cut(item) for item in value[:CAP]] if type(value) is list else value

    def answer(request):
        reply = request.forward()
        return replace(reply, body=cut(decode(reply.body)))

    src.insert("vcs_Organization", ACME)
    proxy = proxy_to(src)
    proxy.on("_ferrySize", answer)
    return proxy.graph


@pytest.mark.parametrize(
    ("count", "arguments"),
    [
        (0, ""),
        (CAP, ""),
        (9, "(limit: $two)"),
        (9, "(limit: 3)"),
        (9, "(limit: 0)"),
        (5, "(offset: 2)"),
    ],
)
def test_a_whole_list_arrives_as_the_query_gives_it(src, capped, count, arguments):
    src.insert("vcs_Repository", *repositories(count))
    [expected] = src.graphql(V2_QUERY % arguments)["vcs_Organization"]
    assert read(capped, query=V2_QUERY % arguments).records == [{"vcs_Organization": expected}]


@pytest.mark.parametrize("arguments", ["", "(limit: 4)", "(offset: 1)"])
def test_a_shortened_list_is_refused(src, capped, arguments):
    src.insert("vcs_Repository", *repositories(CAP + 2))
    with pytest.raises(ConfigError, match=TOO_SHORT):
        read(capped, query=V2_QUERY % arguments)


def test_a_shortened_connection_is_refused_in_v1(stack):
    v1 = stack.enter_context(closing(V1Server())).graph()
    v1.row_cap = CAP
    v1.put("vcs_Organization", ACME)
    v1.put("vcs_Repository", *repositories(CAP))
    [record] = read(v1, query=V1_QUERY % "").records
    assert list(record["vcs_Organization"]) == ["uid", "repos"]
    assert len(record["vcs_Organization"]["repos"]["nodes"]) == CAP

    v1.put("vcs_Repository", *repositories(CAP + 1))
    assert read(v1, query=V1_QUERY % "(first: 3)").records
    with pytest.raises(ConfigError, match=TOO_SHORT):
        read(v1, query=V1_QUERY % "")


@pytest.mark.outside
def test_a_shortened_list_is_refused_on_the_reference_graph(reference):
    graph = reference.graph()
    write(
        graph, {"vcs_Organization": ACME}, *({"vcs_Repository": r} for r in repositories(CAP + 1))
    )
    [record] = read(graph, query=V2_QUERY % "").records
    assert len(record["vcs_Organization"]["repos"]) == CAP + 1
    reference.control("settings", rowCap=CAP)
    with pytest.raises(ConfigError, match=TOO_SHORT):
        read(graph, query=V2_QUERY % "")
