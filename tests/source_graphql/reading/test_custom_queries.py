import pytest

from graph_core.errors import ConfigError, GraphferryError
from tests.support.programs import read
from tests.support.schema import model, schema_of


@pytest.fixture
def staff(src):
    src.insert_many("org_Employee", [{"uid": f"e{n}", "level": n} for n in range(7)])
    return src


def rows(graph, query, **settings):
    records = read(graph, query=query, page_size=2, **settings).records
    return sorted((record["org_Employee"] for record in records), key=str)


def test_paging_keeps_the_meaning_of_a_query(staff):
    for query in [
        "{ org_Employee { uid } }",
        "{ org_Employee { id refreshedAt origin __typename } }",
        "{ org_Employee(where: {level: {_gte: 2}}) { uid } }",
        "{ org_Employee(where: {_or: [{level: {_eq: 1}}, {level: {_gt: 3}}]}) { uid } }",
        "{ org_Employee(where: null, offset: 0, order_by: {id: asc}) { uid } }",
        "{ org_Employee { id: level refreshedAt: uid } }",
        "{ org_Employee { ...Own } } fragment Own on org_Employee { uid manager { uid } }",
        "{ ...Root } fragment Root on query_root { org_Employee { uid } }",
        "{ org_Employee { uid } org_Employee { level } }",
        "{ org_Employee { uid id @skip(if: true) ... @include(if: false) { level } } }",
        "{ org_Team @skip(if: true) { uid } org_Employee { uid } }",
        "query($n: Int = 4) { org_Employee(where: {level: {_lt: $n}}) { uid } }",
        "query($w: org_Employee_bool_exp = {level: {_lt: 3}}) { org_Employee(where: $w) { uid } }",
        "query($w: org_Employee_bool_exp = null) { org_Employee(where: $w) { uid } }",
        "query($n: Int = 5) { org_Employee(limit: $n, order_by: {id: asc}) { uid } }",
        '{ org_Employee(where: {uid: {_neq: "$theirs \\" }"}}) { uid } } # }',
    ]:
        unpaged = sorted(staff.graphql(query)["org_Employee"], key=str)
        assert rows(staff, query) == unpaged != [], query


def test_a_limit_counts_across_pages_and_keeps_no_cursor(staff):
    query = "{ org_Employee(limit: 3) { uid } }"
    first = read(staff, query=query, page_size=2)
    assert len(first.records) == 3
    assert read(staff, query=query, stored=first.states[-1]["data"]).records == first.records
    assert rows(staff, "{ org_Employee(limit: 0) { uid } }") == []


def test_a_root_alias_names_nested_records_but_not_flat_ones(staff):
    query = "{ people: org_Employee(where: {level: {_eq: 1}}) { uid } }"
    assert read(staff, query=query).records == [{"org_Employee": {"uid": "e1"}}]
    assert read(staff, query=query, result_model="Nested").records == [{"people": [{"uid": "e1"}]}]


def test_a_second_run_reads_the_changed_rows_that_meet_the_condition(src):
    old = {"refreshedAt": "2020-01-01T00:00:00Z"}
    src.insert_many("org_Employee", [{"uid": f"e{n}", "level": n} | old for n in range(4)])
    query = "{ org_Employee(where: {level: {_gte: 2}}) { uid } }"
    stored = read(src, query=query).states[-1]["data"]
    src.insert("org_Employee", {"uid": "e0", "title": "new"}, {"uid": "e3", "title": "new"})
    assert rows(src, query, stored=stored) == [{"uid": "e3"}]
    assert len(rows(src, query.replace("2", "1"), stored=stored)) == 3


def test_a_query_that_cannot_be_paged_is_refused_by_name_before_any_read(staff, proxy_to):
    proxy = proxy_to(staff)
    for query, reason in {
        "{ org_Employee {\n uid": "invalid at line 2, column 5",
        "{ org_Employee { titel } }": "line 1, column 18.*Did you mean 'title'",
        "{ org_Employee(order_by: {level: desc}) { uid } }": "with `order_by`",
        "{ org_Employee(order_by: {id: desc}) { uid } }": "with `order_by`",
        "{ org_Employee(offset: 2) { uid } }": "with `offset`",
        "{ org_Employee(distinct_on: level) { uid } }": "distinct_on",
        "{ org_Employee(limit: -1) { uid } }": "`limit` is negative",
        "{ org_Employee { uid } org_Team { uid } }": "its root has org_Employee, org_Team",
        "{ org_Employee_aggregate { aggregate { count } } }": "org_Employee_aggregate",
        "query($n: Int) { org_Employee(limit: $n) { uid } }": r"\$n has no value",
        "query a { org_Team { uid } } query b { org_Team { uid } }": "one query operation",
        "mutation { delete_org_Employee(where: {}) { affected_rows } }": "one query operation",
        "{ org_Employee " + "{ manager " * 5000: "nested too deeply",
        " ": "query is empty",
    }.items():
        with pytest.raises(ConfigError, match=reason):
            read(proxy.graph, query=query)
    assert all("__schema" in r.query or "__type" in r.query for r in proxy.requests if r.query)
    assert len(staff.rows("org_Employee")) == 7


def test_a_query_that_the_choice_of_models_rules_out_is_refused(staff):
    with pytest.raises(ConfigError, match="reads org_Employee, which the choice of models"):
        rows(staff, "{ org_Employee { uid } }", models_filter=["org_Team"])


def test_a_change_to_another_row_that_the_query_reads_is_not_missed(src):
    old = {"refreshedAt": "2020-01-01T00:00:00Z"}
    acme = {"source": "Git", "uid": "acme"}
    src.insert("vcs_Organization", acme | {"name": "Acme"} | old)
    src.insert("vcs_Repository", {"name": "api", "organization": acme} | old)
    for query, is_read_again in {
        "{ vcs_Repository { name organization { name } } }": True,
        "{ vcs_Repository { ...R } } fragment R on vcs_Repository { organization { name } }": True,
        '{ vcs_Repository(where: {_or: [{organization: {name: {_eq: "Acme"}}}]}) { name } }': True,
        '{ vcs_Organization(where: {repositories: {name: {_eq: "api"}}}) { uid } }': True,
        '{ vcs_Repository(where: {organization: {uid: {_eq: "acme"}}}) { name } }': False,
        "{ vcs_Organization { uid repositories { name } } }": True,
        "{ vcs_Repository { name organization { id source code: uid __typename } } }": False,
    }.items():
        first = read(src, query=query)
        again = read(src, query=query, stored=first.states[-1]["data"])
        assert (len(first.records), len(again.records)) == (1, is_read_again), query


def test_a_generated_field_that_a_local_graph_does_not_hold_is_refused(new_graph):
    graph = new_graph(schema_of(model("Box", "uid", uid="String", volume="=Int")))
    graph.insert("Box", {"uid": "b"})
    assert len(read(graph).records) == 1
    with pytest.raises(ConfigError, match=r"selects Box\.volume"):
        read(graph, query="{ Box { uid volume } }")
    with pytest.raises(GraphferryError, match=r"does not hold the generated Box\.volume"):
        read(graph, query="{ Box(where: {volume: {_gt: 1}}) { uid } }")
