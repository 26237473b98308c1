"""Queries, deletions and skipping, where the server's own rules decide the result."""

from decimal import Decimal
from pathlib import Path

import pytest

from graph_core.errors import GraphferryError
from tests.support.graphs import decode
from tests.support.programs import read, write

pytestmark = pytest.mark.outside


def test_a_paged_query_gives_what_the_server_gives_for_it_whole(reference):
    graph = reference.graph(rows=100)
    query = """
        query people($level: Int = 3, $all: Boolean = false) { ...Root }
        fragment Root on query_root {
          staff: org_Employee(where: {level: {_gte: $level}}) {
            id: uid ...Boss title @include(if: $all)
          }
        }
        fragment Boss on org_Employee { manager { uid } }"""
    whole = graph.graphql(query)["staff"]
    reference.control("settings", rowCap=20)
    paged = [record["org_Employee"] for record in read(graph, query=query, page_size=50).records]
    assert sorted(paged, key=str) == sorted(whole, key=str)
    assert len(paged) > 100


def test_every_kind_of_condition_reaches_the_server(reference):
    graph = reference.graph()
    full = {"name": "n", "tags": ["t"], "additionalFields": {"a": 1}, "lead": {"uid": "ann"}}
    odd_ones = [
        {"name": None},
        {"name": ""},
        {"tags": ['a,"b"']},
        {"tags": []},
        {"additionalFields": {"a": Decimal("1.000000000000000000001")}},
        {"lead": None},
        {"lead": {"uid": "bob"}},
    ]
    teams = [full | odd | {"uid": str(n)} for n, odd in enumerate([{}, *odd_ones])]
    write(graph, *({"org_Team": team} for team in teams))
    with pytest.raises(GraphferryError, match="Rows of org_Team refer to it"):
        write(graph, {"org_Employee__Deletion": {"where": {"uid": "bob"}}})
    write(graph, *({"org_Team__Deletion": {"where": where}} for where in odd_ones))
    assert graph.column("org_Team", "uid") == ["0"]


def test_a_row_that_only_the_server_refuses_is_skipped(reference):
    graph = reference.graph()
    reference.sql(graph, """alter table "org_Employee" add check (level <> 13)""")
    staff = [{"org_Employee": {"uid": f"e{n}", "level": n}} for n in range(20)]
    output = write(graph, *staff, invalid_record_strategy="SKIP", rejects_file="rejects.jsonl")
    assert output.code == 3
    assert set(graph.column("org_Employee", "level")) == set(range(20)) - {13}
    assert (
        decode(Path("rejects.jsonl").read_text())["record"]["data"]["org_Employee"]["level"] == 13
    )
