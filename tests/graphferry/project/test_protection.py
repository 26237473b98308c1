import os
from pathlib import Path

import pytest
import requests

import graphferry
from graphferry import ConfigError, GraphferryError, project
from tests.support.graphs import KEY
from tests.support.programs import dst_flags, src_flags
from tests.support.toys import TOY

PROTECTED = r"The graph prod is protected \(.*graphferry.yaml, line 2\)"
USER = {"source": "Git", "uid": "ann"}


def protect(url, more=""):
    Path("graphferry.yaml").write_text(
        f'graphs:\n  prod: {{url: "{url}", protected: true{more}}}\n'
    )


# These only compare texts, and make no request.
@pytest.mark.parametrize(
    ("url", "same", "others"),
    [
        (
            "https://api.example/graphs/default",
            "HTTPS://API.Example/graphs/Default https://api.example:443/graphs/default/ "
            "http://api.example.:80/graphs/default/graphql v1+https://api.example/graphs/default "
            "graphql+https://api.example/graphs/default/graphql?phantoms=include "
            "https://api.example//graphs/x/../d%65fault",
            "https://api.example/graphs/default2 https://api.example:444/graphs/default "
            "https://eu.api.example/graphs/default https://api.example/eu/graphs/default default",
        ),
        (
            "hasura+http://localhost:9",
            "hasura+http://127.0.0.1:9/v1/graphql graphql+http://[::1]:9/v1beta1/relay "
            "http://127.1:9/v1/graphql/ http://host.docker.internal:9 http://[::ffff:7f00:1]:9",
            "hasura+http://localhost:90 http://localhost:9/graphs/default",
        ),
        (
            "graphql+https://bücher.example/api/graphql",
            "https://xn--bcher-kva.example/api/graphql/",
            "graphql+https://bücher.example/staging/graphql",
        ),
    ],
)
def test_every_spelling_of_a_url_is_protected_and_no_other(url, same, others):
    protect(url)
    assert [address for address in same.split() if not project.refusal(address)] == []
    assert [address for address in others.split() if project.refusal(address)] == []


def test_tenants_that_share_an_address_are_told_apart_by_their_ids():
    protect(url := "https://api.example/graphs/default", ", tenant_id: acme")
    assert "give both a tenant_id" in project.refusal(url)
    assert project.refusal(url, "acme")
    assert project.refusal(url, "acme-staging") is None
    protect(url)
    assert project.refusal(url, "acme-staging")


@pytest.mark.parametrize("url", ["${UNSET}", "api.example/graphs/default", "https://api.example"])
def test_a_protected_graph_whose_address_is_unknown_stops_every_write(url):
    protect(url)
    with pytest.raises(ConfigError, match=r"line 2: .* where the protected prod is"):
        project.check_unprotected("any.db")


def test_a_write_needs_no_variable_of_a_graph_that_it_cannot_be():
    server, file = "https://api.example/graphs/default", "any.db"
    for url, more, could_be, cannot_be in (
        ("https://${UNSET}/graphs/default", "", server, file),
        ("${UNSET}", ', key: "${KEY}"', server, file),
        ("${UNSET}/prod.db", "", file, server),
    ):
        protect(url, more)
        assert project.refusal(cannot_be) is None
        with pytest.raises(ConfigError, match="where the protected prod is"):
            project.refusal(could_be)


def test_a_faulty_file_stops_a_write_only_if_it_may_protect_a_graph():
    Path("graphferry.yaml").write_text("vcs_User: {email: email}")
    Path("graphferry.yml").write_text("graphs: {a: [")
    assert project.refusal("any.db") is None
    Path("graphferry.yml").write_text("graphs: {a: {url: any.db, protcted: true}}")
    with pytest.raises(ConfigError, match="Did you mean protected"):
        project.refusal("any.db")


def test_no_command_writes_a_protected_file_by_any_path(src, tmp_path_factory, monkeypatch):
    graphferry.create_sample("prod.db")
    protect("prod.db")
    Path("link.db").symlink_to("prod.db")
    os.link("prod.db", "hard.db")
    Path("vcs_User.csv").write_text("source,uid\nGit,ann\n")
    file, before = Path("prod.db").absolute(), Path("prod.db").read_bytes()
    monkeypatch.setenv("HOME", str(file.parent))
    rows = {"platform": "filesystem", "path": "vcs_User.csv", "fileformat": "csv"}

    def migrate(**destination):
        graphferry.migrate({"source": rows, "destination": destination})

    spellings = ("prod", "prod.db", f"../{file.parent.name}/prod.db", "~/prod.db", file)
    for call in (
        *(lambda to=to: graphferry.copy(src.path, to) for to in (*spellings, "link.db", "hard.db")),
        lambda: graphferry.copy(src.path, "new.db", report="hard.db"),
        lambda: graphferry.copy(src.path, "new.db", state="prod.db"),
        lambda: graphferry.copy(src.path, "new.db", dst_config={"rejects_file": "~/prod.db"}),
        lambda: graphferry.load("vcs_User.csv", "link.db"),
        lambda: graphferry.salvage(src.path, "prod"),
        lambda: graphferry.spoil_sample("prod.db"),
        lambda: migrate(platform="graph", address="prod", model="vcs_User"),
        lambda: migrate(platform="sqlite", path="link.db", table="people"),
        lambda: graphferry.migrate({}, report="prod.db"),
    ):
        with pytest.raises(GraphferryError, match=PROTECTED):
            call()
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    with pytest.raises(ConfigError, match=PROTECTED):
        graphferry.copy(src.path, file)
    assert file.read_bytes() == before


def test_a_protected_server_gets_no_request_from_any_writer(src, dst, proxy_to, cli, monkeypatch):
    proxy = proxy_to(dst)
    url = proxy.graph.address
    protect(url)
    monkeypatch.setenv("DST_API_KEY", KEY)
    Path("job.yaml").write_text("tasks: [{name: a, mutation: 'mutation { a }'}]")
    Path("m.graphql").write_text("mutation { a }")
    for words in (
        ("copy", src.path, "prod", "--mirror"),
        ("copy", src.path, f"{url}/graphql", "--create"),
        ("copy", src.path, f"graphql+{url}/graphql", "--mutation", "m.graphql"),
        ("import", "job.yaml", "--url", f"{url}/graphql"),
        (*src_flags(src), *dst_flags(proxy.graph)),
        (*src_flags(src), *dst_flags(proxy.graph, TOY), "--dst.dry_run", "true"),
    ):
        assert "The graph prod is protected" in cli(*words, expect=1).stderr, words
    assert proxy.requests == []


@pytest.mark.slow
def test_a_protected_graph_can_be_read_compared_and_planned_for(src, dst):
    src.insert("vcs_User", USER)
    protect(dst.path)
    assert graphferry.copy(src.path, "prod", dry_run=True).plan.insert == 1
    assert graphferry.diff(src.path, "prod").missing == 1
    assert graphferry.copy("prod", "backup.db").exit_code == 0
    assert dst.dump() == {}


def test_a_protected_graph_is_served_for_reading_only():
    graphferry.create_sample("prod.db")
    protect("prod.db")
    with graphferry.serve("prod") as served:

        def post(query):
            url, key = f"{served.address}/graphql", {"authorization": served.key}
            return requests.post(url, json={"query": query}, headers=key, timeout=60)

        refused = post("mutation { delete_vcs_Commit(where: {}) { affected_rows } }")
        assert (refused.status_code, "prod is protected" in refused.text) == (405, True)
        assert len(post("{ vcs_Commit { sha } }").json()["data"]["vcs_Commit"]) == 2000
