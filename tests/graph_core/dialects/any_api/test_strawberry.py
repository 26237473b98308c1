"""A real Strawberry server, over TLS from a private CA and with a Bearer token."""

import sqlite3
from contextlib import chdir, closing
from pathlib import Path

import pytest

from tests.support import servers
from tests.support.certificates import private_ca
from tests.support.installed import STRAWBERRY, from_pypi
from tests.support.programs import ROOT, Output, graphferry

pytestmark = pytest.mark.outside

TOKEN = "berry-token-81c4"


@pytest.fixture(scope="module")
def server():
    def start(folder):
        with chdir(folder):
            ca_file, own = private_ca()
        python, port = from_pypi(*STRAWBERRY) / "python", servers.free_port()
        command = [python, "-P", ROOT / "tests/support/strawberry_app.py", port, own, TOKEN]
        servers.launch(folder, command, port=port)
        return f"graphql+https://127.0.0.1:{port}/graphql", str(ca_file)

    return servers.shared("strawberry", start)


def select(statement):
    with closing(sqlite3.connect("books.db")) as file:
        return sorted(file.execute(statement))


def test_the_whole_api_is_copied_with_the_key_as_a_bearer_token(server):
    address, ca_file = server
    flags = ("--src.ca_file", ca_file, "--verify")
    graphferry("copy", address, "books.db", *flags, env={"SRC_API_KEY": TOKEN})
    assert select("select name from Author") == [("Zoë 0",), ("Zoë 1",)]
    assert select("select title, json_extract(price, '$') from Book") == sorted(
        (f"Book {n}", f"{n}.10") for n in range(350)
    )


def test_nested_connections_are_read_with_a_header_from_a_variable(server):
    address, ca_file = server
    Path("query").write_text("{ authors { edges { node { name books { edges { node { title }}}}}}}")
    flags = ("--src.ca_file", ca_file, "--src.headers.Authorization", "Bearer ${BERRY}")
    url = ("--src.graphql_url", address.removeprefix("graphql+"), "--src.result_model", "Flat")
    source = (
        "--src",
        "farosai/airbyte-faros-graphql-source",
        "--src.query",
        "@query",
        "--src-only",
    )
    done = graphferry(*source, *url, *flags, "--raw-messages", env={"BERRY": TOKEN})
    authors = [record["Author"] for record in Output.parse(done.stdout).records]
    assert {a["name"]: [e["node"]["title"] for e in a["books"]["edges"]] for a in authors} == {
        f"Zoë {first}": [f"Book {n}" for n in range(first, 350, 2)] for first in range(2)
    }


def test_check_says_which_of_the_two_is_missing(server):
    address, ca_file = server
    key = {"SRC_API_KEY": TOKEN}
    assert "set ca_file" in graphferry("check", address, env=key, expect=1).stderr
    assert "401" in graphferry("check", address, "--src.ca_file", ca_file, expect=1).stderr
    assert "2 models" in graphferry("check", address, "--src.ca_file", ca_file, env=key).stdout
