import json

import pytest

from graph_core.errors import ConfigError
from tests.support.programs import read, write

MAP = {"a": "b", "b": "c", "conn": "never"}
STREAM = "conn__faros_graphql__faros_graph"
TEAMS = [
    {"org_Team": {"uid": "1", "origin": "a"}},
    {"org_Team": {"uid": "2", "origin": "aa"}},
    {"org_Team": {"uid": "3", "origin": ""}},
    {"org_Team": {"uid": "4"}},
    {"org_Team": {"uid": "5", "origin": None, "isPhantom": True}},
    {"org_Team__Upsert": {"origin": "a", "data": {"uid": "6"}}},
    {"org_Team__Update": {"origin": "a", "where": {"uid": "7"}, "mask": [], "patch": {}}},
]
MAPPED = ["b", "aa", "conn", "conn", None, "b", "b"]


def origins(graph, model="org_Team"):
    return [row["origin"] for row in graph.rows(model, "uid origin")]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ["a", "aa", "conn", "conn", None, "a", "a"]),
        ({"origin": "x"}, ["a", "aa", "x", "x", None, "a", "a"]),
        ({"stream": "faros_graph"}, ["a", "aa", "graphferry", "graphferry", None, "a", "a"]),
        ({"stream": "mine__faros_graph"}, ["a", "aa", "mine", "mine", None, "a", "a"]),
        ({"accept_input_records_origin": False}, [*["conn"] * 4, None, "conn", "conn"]),
        ({"replace_origin_map": MAP}, MAPPED),
        ({"replace_origin_map": json.dumps(MAP)}, MAPPED),
        ({"replace_origin_map": json.dumps(json.dumps(MAP))}, MAPPED),
    ],
)
def test_each_row_gets_its_origin(dst, settings, expected):
    write(dst, *TEAMS, **{"stream": STREAM} | settings)
    assert origins(dst) == expected


def test_a_map_that_cannot_be_read_is_refused(dst):
    for given in ("a=b", '["a"]', '{"a": 1}', '{"a": ""}'):
        with pytest.raises(ConfigError, match="replace_origin_map"):
            write(dst, *TEAMS, replace_origin_map=given)
    assert dst.dump() == {}


def test_a_rebuilt_row_keeps_its_origin_only_within_its_model(src, dst):
    src.insert("org_Team", {"uid": "1"}, origin="a")
    src.insert("org_Team", {"uid": "2"}, origin=None)
    expression = """data.org_Team.[
        {'org_Team': {'uid': uid}},
        {'org_Team': {'uid': 'own ' & uid, 'origin': 'given'}},
        {'org_Employee': {'uid': uid}}]"""
    settings = {"jsonata_mode": "OVERRIDE", "origin": "conn", "replace_origin_map": MAP}
    write(dst, *read(src).messages, jsonata_expression=expression, **settings)
    assert origins(dst) == ["b", None, "given", "given"]
    assert origins(dst, "org_Employee") == ["conn", "conn"]
