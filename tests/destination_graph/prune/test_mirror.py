import random

import pytest

from graphferry.local_graph.server import serve
from graphferry.local_graph.storage import graph_file
from source_graphql.plan import bucket_of
from tests.support.comparing import compared
from tests.support.faults import ERRORS, PAGE, add_old_users, failed_read, failed_write, user
from tests.support.graphs import KEY, Graph
from tests.support.programs import read, record, write
from tests.support.random_graphs import random_row, random_schema

MIRROR = {"overwrite": True, "mirror": True}
REMOVE = "mutation remove"
PULL = {"number": 1, "repository": {"name": "api", "organization": user("acme")}}


def everything(src, **settings):
    return read(src, overwrite=True, **settings).messages


def expression(text):
    models = {"jsonata_destination_models": ["*"]}
    return {"jsonata_expression": text, "jsonata_mode": "OVERRIDE"} | models


def users(graph):
    return graph.column("vcs_User", "uid")


@pytest.mark.parametrize("seed", range(3))
def test_one_generated_graph_becomes_another(new_graph, seed):
    rng, known = random.Random(seed), {}
    schema = random_schema(rng)
    src, dst = new_graph(schema), new_graph(schema)
    for graph, origins in ((src, ["a"]), (dst, ["a", "b", None])):
        for name in rng.choices(list(schema.models), k=10):
            graph.insert(name, random_row(rng, schema, name, known), origin=rng.choice(origins))
    extra = compared(src, dst, "--mirror")["extra"]

    said = write(dst, *everything(src), reset_page_size=rng.choice([2, 500]), **MIRROR)

    deleted = (m.get("counts", {}).get("deleted", {}) for m in said.messages)
    assert sum(sum(counts.values()) for counts in deleted) == extra > 0
    after = compared(src, dst, "--mirror")
    assert after["equal"]
    # Only a row that a phantom could not overwrite still has references of its own.
    assert after["filled"] or dst.dump() == src.dump()


def test_cycles_long_chains_and_phantoms_go(src, dst):
    dst.insert("org_Team", {"uid": "t", "lead": {"uid": "e"}, "parentTeam": {"uid": "t"}})
    chain = [{"uid": f"e{n}", "manager": {"uid": f"e{n + 1}"}} for n in range(15)]
    dst.insert("org_Employee", {"uid": "e", "team": {"uid": "t"}, "manager": {"uid": "e0"}}, *chain)
    dst.insert("vcs_User", user("phantom"), origin=None)

    write(dst, *everything(src), **MIRROR)

    assert dst.dump() == {}


def test_a_kept_origin_stays_with_all_that_it_needs(src, dst):
    dst.insert("org_Team", {"uid": "t", "lead": {"uid": "e"}}, {"uid": "stale"})
    dst.insert("org_Employee", {"uid": "e", "team": {"uid": "t"}})
    dst.insert("org_Employee", {"uid": "qa", "team": {"uid": "t"}}, origin="fixtures")
    before = dst.dump()

    write(dst, *everything(src), keep_origins=["fixtures"], max_delete=1, **MIRROR)

    before["org_Team"] = [team for team in before["org_Team"] if team["uid"] != "stale"]
    assert dst.dump() == before
    result = compared(src, dst, "--keep-origin", "fixtures")
    assert (result["equal"], result["spared"]) == (True, 3)


@pytest.mark.parametrize("slip", ["Fixtures", "fixture", "qa, fixtures,demo"])
def test_a_slip_in_a_kept_origin_deletes_nothing(src, dst, slip):
    dst.insert("vcs_User", user("qa"), origin="fixtures")

    failed_write(dst, "Did you mean fixtures", *everything(src), keep_origins=[slip], **MIRROR)

    assert users(dst) == ["qa"]


def test_a_row_that_a_kept_origin_takes_over_meanwhile_stays(src, dst, proxy_to):
    def take_over(request):
        dst.insert("vcs_User", user("taken"), origin="fixtures")
        return request.forward()

    dst.insert("vcs_User", user("taken"), user("stale"))
    proxy = proxy_to(dst)
    proxy.on(REMOVE, take_over)

    write(proxy.graph, *everything(src), keep_origins=["fixtures"], **MIRROR)

    assert users(dst) == ["taken"]


@pytest.mark.parametrize(
    "selection",
    [{"models_filter": ["vcs_User"]}, {"bucket_id": bucket_of("vcs_User", 50), "bucket_total": 50}],
)
def test_other_models_are_not_touched_and_keep_what_they_need(src, dst, selection):
    dst.insert("vcs_User", user("stale"), user("author"))
    dst.insert("vcs_PullRequest", PULL | {"author": user("author")})
    before = dst.dump()

    write(dst, *everything(src, **selection), **MIRROR)

    assert users(dst) == ["author"]
    assert dst.dump() | {"vcs_User": []} == before | {"vcs_User": []}


def test_a_reference_that_the_copy_leaves_alone_keeps_its_target(src, dst):
    src.insert("vcs_PullRequest", PULL)
    dst.insert("vcs_PullRequest", PULL | {"author": user("author")})

    write(dst, *everything(src), exclude_fields_map={"vcs_PullRequest": ["author"]}, **MIRROR)
    assert users(dst) == ["author"]
    write(dst, *everything(src), **MIRROR)
    assert users(dst) == []


@pytest.mark.parametrize(("live", "allowed"), [(0, 100), (1080, 120)])
def test_past_the_limit_nothing_is_deleted(src, dst, live, allowed):
    src.insert_many("org_Team", [{"uid": str(n)} for n in range(live)])
    add_old_users(dst, allowed + 1)
    messages = everything(src)

    failed_write(dst, f"limit is {allowed}.* --max-delete {allowed + 1}", *messages, **MIRROR)
    assert (len(users(dst)), len(dst.column("org_Team", "uid"))) == (allowed + 1, live)

    dst.delete("vcs_User", {"uid": {"_eq": "u00"}})
    failed_write(dst, "limit is 0", *messages, max_delete=0, **MIRROR)
    write(dst, *messages, **MIRROR)
    assert users(dst) == []


def test_without_proof_of_a_whole_read_nothing_is_deleted(src, dst, proxy_to):
    src.insert("vcs_User", user("live"))
    dst.insert("vcs_User", user("live"), user("stale"))
    whole, proxy = everything(src), proxy_to(src)
    proxy.on(PAGE, ERRORS, after=1)
    broken = failed_read(proxy.graph, "on fire", overwrite=True).messages
    queried = everything(src, query="{ vcs_User { source uid } }")

    failed_write(dst, "incomplete", *broken, **MIRROR)
    failed_write(dst, "removed no stale rows", *broken, fail_on_source_error=False, **MIRROR)
    failed_write(dst, "did not report success", **MIRROR)
    failed_write(dst, "no model whole", *queried, **MIRROR)
    failed_write(dst, "only 0 of 1", *(m for m in whole if m["type"] != "RECORD"), **MIRROR)
    failed_write(dst, "full refresh", *whole, mirror=True)
    failed_write(dst, "made no row", *whole, **expression("data.typo"), **MIRROR)
    failed_write(dst, "this very graph", *everything(dst), **expression("data"), **MIRROR)
    bad = record({"org_Team": {"uid": 1}})
    assert write(dst, bad, *whole, invalid_record_strategy="SKIP", **MIRROR).code == 3
    assert write(dst, *whole, dry_run=True, **MIRROR).code == 0

    assert users(dst) == ["live", "stale"]


def test_rows_that_an_expression_filters_out_go(src, dst):
    for graph in (src, dst):
        graph.insert("vcs_User", user("ann"), user("bot"))

    write(dst, *everything(src), **expression("data[vcs_User.uid != 'bot']"), **MIRROR)

    assert users(dst) == ["ann"]


def test_an_empty_subset_empties_the_destination_only_on_request(src, dst):
    for graph in (src, dst):
        graph.insert("vcs_User", user("ann"))
    nothing = everything(src, subset="vcs_User: {uid: {_eq: anne}}")

    failed_write(dst, "the subset has no rows.* --max-delete 1", *nothing, **MIRROR)
    assert users(dst) == ["ann"]
    write(dst, *nothing, max_delete=1, **MIRROR)
    assert users(dst) == []


def test_a_deleted_row_leaves_no_trace_in_a_local_file(src, tmp_path, monkeypatch):
    def as_most_builds_of_sqlite(*arguments, connect=graph_file.connect, **options):
        (connection := connect(*arguments, **options)).execute("PRAGMA secure_delete = OFF")
        return connection

    monkeypatch.setattr(graph_file, "connect", as_most_builds_of_sqlite)
    graph_file.create(path := tmp_path / "slice.db", src.schema)
    with serve(path, key=KEY) as served:
        dst = Graph(served.url, served.graph, KEY, src.schema)
        dst.insert("vcs_User", user("ann", email="ann@example.com"))
        write(dst, *everything(src), **MIRROR)
    assert b"ann@example.com" not in path.read_bytes()
