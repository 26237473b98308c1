import pytest

from graph_core.dialects.endpoint import Endpoint
from graph_core.dialects.faros_v1.avro_schema import EntrySchema
from graph_core.errors import ConfigError, RowError, ServerError
from source_graphql import source
from source_graphql.config import SourceConfig
from tests.support.programs import catalog, read
from tests.support.v1.sample import ACME, ANN, API, GHOST, TIME, fill, users
from tests.support.v1.schemas import ENTRIES

USERS = "{ vcs { users%s { nodes { uid } } } }"


def uids(output):
    return [record["vcs_User"]["uid"] for record in output.records]


def test_the_documented_node_id(v1):
    node_id = "IHZjc19Pcmdhbml6YXRpb24WAgZHaXQCCGFjbWU="
    entries = EntrySchema(ENTRIES)
    assert entries.key_in("vcs_Organization", node_id) == ACME
    assert entries.node_id("vcs_Organization", ACME) == node_id
    assert v1.avro.node_id("vcs_Organization", ACME) == node_id


@pytest.mark.parametrize(
    "node_id", ["", "9f2c", "é", "/////////38=", "IHZjc19Pcmdhbml6YXRpb24WAgZH", 7]
)
def test_other_ids_hold_no_key(node_id):
    with pytest.raises(ValueError, match="not the node id"):
        EntrySchema(ENTRIES).key_in("vcs_Organization", node_id)


def test_rows_have_keys_for_ids_and_keep_their_origin(v1):
    records = read(fill(v1), models_filter=["vcs_PullRequest"]).records
    rows = [record["vcs_PullRequest"] for record in records]
    assert [row.pop("id") for row in rows] == [node.id for node in v1.of("vcs_PullRequest")]
    common = {"repository": API, "title": None, "origin": "feed", "isPhantom": False}
    assert rows == [
        common | {"number": 1, "author": ANN, "mergedAt": "-1"},
        common | {"number": 2, "author": GHOST, "mergedAt": None},
    ]


def test_nested_records_follow_the_path(v1):
    [record] = read(fill(v1), models_filter=["lab_field_Reading"], result_model="Nested").records
    [row] = record["lab"]["field"]["readings"]["nodes"]
    assert (row["takenAt"], row["previous"]["lat"]) == (TIME, None)


def test_a_cap_that_hides_the_next_page_loses_nothing(v1):
    v1.put("vcs_User", *users(7))
    v1.row_cap = 3
    assert sorted(uids(read(v1))) == [user["uid"] for user in users(7)]


def edges(change):
    def fault(work):
        status, body = work()
        change(body["data"]["vcs"]["users"])
        return status, body

    return fault


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda work: (200, work()[1] | {"errors": [{"message": "no luck"}]}), "no luck"),
        (lambda _: (200, {"data": {"vcs": {"users": None}}}), "no list of rows"),
        (edges(lambda page: page["edges"].clear()), "empty page, yet"),
        (edges(lambda page: page["edges"][0].update(node=None)), "not the one asked for"),
        (edges(lambda page: page["edges"][0]["node"].update(id="AAAA")), "entry schema"),
    ],
)
def test_a_broken_page_fails_the_read_and_the_next_run_goes_on(server, v1, fault, message):
    v1.put("vcs_User", *users(5))
    server.on("query read", fault, after=1)
    config = SourceConfig.parse(v1.endpoint | {"page_size": 2, "result_model": "Flat"})
    seen = []
    with pytest.raises(ServerError, match=f"Could not read vcs_User.*{message}"):
        seen.extend(m for page in source.read(config, catalog(), None) for m in page)
    stored = [m["state"] for m in seen if m["type"] == "STATE"][-1:]
    first = [m["record"]["data"]["vcs_User"]["uid"] for m in seen if m["type"] == "RECORD"]
    assert sorted(first + uids(read(v1, stored=stored))) == [user["uid"] for user in users(5)]


def test_a_server_that_ignores_the_cursor_is_caught(server, v1):
    v1.put("vcs_User", *users(3))
    replies = []
    server.on("query read", lambda work: replies.append(work()) or replies[0], times=9)
    with pytest.raises(ServerError, match="same page again"):
        read(v1, page_size=2)


def test_an_incremental_run_reads_only_what_has_changed(v1):
    v1.put("vcs_User", *users(3), refreshed=TIME)
    stored = read(v1).states[-1:]
    v1.put("vcs_User", ANN)
    again = read(v1, stored=stored)
    assert uids(again) == ["ann"]
    assert uids(read(v1, stored=again.states[-1:])) == []


@pytest.mark.parametrize(
    ("chosen", "first", "second"),
    [
        (f"greaterThanOrEqualTo: {TIME + 1}", ["u01"], ["ann"]),
        (f'lessThan: "{TIME + 1}"', ["u00"], []),
        ("greaterThanOrEqualTo: 7258118400000", [], []),
    ],
)
def test_the_cursor_is_merged_with_the_users_filter(v1, chosen, first, second):
    for later, user in enumerate(users(2)):
        v1.put("vcs_User", user, refreshed=TIME + later)
    query = USERS % f"(filter: {{refreshedAtMillis: {{{chosen}}}}})"
    output = read(v1, query=query)
    assert uids(output) == first
    v1.put("vcs_User", ANN)
    assert uids(read(v1, query=query, stored=output.states[-1:])) == second


def test_a_query_keeps_its_aliases_fragments_and_directives(v1):
    query = """query($n: Int = 1, $no: Boolean = false) { ...Root }
    fragment Root on Query { code: vcs { orgs: organizations { rows: nodes { ...Org } } } }
    fragment Org on vcs_Organization {
      title: name uid @include(if: $no) type { category } ... on Node { ... on vcs_User { email } }
      type { __typename } metadata { origin } repositories(first: $n) { nodes { size } }
    }"""
    row = {
        "title": "Acme",
        "type": {"category": "Group", "__typename": "vcs_OrgType"},
        "metadata": {"origin": "feed"},
        "repositories": {"nodes": [{"size": str(2**63 - 1)}]},
    }
    assert read(fill(v1), query=query).records == [{"vcs_Organization": row}]
    nested = read(v1, query=query, result_model="Nested").records
    assert nested == [{"code": {"orgs": {"rows": [row]}}}]


def test_first_limits_the_whole_read(v1):
    v1.put("vcs_User", *users(9))
    assert len(read(v1, query=USERS % "(first: 5)", page_size=2).records) == 5


DOUBLING = "".join(
    f"fragment F{n} on tms_Task {{ a: parent {{ ...F{n + 1} }} b: parent {{ ...F{n + 1} }} }}"
    for n in range(30)
)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (USERS % "(last: 2)", "`last` on users"),
        (USERS % "(offset: 2)", "`offset` on users"),
        (USERS % "(first: -1)", "negative"),
        ("{ vcs { users { nodes { nmae } } } }", "line 1, column 25.*Did you mean 'name'"),
        ("{ vcs_User { uid } }", "Cannot query field 'vcs_User'"),
        ("{ vcs { users { nodes { id } } repositories { nodes { id } } } }", "users, repositories"),
        ("{ vcs { users { edges { node { id } } } } }", "select `nodes` alone"),
        ('{ node(id: "x") { id } }', "not a model's list"),
        (
            "{ tms { tasks { nodes { ...F0 } } } } fragment F30 on tms_Task { uid }" + DOUBLING,
            "over 20000 fields",
        ),
    ],
    ids=lambda given: given[:40],
)
def test_a_query_that_cannot_be_paged_is_refused(v1, query, message):
    with pytest.raises(ConfigError, match=message):
        read(v1, query=query)


@pytest.mark.parametrize(
    "where", [{"_or": []}, {"number": {"_in": [1]}}, {"author": {"name": {"_eq": "Ann"}}}]
)
def test_a_condition_that_cannot_be_tested_is_not_dropped(v1, where):
    graph = Endpoint.parse(v1.endpoint).open()
    with pytest.raises(RowError, match="cannot be searched by"):
        graph.scan(graph.schema.models["vcs_PullRequest"], where=where)


def test_a_v2_graph_taken_for_v1_is_named(src):
    with pytest.raises(ConfigError, match="set graphql_api to v2"):
        read(src, graphql_api="v1")


def test_a_v2_graph_of_the_same_name_is_another_graph(server, v1):
    server.on("users/me", lambda _: (200, {"tenantId": "acme"}), times=2)
    graphs = [Endpoint.parse(v1.endpoint | {"graphql_api": api}).open() for api in ("v1", "v2")]
    assert graphs[0].identity != graphs[1].identity
