"""The judge is Mermaid's own parser."""

import json

import pytest

import graphferry
from graphferry.inspection.report import FieldReport, InspectReport, Link, ModelReport
from tests.support.graphs import KEY
from tests.support.installed import JSDOM, MERMAID, from_npm, shell

PARSE = """
const [mermaidFile, jsdomFolder, text] = process.argv.slice(1);
globalThis.window = new (require(jsdomFolder).JSDOM)().window;
import(mermaidFile).then(async ({ default: mermaid }) => {
  await mermaid.parse(text);
  const { db } = await mermaid.mermaidAPI.getDiagramFromText(text);
  const entities = [...db.getEntities().values()];
  const name = (id) => entities.find((it) => it.id === id).label;
  console.log(JSON.stringify([
    Object.fromEntries(entities.map((it) => [it.label, it.attributes.map((a) => a.name)])),
    db.getRelationships().map((it) => [name(it.entityA), it.roleA, name(it.entityB)]),
  ]));
});
"""
pytestmark = pytest.mark.outside


def parsed(report):
    modules = from_npm(MERMAID) / "mermaid/dist/mermaid.core.mjs", from_npm(JSDOM) / "jsdom"
    said = shell("node", "-e", PARSE, *modules, graphferry.to_mermaid(report))
    assert '_"' not in said  # When Mermaid draws `_a_`, it gives an italic a.
    return json.loads(said.replace("\u2060", "").replace("\uff3f", "_"))


def test_a_graph_and_one_of_its_models(src):
    repository = {"name": "api", "organization": {"source": "Git", "uid": "acme"}}
    src.insert("vcs_PullRequest", {"number": 1, "repository": repository})
    links = [
        ["vcs_PullRequest", "repository", "vcs_Repository"],
        ["vcs_Repository", "organization", "vcs_Organization"],
    ]
    entities, edges = parsed(graphferry.inspect(src.address, api_key=KEY))
    assert (entities["vcs_PullRequest"], len(entities), edges) == (
        ["number", "repository"],
        3,
        links,
    )
    entities, edges = parsed(graphferry.inspect(src.address, "vcs_Repository", api_key=KEY))
    assert ("topics" in entities["vcs_Repository"], sorted(edges)) == (True, links)


def test_names_that_are_mermaids_words_or_markup_stay_names():
    names = ["end", "style", "class", "to", "one", "pk", "FK", "_a_", "direction", "tb", "accTitle"]
    names += ['a"]\n%%{init: {}}%%<b>']
    fields = {name: FieldReport(other) for name, other in zip(names, ["[x]", *names], strict=False)}
    models = {n: ModelReport(1, names, fields, [Link([n], "end")], [], []) for n in names}
    models["keyless"] = ModelReport(None, [], fields, [], [], [])

    entities, edges = parsed(InspectReport(models=models, empty=[], views=[]))

    names[-1] = "".join(c if c.isalpha() else "\ufffd" for c in names[-1])
    assert entities == dict.fromkeys(names, names) | {"keyless": []}
    assert edges == [[name, name, "end"] for name in names]
