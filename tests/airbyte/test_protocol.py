import ast
import json
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
import yaml

from graph_core.airbyte.messages import trace
from tests.support.programs import ROOT, read, write
from tests.support.toys import TOY

CONNECTORS = [("source", "source_graphql"), ("destination", "destination_graph")]


def stream_state(name, at):
    described = {"stream_descriptor": {"name": name}, "stream_state": {"at": at}}
    return {"type": "STREAM", "stream": described}


GLOBAL = {"type": "GLOBAL", "global": {"shared_state": {"lsn": 2**62}, "stream_states": []}}


@pytest.mark.parametrize(
    ("emitted", "given_back"),
    [
        ([{"data": {"at": 1}}, {"type": "LEGACY", "data": {"at": 2}}], {"at": 2}),
        (
            [stream_state("a", 1), stream_state("b", 5), stream_state("a", 2)],
            [stream_state("a", 2), stream_state("b", 5)],
        ),
        ([GLOBAL], [GLOBAL]),
    ],
)
def test_each_kind_of_state_is_passed_on_whole_and_given_back(cli, emitted, given_back):
    messages = [{"type": "STATE", "state": state, "extra": 1} for state in emitted]
    flags = ("--src", TOY, "--dst", TOY, "--dst-stream-prefix", "p__", "--src.say", messages)
    assert cli(*flags).told["input"][1:] == messages
    assert cli(*flags).source_told["state"] == given_back


def test_state_is_not_kept_from_one_prefix_to_another(cli):
    state = [{"type": "STATE", "state": {"data": {"at": 1}}}]
    flags = ("--src", TOY, "--dst", TOY, "--src.say", state, "--state", "state.json")
    cli(*flags, "--dst-stream-prefix", "old__")
    assert "state" not in cli(*flags, "--dst-stream-prefix", "new__").source_told


def test_our_destination_echoes_a_state_with_the_id_and_counts_that_airbyte_adds(dst):
    state = stream_state("faros_graph", 1) | {"id": 17, "sourceStats": {"recordCount": 0}}
    assert write(dst, {"type": "STATE", "state": state}).states == [state]


def test_our_source_reports_its_stream_and_its_success_in_both_ways(src):
    src.insert("vcs_User", {"source": "GitHub", "uid": "ada"})
    messages = read(src).messages
    traces = [m["trace"].get("stream_status") for m in messages if m["type"] == "TRACE"]
    statuses = [status["status"] for status in traces if status]
    assert (statuses[0], statuses[-1]) == ("STARTED", "COMPLETE")
    last = [m for m in messages if m["type"] == "STATE"][-1]
    assert last["sourceStatus"] == {"status": "SUCCESS"}
    assert last["streamStatus"] == {"name": "faros_graph", "status": "SUCCESS", "recordsEmitted": 1}


def test_an_estimate_is_harmless_and_an_error_trace_fails_a_source_that_exits_0(cli):
    estimate = trace("ESTIMATE", estimate={"name": "a", "type": "STREAM", "row_estimate": 9})
    cli("--src", TOY, "--dst", TOY, "--src.say", [estimate])
    error = trace("ERROR", error={"message": "quota spent"})
    assert "quota spent" in cli("--src", TOY, "--dst", TOY, "--src.say", [error], expect=1).stderr


def members(schema):
    for name, member in schema.get("properties", {}).items():
        yield name, member
        yield from members(member)


@pytest.mark.parametrize("name", ["source-graphql", "destination-graph"])
def test_specs_have_what_airbytes_forms_need(name):
    text = (ROOT / "specs" / f"{name}.json").read_text()
    assert not re.search(r'"(\$ref|anyOf|allOf|oneOf)"', text)
    found = list(members(json.loads(text)["connectionSpecification"]))
    assert [key for key, member in found if not {"title", "order", "type"} <= member.keys()] == []
    assert dict(found)["api_key"]["airbyte_secret"] is True


@pytest.mark.parametrize(("side", "package"), CONNECTORS)
def test_metadata_and_image_labels_have_the_projects_version(side, package):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    data = yaml.safe_load((ROOT / package / "metadata.yaml").read_text())["data"]
    assert (data["connectorType"], data["dockerImageTag"]) == (side, version)
    name = data["dockerRepository"].removeprefix("localhost/")
    label = f"LABEL io.airbyte.name={name} io.airbyte.version={version}\n"
    assert label in (ROOT / f"Dockerfile.{side}").read_text()


def imports_of(path: Path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.split(".")[0]


def test_each_image_installs_what_its_connector_imports():
    distributions = packages_distributions()
    for side, package in CONNECTORS:
        files = [*(ROOT / "graph_core").rglob("*.py"), *(ROOT / package).rglob("*.py")]
        imported = {name for path in files for name in imports_of(path)}
        imported -= {*sys.stdlib_module_names, "graph_core", package, "pydantic_core"}
        needed = {distributions[name][0].lower().replace("_", "-") for name in imported}
        assert (
            needed - set(re.findall(r"[\w.-]+", (ROOT / f"Dockerfile.{side}").read_text())) == set()
        )
