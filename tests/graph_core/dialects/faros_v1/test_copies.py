"""Copies between V1 and V2, in every direction."""

import json
import random
from decimal import Decimal
from pathlib import Path

import pytest

from graph_core.errors import GraphferryError
from tests.support.programs import graphferry
from tests.support.schema import model, schema_of
from tests.support.v1.random_rows import fill_at_random
from tests.support.v1.sample import ACME, ANN, API, GHOST, commit, copy, fill


def unstamped(graph):
    return {m: [row | {"refreshedAt": None} for row in rows] for m, rows in graph.dump().items()}


@pytest.mark.parametrize("result_model", ["Flat", "Nested"])
def test_v1_to_v1(server, v1, result_model):
    other = server.graph()
    copy(fill(v1), other, reading={"result_model": result_model})
    assert other.dump() == v1.dump()


def test_v1_to_v2(v1, v2):
    copy(fill(v1), v2)
    assert v2.rows("vcs_Organization", "createdAt type origin") == [
        {
            "createdAt": "2023-11-14T22:13:20.123000+00:00",
            "type": {"category": "Group", "detail": None},
            "origin": "feed",
        }
    ]
    assert [int(size) for size in v2.column("vcs_Repository", "size")] == [2**63 - 1]
    assert v2.rows("vcs_PullRequest", "number author { uid isPhantom origin }") == [
        {"number": 1, "author": {"uid": "ann", "isPhantom": False, "origin": "people"}},
        {"number": 2, "author": {"uid": "ghost", "isPhantom": True, "origin": None}},
    ]


def test_v2_to_v1_to_v2(v1, v2, new_graph):
    kind = {"category": "Group", "detail": "team"}
    v2.insert("vcs_Organization", ACME | {"type": kind, "createdAt": "1969-12-31T23:59:59.999Z"})
    v2.insert("vcs_Repository", API | {"size": -(2**63), "topics": []}, origin="git")
    v2.insert("vcs_User", GHOST, origin=None)
    v2.insert("vcs_PullRequest", {"number": 1, "repository": API, "author": GHOST})
    v2.insert("tms_Task", {"uid": "T", "points": Decimal("0.1"), "labels": [None, "NULL"]})
    back = new_graph(v2.schema)
    copy(v2, v1)
    copy(v1, back)
    assert unstamped(back) == unstamped(v2)
    assert len(unstamped(v2)) == 5


@pytest.mark.parametrize("seed", range(3))
def test_random_rows_survive_a_trip_through_v2(server, v1, v2, seed):
    back = server.graph()
    copy(fill_at_random(v1, random.Random(seed), rows=6), v2, reading={"page_size": 4})
    copy(v2, back)
    assert back.dump() == v1.dump()


@pytest.mark.parametrize("result_model", ["Flat", "Nested"])
@pytest.mark.parametrize("expression", [None, "data"])
def test_a_query_that_selects_the_origin_keeps_it(v1, v2, result_model, expression):
    query = "{ vcs { users { nodes { source uid metadata { origin isPhantom } } } } }"
    reading = {"query": query, "result_model": result_model}
    copy(fill(v1), v2, reading=reading, jsonata_expression=expression, jsonata_mode="OVERRIDE")
    assert v2.rows("vcs_User", "uid origin") == [{"uid": "ann", "origin": "people"}]


def test_a_node_id_deletes_from_v2_by_the_key_beside_it(v1, v2):
    v1.put("vcs_User", ANN)
    v2.insert("vcs_User", ANN, GHOST)
    copy(
        v1,
        v2,
        reading={"query": "{vcs{users{nodes{id source uid}}}}", "result_model": "Nested"},
        jsonata_expression="data.vcs.users.nodes.{'vcs_User__Deletion': {'where': {'id': id}}}",
        jsonata_mode="OVERRIDE",
    )
    assert v2.column("vcs_User", "uid") == ["ghost"]


def test_a_rejected_nested_record_is_saved_without_its_hidden_fields(v1):
    repositories = {"nodes": [API | {"topics": ["secret"]}]}
    nodes = [ACME | {"name": "secret", "repositories": repositories}]
    commit(
        v1,
        {"vcs": {"organizations": {"nodes": nodes}}},
        jsonata_expression="$error('no')",
        jsonata_mode="OVERRIDE",
        exclude_fields_map={"vcs_Organization": ["name"], "vcs_Repository": ["topics"]},
        invalid_record_strategy="SKIP",
        rejects_file="rejects.jsonl",
    )
    saved = json.loads(Path("rejects.jsonl").read_text())["record"]["data"]
    assert saved == {
        "vcs": {"organizations": {"nodes": [ACME | {"repositories": {"nodes": [API]}}]}}
    }


def test_a_nested_record_of_an_unknown_model_names_it(v1):
    with pytest.raises(GraphferryError, match="no model vcs_Commit"):
        commit(v1, {"vcs": {"commits": {"nodes": [{"sha": "1"}]}}})


def test_the_command_line_backs_up_and_restores(server, v1):
    graphferry("copy", fill(v1).address, "backup.db")
    graphferry("copy", "backup.db", f"v1+{server.url}/graphs/new", "--create")
    assert server.graphs["new"].dump() == v1.dump()
    assert len(server.sent("POST /graphs/new/models")) == 1


@pytest.mark.slow
def test_embedded_values_take_v1s_spelling_and_verify_as_equal(v1, v2):
    changes = [{"changedAt": "1970-01-01T00:00:01.5Z", "status": {"category": "Done"}}]
    v2.insert("tms_Task", {"uid": "T", "statusChangelog": changes})
    graphferry("copy", v2.address, v1.address, "--verify")
    [(held,)] = v1.rows("tms_Task", "statusChangelog")
    assert held == [{"changedAt": 1500, "status": {"category": "Done", "detail": None}}]


@pytest.mark.slow
def test_a_failed_commit_confirms_nothing_and_the_next_run_starts_over(server, v1):
    other = server.graph()
    command = "copy", fill(v1).address, other.address, "--state", "s.json", "--report", "r.json"
    server.on("PATCH", 400, after=1)
    graphferry(*command, expect=1)
    assert not json.loads(Path("r.json").read_text())["totals"].get("written")
    graphferry(*command)
    assert other.dump() == v1.dump()
    assert json.loads(Path("r.json").read_text())["totals"]["written"] == 7


@pytest.mark.slow
def test_the_preflight_names_only_what_has_data_and_its_advice_works(v1, new_graph):
    keyed = {"source": "String", "uid": "String"}
    small = new_graph(schema_of(model("vcs_User", "source uid", **keyed)))
    v1.put("vcs_User", GHOST, ANN | {"name": "Ann"})
    v1.put("tms_Task", {"uid": "T"})
    told = graphferry("copy", v1.address, small.address, expect=1).stderr
    assert "Models that it lacks: tms_Task." in told
    assert "Fields that it lacks: vcs_User.name." in told
    assert small.rows("vcs_User") == []
    graphferry("copy", v1.address, small.address, "--exclude-models", "tms_Task", "--drop-unknown")
    assert small.column("vcs_User", "uid") == ["ann", "ghost"]


def test_times_inside_embedded_values_come_back_as_faros_writes_them(v1, v2, new_graph):
    times = ["2023-08-25T20:59:25.575Z", "1969-12-31T23:59:59.000Z", None]
    changes = [{"changedAt": time, "status": None} for time in times]
    v2.insert("tms_Task", {"uid": "T", "statusChangelog": changes})
    copy(v2, v1)
    copy(v1, back := new_graph(v2.schema))
    assert back.column("tms_Task", "statusChangelog") == [changes]
