"""V1 queries on a V2 graph, compared with the same queries on a V1 graph of the same rows."""

import codecs
from datetime import UTC, datetime, timedelta

import pytest

from graph_core.errors import ConfigError, GraphferryError
from tests.support.programs import read
from tests.support.schema import model, schema_of
from tests.support.v1.sample import ACME, ANN, TIME, copy, fill, packed, users
from tests.support.v1.schemas import SDL

USERS = "{ vcs { users%s { nodes { uid } } } }"


def adapted(graph, query, schema=None, **settings):
    schema = schema or packed(SDL.encode())
    return read(graph, query=query, adapt_v1_query=True, legacy_v1_schema=schema, **settings)


def uids(output):
    return sorted(record["vcs_User"]["uid"] for record in output.records)


@pytest.mark.parametrize(
    "query",
    [
        """{ vcs { organizations { nodes { uid createdAt type { category detail }
            metadata { origin isPhantom }
            repositories(first: 5) { nodes { name size topics } } } } } }""",
        """{ a: vcs { b: pullRequests { c: nodes { number: title title: number __typename
            who: author { uid m: metadata { fake: isPhantom } } author { name } mergedAt } } } }""",
        """query($yes: Boolean = true) { tms { tasks { nodes { ...Task ... { priority } } } } }
        fragment Task on tms_Task { points labels uid @skip(if: $yes) parent { __typename }
            log: statusChangelog { at: changedAt status { category __typename } }
            statusChangelog { ... on tms_StatusChange { changedAt } } }""",
        "{ lab { field { readings { nodes { lat serial takenAt previous { lat } } } } } }",
    ],
    ids=["embedded", "aliases", "fragments", "scalars"],
)
def test_records_are_those_that_v1_gives(v1, v2, query):
    copy(fill(v1), v2)
    for shape in ("Flat", "Nested"):
        expected = read(v1, query=query, result_model=shape).records
        found = adapted(v2, query, result_model=shape).records
        assert sorted(found, key=repr) == sorted(expected, key=repr) != []


@pytest.mark.parametrize(
    "chosen",
    [
        *(f"{test}: {TIME + 1}" for test in ("equalTo", "notEqualTo", "lessThan", "greaterThan")),
        f'greaterThanOrEqualTo: "{TIME + 1}", lessThanOrEqualTo: {TIME + 2}',
        f"in: [{TIME}, {TIME + 3}]",
        f"notIn: [{TIME}]",
        "in: []",
        "notIn: []",
        "isNull: true",
        f"lessThan: {2**63 - 1}",
    ],
)
def test_a_filter_chooses_the_rows_that_it_does_in_v1(v1, v2, chosen):
    for later, user in enumerate(users(4)):
        v1.put("vcs_User", user, refreshed=TIME + later)
        stamp = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=TIME + later + 0.5)
        v2.insert("vcs_User", user | {"refreshedAt": stamp.isoformat()})
    query = f"""{{ vcs {{ users(filter: {{refreshedAtMillis: {{{chosen}}}}}) {{
        nodes {{ uid metadata {{ refreshedAt }} }} }} }} }}"""
    assert sorted(adapted(v2, query).records, key=repr) == read(v1, query=query).records


def test_a_nested_filter_is_translated_too(v1, v2):
    copy(fill(v1), v2)
    query = """{ vcs { organizations { nodes {
        old: repositories(filter: {refreshedAtMillis: {lessThan: 5}}) { nodes { name } }
        new: repositories(filter: {refreshedAtMillis: {greaterThan: 5}}) { nodes { name } }
    } } } }"""
    row = {"old": {"nodes": []}, "new": {"nodes": [{"name": "api"}]}}
    assert adapted(v2, query).records == [{"vcs_Organization": row}]


def test_it_is_incremental_and_first_limits_it(v2):
    v2.insert("vcs_User", *(user | {"refreshedAt": "2020-01-01T00:00:00Z"} for user in users(3)))
    stored = adapted(v2, USERS % "").states[-1:]
    v2.insert("vcs_User", ANN)
    assert uids(adapted(v2, USERS % "", stored=stored)) == ["ann"]
    assert len(adapted(v2, USERS % "(first: 3)", page_size=2).records) == 3


def test_an_embedded_object_may_be_only_its_members(new_graph):
    columns = {"source": "String", "uid": "String", "typeCategory": "String"}
    graph = new_graph(schema_of(model("vcs_Organization", "source uid", **columns)))
    graph.insert("vcs_Organization", ACME | {"typeCategory": "Group"})
    query = "{ vcs { organizations { nodes { type { category } } } } }"
    assert adapted(graph, query).records == [{"vcs_Organization": {"type": {"category": "Group"}}}]
    with pytest.raises(ConfigError, match=r"vcs_Organization\.name, which the V2 graph lacks"):
        adapted(graph, "{ vcs { organizations { nodes { name } } } }")


def test_microseconds_are_not_rounded(v2):
    v2.insert("vcs_Organization", ACME | {"createdAt": "2024-01-01T00:00:00.000001Z"})
    with pytest.raises(GraphferryError, match=r"vcs_Organization\.createdAt, the time has micro"):
        adapted(v2, "{ vcs { organizations { nodes { createdAt } } } }")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (USERS % '(filter: {uid: "ann"})', "`uid`, which cannot be translated"),
        (USERS % "(filter: {refreshedAtMillis: {equalTo: null}})", "cannot be translated"),
        (USERS % "(filter: {refreshedAtMillis: {equalTo: 1.5}})", "whole milliseconds"),
        (USERS % '(after: "x")', "`after` on users"),
        ("{vcs{organizations{nodes{repositories(last: 1){nodes{id}}}}}}", "`last` on repos"),
        ("{vcs{organizations{nodes{repositories{edges{cursor}}}}}}", "`nodes` alone"),
    ],
)
def test_what_has_no_translation_is_refused(v2, query, message):
    schema = packed(f"{SDL} extend input vcs_UserFilter {{ uid: String }}".encode())
    with pytest.raises(ConfigError, match=message):
        adapted(v2, query, schema)


def test_the_schema_may_be_saved_and_wrapped_in_any_way(v2):
    v2.insert("vcs_User", ANN)
    schema = packed(codecs.BOM_UTF8 + SDL.replace("\n", "\r\n").encode())
    for breaks in ("\r\n", " ", ""):
        assert uids(adapted(v2, USERS % "", schema.replace("\n", breaks))) == ["ann"]


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        (SDL, "not gzip in base64"),
        (packed(SDL.encode()).split()[0], "double quotes"),
        (packed(b"type {"), "not a GraphQL schema"),
        (packed(SDL.encode("utf-16")), "in UTF-8"),
        (packed(b"type A { b: Int }"), "no type Query"),
        (packed(b" " * (17 << 20)), "over 16 MiB"),
    ],
    ids=range(6),
)
def test_a_bad_schema_is_explained(src, schema, message):
    with pytest.raises(ConfigError, match=message):
        adapted(src, USERS % "", schema)


def test_it_needs_a_schema_and_a_v2_graph(v1):
    with pytest.raises(ConfigError, match="needs both query and legacy_v1_schema"):
        read(v1, query=USERS % "", adapt_v1_query=True)
    with pytest.raises(ConfigError, match="is for V2 graphs"):
        adapted(v1, USERS % "")
