"""The dialect and its stand-in, held to Faros's schemas, clients and guide."""

import fcntl
import json
import random
import re
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from graphql import build_client_schema, print_schema

from destination_graph.records.v1 import V1Records
from graph_core.dialects.endpoint import Endpoint
from graph_core.dialects.interface import Span
from tests.support.graphs import KEY
from tests.support.programs import graphferry, read, run
from tests.support.reference import shared_file
from tests.support.v1.random_rows import fill_at_random
from tests.support.v1.sample import ACME, ANN, API, GHOST, TIME, commit, copy, fill, packed
from tests.support.v1.schemas import SDL, entry_schema, is_model
from tests.support.v1.server import V1Server
from tests.support.v1.store import Avro

pytestmark = pytest.mark.outside

CLIENTS = ("faros-js-client@0.2.48", "faros-feeds-sdk@1.6.0")


def data(name):
    return json.loads(shared_file(f"data/{name}").read_text())


@pytest.fixture(scope="module")
def types():
    return build_client_schema(data("faros-v1-introspection.json")["data"])


@pytest.fixture(scope="module")
def published(types):
    """Both of Faros's schemas as they are. The entry schema is a year older, and has less."""
    with closing(V1Server(types, data("faros-v1-entry-schema.json"))) as server:
        yield server


@pytest.fixture(scope="module")
def canonical(types, published):
    """Faros's GraphQL schema, with an entry schema derived from it."""
    v2 = data("faros-v2-schema-document.json")
    keys = {
        name: list(published.avro.fields(f"{name}__Key"))
        if name in published.avro.named
        else [v2["references"][name].get(k, {}).get("field", k) for k in v2["primaryKeys"][name]]
        for name, kind in types.type_map.items()
        if is_model(kind)
    }
    with closing(V1Server(types, entry_schema(types, keys))) as server:
        yield server


@pytest.fixture(scope="module")
def faros():
    shared_file("data")
    home = Path(tempfile.gettempdir(), "faros-v1-clients")
    home.mkdir(exist_ok=True)
    with (home / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (home / "node_modules/.package-lock.json").exists():
            install = "npm", "install", "--prefix", home, "--ignore-scripts", "--no-audit"
            subprocess.run([*install, "--silent", *CLIENTS], check=True)

    def ask(action, graph, **job):
        place = {"url": graph.endpoint["api_url"], "key": KEY, "graph": graph.name}
        text = json.dumps(job | place | {"action": action}).encode()
        script = Path(__file__).with_name("faros_clients.js")
        done = run("node", script, stdin=text, env={"NODE_PATH": str(home / "node_modules")})
        return json.loads(done.stdout)

    return ask


def test_derived_entry_schemas_agree_with_the_published_one(published, canonical):
    def shape(avro: Avro, kind):
        held = avro.defined(kind)
        items = "items" in held and shape(avro, held["items"])
        return type(kind) is list, held["type"], held.get("name"), held.get("logicalType"), items

    models = [branch["name"] for branch in published.avro.entries if "__" not in branch["name"]]
    assert len(models) == 91
    for record in (f"{model}{end}" for model in models for end in ("", "__Key", "__Deletion")):
        derived = canonical.avro.fields(record)
        for name, kind in published.avro.fields(record).items():
            assert shape(canonical.avro, derived[name]) == shape(published.avro, kind), record


def test_every_published_model_is_read_written_and_deleted(published):
    """The stand-in validates each query against the one schema and each entry against the other."""
    source, target = fill_at_random(published.graph(), random.Random(1), rows=2), published.graph()
    copy(source, target, reading={"result_model": "Nested"})
    assert target.dump() == source.dump()
    assert len({node.model for node in target.nodes.values() if node.origin}) == 91
    gone = next(node for node in target.of("tms_TaskAssignment"))
    commit(target, {"tms_TaskAssignment__Deletion": {"where": {"id": gone.id}}})
    assert target.nodes.keys() == source.nodes.keys() - {gone.id}


def test_every_generated_query_is_valid_and_its_records_name_their_model(canonical):
    graph = Endpoint.parse(canonical.graph().endpoint).open()
    records = V1Records(graph.schema)
    assert len(graph.schema.models) == 119
    for name, model in graph.schema.models.items():
        scan = graph.scan(model)
        assert list(scan.pages(Span())) == []
        assert records.unnested(scan.nested({})) == {name: [{}]}


def test_faros_s_clients_and_ours_write_and_read_alike(faros, server):
    kind = {"category": "Group", "detail": "x"}
    entries = [
        {"vcs_Organization": ACME | {"type": kind, "name": "Acme"}},
        {"vcs_Repository": API | {"size": str(2**63 - 1), "topics": ["a"]}},
        *({"vcs_PullRequest": {"number": n, "repository": API, "author": GHOST}} for n in range(5)),
    ]
    theirs, ours = server.graph(), server.graph()
    faros("write", theirs, origin="feed", entries=entries)
    commit(ours, *entries, origin="feed")
    assert ours.revisions[0].entries == theirs.revisions[0].entries
    assert len(ours.nodes) == 8
    query = "{ vcs { pullRequests { nodes { id number author { uid } repository { size } } } } }"
    rows = [record["vcs_PullRequest"] for record in read(ours, query=query).records]
    assert faros("read", ours, query=query) == rows


def test_faros_s_adapter_and_ours_agree(faros, v1, v2):
    copy(fill(v1), v2)
    query = """{ tms { tasks { nodes { id uid points labels parent { uid } metadata { origin
        refreshedAt } statusChangelog { changedAt status { category } } } } } }"""
    changes = [{"changedAt": "2023-11-14T22:13:20.123Z", "status": {"category": "Done"}}]
    v2.insert("tms_Task", {"uid": "T-1", "statusChangelog": changes})
    output = read(v2, query=query, adapt_v1_query=True, legacy_v1_schema=packed(SDL.encode()))
    assert [r["tms_Task"] for r in output.records] == faros("adapt", v2, query=query, sdl=SDL)


def test_the_adapter_on_faros_s_pair_of_schemas(reference):
    graph = reference.graph(rows=20)
    query = """{ tms { tasks(first: 1) { nodes { uid createdAt type { category }
        statusChangelog { changedAt status { category } } } } } }"""
    schema = packed(shared_file("data/adapter-v1.graphql").read_bytes())
    [record] = read(graph, query=query, adapt_v1_query=True, legacy_v1_schema=schema).records
    row = record["tms_Task"]
    assert row["statusChangelog"] == [{"changedAt": 1700000000000, "status": {"category": "Todo"}}]
    millis = '(extract(epoch from "createdAt") * 1000)::bigint::text'
    asked = f"""select {millis} as at from "tms_Task" where uid = '{row["uid"]}'"""
    assert reference.sql(graph, asked) == [{"at": row["createdAt"]}]


def test_the_reference_sample_goes_to_v1_and_back(reference, canonical):
    source, v1, back = reference.graph(rows=200), canonical.graph(), reference.graph()
    command, env = ("copy", source.address, v1.address), {"SRC_API_KEY": reference.key}
    told = graphferry(*command, env=env, expect=1).stderr
    assert "Fields that it lacks: vcs_Commit.diffStats.\n" in told
    reference.sql(source, 'update "vcs_Commit" set "diffStats" = null')
    # V2 holds embedded times in two forms, and V1 gives back the one that Faros's writers use.
    as_text = """replace("statusChangelog"::text, '1700000000000', '"2023-11-14T22:13:20.000Z"')"""
    reference.sql(source, f'update "tms_Task" set "statusChangelog" = {as_text}::jsonb')
    graphferry(*command, env=env)
    copy(v1, back)
    assert reference.assert_equal(source, back) > 900
    assert sorted(v1.committed) == ["github", "hr", "jira"]


@pytest.fixture
def guide(canonical):
    """Runs blocks of the guide with our name, quoted variables and no Markdown escapes."""
    text = shared_file("guides/copying-graphs.txt").read_text()
    text = re.sub(r"\\([_\[])", r"\1", text).replace("./airbyte-local.sh", "graphferry")
    text = re.sub(r"(--[\w.]+) (\$\w+)", r'\1 "\2"', text)
    blocks = re.findall(r"^(?:export|graphferry).*?(?=\n\n)", text, re.DOTALL | re.MULTILINE)

    def run_blocks(*marks):
        script = "\n".join(next(block for block in blocks if mark in block) for mark in marks)
        return run("bash", "-ec", script, env={"FAROS_API_URL": canonical.url})

    canonical.graphs.clear()
    return run_blocks


@pytest.fixture
def organizations(canonical, guide):
    source, target = map(canonical.graph, ("your-source-graph", "your-destination-graph"))
    kind = {"category": "Organization", "detail": None}
    rows = {"faros-ai": "faros", "gone": "Delete me, INC"}.items()
    source.put(
        "vcs_Organization",
        *({"source": "Git", "uid": u, "name": n, "type": kind, "createdAt": TIME} for u, n in rows),
    )
    return source, target


def test_the_guide_s_rename(guide, organizations):
    guide("organizations {", "'Faros AI'", '["vcs_Organization"]')
    assert organizations[1].rows("vcs_Organization", "uid", "name", "type") == [
        ("faros-ai", "Faros AI", {"category": "Organization", "detail": None}),
        ("gone", "Delete me, INC", {"category": "Organization", "detail": None}),
    ]


def test_the_guide_s_deletion(guide, organizations):
    source, target = organizations
    target.nodes = dict(source.nodes)
    guide("organizations {", "Delete me", '["vcs_Organization"]')
    assert target.rows("vcs_Organization", "uid") == [("faros-ai",)]
    assert len(source.nodes) == 2


def test_the_guide_s_null_assignee_into_v2(guide, canonical, reference):
    source, task = canonical.graph("your-source-graph"), {"source": "Jira", "uid": "T-1"}
    source.put("tms_Task", task | {"points": 2.5}, origin="jira")
    for assignee in (ANN, ANN | {"uid": None}):
        row = {"task": task, "assignee": assignee, "assignedAt": TIME}
        source.put("tms_TaskAssignment", row, origin="jira")
    canonical.v2 = reference.graph()
    guide("assignee.uid = null", '["*"]')
    selection = "assignedAt origin assignee { uid } task { uid points }"
    assert canonical.v2.rows("tms_TaskAssignment", selection) == [
        {
            "assignedAt": "2023-11-14T22:13:20.123+00:00",
            "origin": "jira",
            "assignee": {"uid": "ann"},
            "task": {"uid": "T-1", "points": 2.5},
        }
    ]


def test_the_guide_s_v1_query_on_v2(guide, canonical, reference, types):
    canonical.v2 = reference.graph(rows=1)
    Path("v1_schema.gql").write_text(print_schema(types))
    done = guide("export V1_SCHEMA", "users {", "adapt_v1_query")
    lines = (json.loads(line) for line in done.stdout.splitlines())
    records = [line["record"]["data"] for line in lines if line["type"] == "RECORD"]
    users = canonical.v2.rows("vcs_User", "id name email htmlUrl")
    assert sorted(records, key=json.dumps) == [{"vcs": {"users": {"nodes": [u]}}} for u in users]
    assert len(records) == 200
