import json
from contextlib import closing

import pytest

import graphferry
from tests.support import pagila
from tests.support.graphs import KEY, decode
from tests.support.hasura.server import SECRET, serve
from tests.support.postgraphile import Database, PostGraphile
from tests.support.proxy import Reply
from tests.support.v1.sample import fill
from tests.support.v1.server import V1Server

ACME = {"source": "Git", "uid": "acme"}
WILD = "[red]a\x1b[2J\x9b\u202e\nb :tada:"


@pytest.fixture
def filled(src, monkeypatch):
    monkeypatch.setenv("FAROS_API_KEY", KEY)
    repositories = [{"name": n, "organization": ACME, "size": 2**63 - 1} for n in "abcde"]
    src.insert("vcs_Repository", *(row | {"description": WILD} for row in repositories))
    return src


def test_the_models_that_have_rows_take_one_request_beside_the_schema(filled, proxy_to, cli):
    proxy = proxy_to(filled)
    found = json.loads(cli("inspect", proxy.graph.address, "--json").stdout)
    assert {name: (model["rows"], model["key"]) for name, model in found["models"].items()} == {
        "vcs_Organization": (1, ["source", "uid"]),
        "vcs_Repository": (5, ["name", "organization"]),
    }
    link = {"fields": ["organization"], "model": "vcs_Organization"}
    assert found["models"]["vcs_Repository"]["references"] == [link]
    assert set(found["empty"]) == filled.schema.models.keys() - found["models"].keys()
    assert len(proxy.sent("^query (count|exists|read)")) == 1


def test_without_counts_it_still_tells_which_models_have_rows(filled, proxy_to, cli):
    proxy = proxy_to(filled)
    proxy.on("^query count", Reply(body={"errors": [{"message": "not allowed"}]}))
    lines = [line.split()[:2] for line in cli("inspect", proxy.graph.address).stdout.splitlines()]
    assert lines[2:5] == [["vcs_Organization", "?"], ["vcs_Repository", "?"], ["2", "models"]]


def test_first_rows_are_exact_and_no_more_are_read(filled, proxy_to, cli):
    proxy = proxy_to(filled)
    said = cli("inspect", proxy.graph.address, "vcs_Repository", "--rows", 2, "--json").stdout
    rows = decode(said)["models"]["vcs_Repository"]["first_rows"]
    values = [(row["organization"], row["size"], row["description"]) for row in rows]
    assert values == [(ACME, 2**63 - 1, WILD)] * 2
    assert [2 in it.variables.values() for it in proxy.sent("^query read")] == [True]


def test_a_value_cannot_drive_the_terminal(filled, cli):
    said = cli("inspect", filled.address, "vcs_Repository").stdout
    assert said.count(r'"[red]a\u001b[2J\x9b\u202e\nb :tada:"') == 3
    assert said.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("words", "code", "reason"),
    [
        (["vcs_Repo"], 1, "Did you mean vcs_Repository?"),
        (["--rows", "1001"], 2, "--rows takes 0 to 1,000"),
        (["--rows=-1"], 2, "--rows takes 0 to 1,000"),
        (["--json", "--diagram"], 2, "--diagram cannot be used with --json"),
        (["--dst.graph", "x"], 2, "start with --src."),
    ],
)
def test_bad_input_is_explained(filled, cli, words, code, reason):
    assert reason in cli("inspect", filled.address, *words, expect=code).stderr


def test_v1_has_rows_but_no_counts(stack):
    v1 = fill(stack.enter_context(closing(V1Server())).graph())
    found = graphferry.inspect(v1.address, "vcs_PullRequest", api_key=v1.endpoint["api_key"])
    [model] = found.models.values()
    assert (model.rows, sorted(row["number"] for row in model.first_rows)) == (None, [1, 2])


@pytest.mark.outside
def test_pagilas_keys_references_and_views(stack):
    rows = "; insert into language (name) values ('Welsh'); create table log (line text)"
    hasura = serve(stack, pagila.schema() + rows + "; insert into log values ('a'), ('a')")
    found = graphferry.inspect(hasura.address, rows=1, api_key=SECRET)
    assert {name: (m.rows, m.key, len(m.first_rows)) for name, m in found.models.items()} == {
        "language": (1, ["language_id"], 1),
        "log": (2, [], 0),
    }
    referrers = {(link.model, *link.fields) for link in found.models["language"].referrers}
    assert referrers == {("film", "language_id"), ("film", "original_language_id")}
    assert "film_list" in found.views


@pytest.mark.outside
def test_any_api_with_a_list_that_has_no_key(cli):
    tables = """
        create table shop (id int primary key); insert into shop values (1), (2);
        create table visit (note text); insert into visit values ('a')
    """
    address = PostGraphile(4, Database("inspect", tables)).address
    found = graphferry.inspect(address)
    assert {name: model.rows for name, model in found.models.items()} == {"Shop": 2}
    assert "Visit cannot be read without a query: it has no key" in cli("inspect", address).stdout
