import json
import os
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

import graphferry
from graphferry import ConfigError, CopyOptions, jobs, project
from graphferry.runner.address import parse_address
from tests.support.gateway import Gateway
from tests.support.graphs import KEY
from tests.support.programs import ROOT

FILE = Path("graphferry.yaml")
SCHEMA = json.loads((ROOT / "specs/project.json").read_text())
WHOLE = """\
graphs:
  prod:
    url: http://127.0.0.1:9/graphs/default
    key: ${PROD_KEY}
    headers: {Authorization: "Bearer ${TOKEN}", X-Version: "2"}
    protected: true
  staging: {url: data/staging.db}
jobs:
  nightly: &nightly {from: prod, to: staging, subset: api.yaml, mask: [a.yaml, ~/b.yaml], jobs: 2}
  weekly: {<<: *nightly, verify: true, mask_key: "${MASK_KEY}", map_origin: {auth: feed}}
"""


def arguments(job="j", **keywords):
    return jobs.arguments_of(jobs.find(), job, keywords)


def test_a_name_gives_the_address_key_headers_and_proxy(src, proxy_to, monkeypatch):
    proxy = proxy_to(src)
    monkeypatch.setenv("PROD_KEY", KEY)
    monkeypatch.setenv("SRC_API_KEY", "another-graphs-key")
    FILE.write_text(
        f"graphs:\n  prod:\n    url: {proxy.graph.address}\n    key: ${{PROD_KEY}}\n"
        "    headers: {X-Version: 1.10}\n"
        '  far: {url: "${UNSET_URL}", key: "${UNSET_KEY}"}\n'
    )
    assert "vcs_User" in graphferry.check("prod").models
    assert {request.headers["x-version"] for request in proxy.requests} == {"1.10"}
    with pytest.raises(ConfigError, match=r"line 6: \$\{UNSET_URL\} is used, but"):
        graphferry.check("far")


def test_a_graph_behind_a_private_ca_is_reached_from_another_folder(src, stack, monkeypatch):
    gate = Gateway(stack, src.address)
    Path("ca.pem").write_text(gate.ca_file.read_text())
    FILE.write_text(
        f'graphs:\n  g: {{url: "{gate.address}", key: "${{KEY}}", ca_file: ca.pem,\n'
        '    headers: {X-Gate: "Pass ${GATE}"}}'
    )
    monkeypatch.setenv("KEY", KEY)
    monkeypatch.setenv("GATE", gate.token)
    src.insert("vcs_User", {"source": "Git", "uid": "ann"})
    Path("sub").mkdir()
    monkeypatch.chdir("sub")
    assert graphferry.check("g", dst=True).populated == ("vcs_User",)
    assert "vcs_User:" in graphferry.suggest_mask("g")
    assert graphferry.inspect("g").models["vcs_User"].rows == 1
    source = {"platform": "graph", "address": "g", "model": "vcs_User"}
    report = graphferry.migrate({"source": source, "destination": {"platform": "console"}})
    assert report.migrations[0].rows == 1


def test_a_config_overrides_a_graphs_settings_which_then_need_no_variable(monkeypatch):
    monkeypatch.setenv("PASSWORD", "s3cret")
    FILE.write_text(
        'graphs:\n  g: {url: "http://127.0.0.1:9/graphs/g", key: "${A}", max_retries: 1,\n'
        '    proxy_url: "http://me:${PASSWORD}@127.0.0.1:9", headers: {X-A: "${B}", X-B: b}}\n'
    )
    given = {"headers": {"x-a": "a"}, "edition_configs": {"api_key": "mine", "max_retries": 2}}
    assert parse_address("g", "destination", given).endpoint == {
        "api_url": "http://127.0.0.1:9",
        "graph": "g",
        "api_key": "mine",
        "max_retries": 2,
        "proxy_url": "http://me:s3cret@127.0.0.1:9",
        "headers": {"x-a": "a", "x-b": "b"},
    }


def test_paths_start_from_the_file_and_those_of_keywords_from_the_working_folder(monkeypatch):
    FILE.write_text(WHOLE + "  j: {from: a.db, to: ~/b.db, dst_config: {rejects_file: r.jsonl}}\n")
    home = Path.cwd()
    monkeypatch.setenv("HOME", "/home/ann")
    monkeypatch.setenv("MASK_KEY", "k" * 16)
    Path("deep/er").mkdir(parents=True)
    monkeypatch.chdir("deep/er")
    assert project.resolve("staging") == f"{home}/data/staging.db"
    assert project.resolve("./staging") == "./staging"
    assert arguments("weekly", subset="here.yaml", verify=False) == {
        "src": "prod",
        "dst": "staging",
        "subset": "here.yaml",
        "mask": [f"{home}/a.yaml", "/home/ann/b.yaml"],
        "jobs": 2,
        "verify": False,
        "mask_key": "k" * 16,
        "map_origin": {"auth": "feed"},
    }
    assert arguments() == {
        "src": f"{home}/a.db",
        "dst": "/home/ann/b.db",
        "dst_config": {"rejects_file": f"{home}/r.jsonl"},
    }


def test_the_file_can_be_named_and_may_end_in_yml(monkeypatch):
    Path("other.yaml").write_text("graphs: {g: {url: other.db}}")
    Path("graphferry.yml").write_text("graphs: {g: {url: near.db}}")
    assert Path(project.resolve("g")).name == "near.db"
    FILE.write_text("graphs:")
    with pytest.raises(ConfigError, match=r"has both graphferry.yaml and graphferry.yml"):
        project.resolve("g")
    monkeypatch.setenv("GRAPHFERRY_PROJECT", "other.yaml")
    assert Path(project.resolve("g")).name == "other.db"


def test_a_name_does_not_take_the_place_of_a_local_graph(src):
    FILE.write_text("graphs: {backup: {url: 'http://127.0.0.1:9/graphs/g'}}")
    Path("backup").touch()
    assert project.resolve("backup") == "http://127.0.0.1:9/graphs/g"
    Path("backup").write_bytes(src.path.read_bytes())
    assert "vcs_User" in graphferry.check("backup").models
    with project.using(jobs.find()):
        assert project.resolve("backup") == "http://127.0.0.1:9/graphs/g"


def test_a_file_that_a_stranger_left_in_a_public_folder_is_ignored(monkeypatch):
    FILE.write_text("graphs: {g: {url: g.db}}")
    Path.cwd().chmod(0o1777)
    assert project.named_graph("g")
    found = FILE.lstat()
    strangers = os.stat_result((*found[:4], found.st_uid + 1, *found[5:]))
    monkeypatch.setattr(Path, "lstat", lambda _: strangers)
    assert project.current() is None
    Path.cwd().chmod(0o770)  # A team's folder.
    assert project.named_graph("g")


def test_text_stays_text_and_a_variable_can_give_a_number(monkeypatch):
    monkeypatch.setenv("N", "7")
    FILE.write_text(
        'jobs:\n  j: {from: a.db, to: b.db, origin: 1.10, keep_origin: [true, "$${N}"],\n'
        '    max_delete: "${N}", mirror: yes, src_config: {page_size: 5}}'
    )
    given = arguments()
    options = CopyOptions(**{name: given[name] for name in given.keys() - {"src", "dst"}})
    assert (options.origin, options.keep_origin) == ("1.10", ("true", "${N}"))
    assert (options.max_delete, options.mirror, options.src_config) == (7, True, {"page_size": 5})


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("graph:\n  g: {}", "line 1: there is no key graph here. Did you mean graphs?"),
        ("graphs:\n  g:\n    url: a.db\n    protect: true", "line 4: .* Did you mean protected?"),
        ("graphs:\n  g:\n    url: a.db\n    protected:", "line 4: protected has no value"),
        ("graphs:\n  g:\n    url: a.db\n    protected: ture", "line 4: protected: .*boolean"),
        ("graphs:\n  g: {url: a.db, protected:true}", "line 2: .* Put a space after the colon"),
        ("graphs:\n  g: {protected: true}", "line 2: url is required"),
        ("graphs:\n  g: a.db", "line 2: expected keys with their values"),
        ("graphs:\n  a.db: {url: b.db}", "line 2: a.db cannot be a name"),
        ("graphs:\n  g: {url: a.db}\n  g: {url: b.db}", "line 3: g is given twice"),
        ("graphs:\n  g: {url: a.db, key: ${KEY}}", "line 2: .* a variable needs quotes"),
        ("graphs:\n  - g", "line 1: expected names with their settings"),
        ("jobs:\n  j:\n    from: a.db", "line 2: to is required"),
        ("jobs:\n  j:\n    from: a.db\n    to: b.db\n    mask:", "line 5: mask has no value"),
        ("jobs:\n  j:\n    from: a.db\n    to: b.db\n    models: []", "line 5: models has no val"),
        ("jobs:\n  j:\n    from: a.db\n    to: b.db\n    jobs: 0", "line 5: jobs: .*greater"),
        ("jobs:\n  j:\n    from: a.db\n    max-delete: 1", "line 4: .* Did you mean max_delete?"),
        ("jobs:\n  j:\n    from: a.db\n    to: ${UNSET}", r"line 4: \${UNSET} is used, but"),
        (
            "graphs: {prod: {url: a.db}}\njobs:\n  j:\n    from: prdo\n    to: b.db",
            "line 4: there is no graph prdo. Did you mean prod?",
        ),
        (
            "graphs:\n  g:\n    url: a.db\n    headers: {A: é}\njobs: {j: {from: g, to: b.db}}",
            "line 4: the value of a has a character that is not ASCII",
        ),
        (
            "graphs:\n  g:\n    url: http://127.0.0.1:9\njobs: {j: {from: g, to: b.db}}",
            "line 3: http://127.0.0.1:9 is not the address of a graph",
        ),
    ],
)
def test_a_fault_is_named_with_its_line(text, fault):
    FILE.write_text(text)
    with pytest.raises(ConfigError, match=f"^graphferry.yaml, {fault}"):
        graphferry.run("j")


@pytest.mark.parametrize(
    "line",
    [
        "key: hunter22",
        "key: 123456789",
        'key: "${PREFIX}hunter22"',
        "key: $hunter22",
        "api_key: hunter22",
        "headers: {Authorization: Bearer hunter22}",
        "headers: {X-API-Key: hunter22}",
        "headers: {x-hasura-admin-secret: hunter22}",
        "headers: {Cookie: session=hunter22}",
        "proxy_url: http://me:hunter22@127.0.0.1:9",
        "mask_key: hunter22",
        "master: sc://127.0.0.1:9/;token=hunter22",
        "dst_config: {edition_configs: {hasura_admin_secret: hunter22}}",
    ],
)
@pytest.mark.parametrize("section", ["graphs", "jobs"])
def test_a_literal_secret_is_refused_and_not_quoted(section, line):
    FILE.write_text(f"{section}:\n  unused:\n    {line}\n")
    with pytest.raises(ConfigError, match=r"line 3: .* holds a secret in plain text") as raised:
        graphferry.check("prod")
    assert not re.search("hunter22|123456789", str(raised.value))


def test_the_json_schema_takes_a_good_file_and_every_option_but_no_literal_key():
    jsonschema.validate(yaml.safe_load(WHOLE), SCHEMA)
    assert SCHEMA["$defs"]["Job"]["properties"].keys() == {"from", "to", *CopyOptions.model_fields}
    for good, bad in (("${PROD_KEY}", "abc"), ("protected", "protect"), ("from: prod, ", "")):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(yaml.safe_load(WHOLE.replace(good, bad)), SCHEMA)
