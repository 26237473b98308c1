"""Pagila, read from real PostGraphile 4 and 5, is what PostgreSQL itself holds."""

import json
import os
import re
import signal
import time
from base64 import b64decode
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pytest

from graph_core.dialects.interface import Span
from graphferry.runner.address import open_graph
from tests.support import processes, programs
from tests.support.postgraphile import PostGraphile, pagila_database

pytestmark = pytest.mark.outside
TABLES = """select relname from pg_class where relnamespace = 'public'::regnamespace
    and relkind in ('r', 'p') and not relispartition"""
QUERY = """{ allCountries(first: 9) { nodes { country
    cities: citiesByCountryId(first: 4) { edges { node { city
        addressesByCityId(first: 1) { nodes { address } } } } } } } }"""


@pytest.fixture(params=[4, 5])
def server(request):
    return PostGraphile(request.param, pagila_database())


def rows_in_file(pattern):
    """The rows of the models whose names match, as the file's own API gives them."""
    with open_graph("pagila.db") as graph:
        models = [m for name, m in graph.schema.models.items() if re.fullmatch(pattern, name)]
        return [row for m in models for page in graph.scan(m).pages(Span()) for row in page.rows]


def as_in_postgres(value, like):
    """GraphQL has decimals and times as text, and enums as names."""
    parse = {Decimal: Decimal, datetime: datetime.fromisoformat, date: date.fromisoformat}
    parse[bytes] = lambda text: bytes.fromhex(text[2:]) if text[0] == "\\" else b64decode(text)
    return parse[type(like)](value) if type(like) in parse else value


def killed_and_run_again(*arguments):
    """Kills the whole run once it has saved a position, and returns the report of the next."""
    runner = programs.start("copy", *arguments)
    while not any(
        '"after":"' in re.sub(r"\s", "", p.read_text()) for p in Path().glob(".*state.json")
    ):
        assert runner.poll() is None, runner.stderr.read()
        time.sleep(0.01)
    for pid in processes.family(runner.pid):
        os.kill(pid, signal.SIGKILL)
    runner.communicate()
    done = programs.graphferry("copy", *arguments, "--report", "report.json")
    return json.loads(Path("report.json").read_text()), done.stderr


def test_all_of_pagila_agrees_with_postgres_after_a_kill(server):
    report, said = killed_and_run_again(server.address, "pagila.db", "--src.page_size", 500)
    assert report["resumed"]
    assert "not copied: ActorInfo, " in said
    tables = [name for (name,) in server.database.sql(TABLES)]
    assert len(tables) == 15
    # PostGraphile 5 has no type for a tsvector.
    unserved = (
        {"fulltext"} if "errors" in server.query("{ allFilms { nodes { fulltext } } }") else set()
    )
    for table in tables:
        with server.database.connect() as connection:
            cursor = connection.execute(f"select * from {table}")
            names = [re.sub("_(.)", lambda m: m[1].upper(), c.name) for c in cursor.description]
            expected = [dict(zip(names, row, strict=True)) for row in cursor]
        # PostGraphile 4 lists the partitions of payment, and 5 the table itself.
        rows = rows_in_file(table.title().replace("_", "") + r"(P\d+)?")
        key = names[: 1 + ("_" in table)]
        for found, held in zip(
            *(sorted(r, key=lambda row: [row[k] for k in key]) for r in (rows, expected)),
            strict=True,
        ):
            if table == "film":
                held["rating"] = held["rating"].replace("-", "_")
            for name in held.keys() - unserved:
                assert as_in_postgres(found[name], held[name]) == held[name], (table, name)


def test_two_levels_of_nested_connections_agree_with_postgres_after_a_kill(server):
    Path("q.graphql").write_text(QUERY.replace("first: 9", "first: 2"))
    report, _ = killed_and_run_again(server.address, "pagila.db", "--query", "q.graphql")
    assert 0 < report["totals"]["read"] < 109
    found = [
        (country["country"], edge["node"]["city"], address["address"])
        for country in rows_in_file("Country")
        for edge in country["cities"]["edges"]
        for address in edge["node"]["addressesByCityId"]["nodes"]
    ]
    joined = """select country, city, address
        from country join city using (country_id) join address using (city_id)"""
    assert sorted(found) == sorted(server.database.sql(joined))
    Path("q.graphql").write_text(QUERY)
    programs.graphferry("diff", server.address, "pagila.db", "--query", "q.graphql")
