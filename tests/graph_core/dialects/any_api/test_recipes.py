"""The commands of docs/copy/recipes.md, with only the server's address changed."""

import json
import re
import shlex
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.support import github
from tests.support.limited_apis import GitHub, connection
from tests.support.postgraphile import PostGraphile, pagila_database
from tests.support.programs import ROOT, graphferry

pytestmark = pytest.mark.outside


def follow(recipe, address, *more):
    page = (ROOT / "docs/copy/recipes.md").read_text().replace("\\\n", "")
    section = page.split(f"\n## {recipe}\n")[1].split("\n## ")[0]
    for name, query in re.findall(r"(?s)as `(\w+\.graphql)`:\s+```graphql(.*?)```", section):
        Path(name).write_text(query)
    for command in re.findall(r"(?m)^\$ graphferry (.*)", section):
        graphferry(*shlex.split(re.sub(r"graphql\+\S+", address, command)), *more)


def select(file, statement):
    with closing(sqlite3.connect(file)) as database:
        return sorted(database.execute(statement))


def test_github(stack):
    server, asked_since = GitHub(stack, 0), []
    comments = [{"id": f"C{n:03}", "body": f"No. {n}", "createdAt": "2020"} for n in range(120)]
    issues = [
        {"id": f"I{n:03}", "number": n, "title": "", "state": "OPEN", "__typename": "Issue"}
        | {"updatedAt": "2000-01-01T00:00:00Z", "author": {"__typename": "Bot", "login": "bot"}}
        | {"labels": connection([]), "comments": connection(comments if n == 7 else [])}
        for n in range(60)
    ]

    def listed(info, filterBy, **paging):  # noqa: N803
        asked_since.append(since := filterBy.get("since"))
        return connection([i for i in issues if i["updatedAt"] >= (since or "")])(info, **paging)

    server.schema, server.now = github.schema(), datetime.now(UTC).timestamp()
    server.root = {
        "repository": {"issues": listed, "id": "R", "__typename": "Repository"},
        "node": lambda _, **given: next(i for i in issues if i["id"] == given["id"]),
    }
    # The stand-in would take long to answer an introspection of so large a schema.
    flags = ("--src.graphql_schema", f"@{github.schema_file('json')}")
    address = f"graphql+{server.endpoint['graphql_url']}"
    follow("GitHub", address, *flags)
    found = dict(select("github.db", "select number, comments from Issue"))
    assert list(found) == list(range(60))
    assert [c["body"] for c in json.loads(found[7])["nodes"]] == [c["body"] for c in comments]

    asked_since.clear()
    issues[3] |= {"title": "Edited", "updatedAt": datetime.now(UTC).isoformat()}
    follow("GitHub", address, *flags)
    assert select("github.db", "select number from Issue where title = 'Edited'") == [(3,)]
    assert asked_since[-1]


@pytest.mark.parametrize("version", [4, 5])
def test_postgraphile(version):
    follow("PostGraphile", PostGraphile(version, database := pagila_database()).address)
    assert select("pagila.db", "select title from Film") == sorted(
        database.sql("select title from film")
    )
    arrived = [
        (country, city["city"], address["address"])
        for country, cities in select(
            "countries.db", "select country, citiesByCountryId from Country"
        )
        for city in json.loads(cities)["nodes"]
        for address in city["addressesByCityId"]["nodes"]
    ]
    joined = "country join city using (country_id) join address using (city_id)"
    assert sorted(arrived) == sorted(database.sql(f"select country, city, address from {joined}"))
