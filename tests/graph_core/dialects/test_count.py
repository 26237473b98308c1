from contextlib import closing

import pytest

from graph_core.dialects.endpoint import Endpoint
from tests.support.hasura.server import serve
from tests.support.proxy import Reply
from tests.support.v1.sample import ANN, commit
from tests.support.v1.server import V1Server

COUNTS = "^query count"


def opened(graph):
    return Endpoint.parse(graph.endpoint).open()


@pytest.fixture
def proxy(src, proxy_to):
    src.insert("vcs_User", {"source": "Git", "uid": "ann"}, {"source": "Git", "uid": "bob"})
    src.insert("vcs_User", {"source": "Git", "uid": "ghost"}, origin=None)
    return proxy_to(src)


def test_many_counts_take_one_request_and_include_phantoms(proxy):
    probes = [("vcs_User", {}), ("org_Team", {}), ("vcs_User", {"uid": {"_neq": "ann"}})]
    assert opened(proxy.graph).count(probes) == [3, 0, 2]
    assert len(proxy.sent(COUNTS)) == 1


def test_a_refused_count_is_unknown(proxy):
    proxy.on(COUNTS, Reply(body={"errors": [{"message": "not allowed"}]}))
    assert opened(proxy.graph).count([("vcs_User", {}), ("org_Team", {})]) == [None, None]


def test_a_count_that_times_out_is_not_asked_for_again(proxy):
    proxy.on(COUNTS, Reply(504))
    assert opened(proxy.graph).count([("org_Team", {}), ("vcs_User", {})]) == [None, None]
    assert len(proxy.sent(COUNTS)) == 1


def test_a_request_that_is_too_large_is_split(proxy):
    proxy.on("p1:", Reply(413))
    assert opened(proxy.graph).count([("org_Team", {}), ("vcs_User", {})]) == [0, 3]


def test_v1_counts_only_empty_models(stack):
    v1 = stack.enter_context(closing(V1Server())).graph()
    commit(v1, {"vcs_User": ANN})
    assert opened(v1).count([("vcs_User", {}), ("vcs_Repository", {})]) == [None, 0]


@pytest.mark.outside
def test_the_counts_of_every_faros_model_are_postgresqls(reference):
    stored = reference.graph(rows=500)
    graph = opened(stored)
    names = list(graph.schema.models)
    counts = ", ".join(f'(select count(*)::int from "{name}") "{name}"' for name in names)
    [expected] = reference.sql(stored, f"select {counts}")
    assert dict(zip(names, graph.count([(name, {}) for name in names]), strict=True)) == expected
    assert sum(expected.values()) > 400


@pytest.mark.outside
@pytest.mark.parametrize("options", [{}, {"is_camel_case": True}, {"row_cap": 1}])
def test_hasura_counts_under_any_name_but_not_among_inherited_rows(stack, options):
    tables = """
        create table vehicle (id int primary key);
        create table big_truck (primary key (id)) inherits (vehicle);
        create table owner (id int primary key);
        insert into big_truck values (1), (2), (3); insert into owner values (1)
    """
    settings = {"owner": {"configuration": {"custom_root_fields": {"select_aggregate": "tally"}}}}
    graph = opened(serve(stack, tables, settings=settings, **options))
    truck, owner, vehicle = sorted(graph.schema.models)
    assert graph.count([(truck, {"id": {"_gt": 1}}), (owner, {}), (vehicle, {})]) == [2, 1, None]
