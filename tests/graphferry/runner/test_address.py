from pathlib import Path

import pytest

import graphferry
from graphferry import ConfigError
from graphferry.runner import from_dotted
from graphferry.runner.address import open_graph, parse_address
from tests.support.graphs import KEY
from tests.support.hasura.server import serve as serve_hasura

HOST = "http://127.0.0.1:9"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (f"{HOST}/graphs/g/graphql", f"{HOST}/graphs/g"),
        (f"v1+{HOST}/graphs/g/graphql/", f"v1+{HOST}/graphs/g"),
        (f"{HOST}/graphs/graphql/graphql", f"{HOST}/graphs/graphql"),
        (f"{HOST}/v1/graphql", f"hasura+{HOST}"),
        (f"{HOST}/db/v1/graphql", f"hasura+{HOST}/db"),
        (f"{HOST}/graphql", f"graphql+{HOST}/graphql"),
        (f"{HOST}/api/graphql/", f"graphql+{HOST}/api/graphql/"),
    ],
)
def test_a_url_may_end_in_graphql(typed, meant, monkeypatch):
    monkeypatch.setenv("SRC_API_KEY", KEY)
    assert parse_address(typed, "source").endpoint == parse_address(meant, "source").endpoint


def test_hasuras_secret_is_not_sent_on_a_guess(monkeypatch):
    monkeypatch.setenv("HASURA_ADMIN_SECRET", KEY)
    with pytest.raises(ConfigError, match=r"may not be Hasura.* Start its address with hasura\+"):
        parse_address(f"{HOST}/v1/graphql", "source")


def test_a_graph_opens_by_its_graphql_url(src):
    with open_graph(f"{src.address}/graphql", key=KEY) as graph:
        assert graph.schema.models.keys() == src.schema.models.keys()


@pytest.mark.parametrize("name", ["FAROS_API_KEY", "DST_API_KEY", "STAGING_KEY", "DOTTED"])
def test_a_refused_key_names_its_variable(src, dst, monkeypatch, name):
    monkeypatch.setenv("SRC_API_KEY", KEY)
    monkeypatch.setenv(name, "a-wrong-key\n")
    Path("graphferry.yaml").write_text(
        f"graphs:\n  staging:\n    url: {dst.address}\n    key: ${{STAGING_KEY}}"
    )
    dotted = [("edition_configs.api_key", "${DOTTED}")] * (name == "DOTTED")
    to = "staging" if name == "STAGING_KEY" else dst.address
    with pytest.raises(ConfigError, match=f"Destination: .* refused.* It came from {name}.$"):
        graphferry.copy(src.address, to, dst_config=from_dotted(dotted, {}))


@pytest.mark.outside
def test_a_refused_admin_secret_names_its_variable(stack, monkeypatch):
    monkeypatch.setenv("HASURA_ADMIN_SECRET", "a-wrong-secret")
    hasura = serve_hasura(stack, "create table t (id int primary key)")
    with pytest.raises(ConfigError, match="It came from HASURA_ADMIN_SECRET"):
        graphferry.check(hasura.address)


def test_a_tilde_is_expanded_where_no_shell_does_it(src, cli, monkeypatch):
    (home := Path("home").absolute()).mkdir()
    monkeypatch.setenv("HOME", str(home))
    (home / "query.txt").write_text("text\n")
    assert from_dotted([("query", "@~/query.txt")], {}) == {"query": "text"}

    (home / "job.yaml").write_text(
        "tasks: [{name: a, mutation: 'mutation { delete_vcs_User(where: {}) { affected_rows } }'}]"
    )
    url, header = f"{src.address}/graphql", {"authorization": KEY}
    (home / "notes").write_text("no resume file")
    with pytest.raises(ConfigError, match=str(home / "notes")):
        graphferry.run_import("~/job.yaml", url=url, header=header, resume="~/notes")
    cli("--src", "exec:false", "--src-only", "--report=~/copy.json", expect=1)
    cli("migrate", "~/job.yaml", "--report=~/migration.json", expect=1)
    assert {"copy.json", "migration.json"} <= {path.name for path in home.iterdir()}
    assert not Path("~").exists()
