"""Between our own connectors, records hold several rows and no computed fields."""

import random
from functools import reduce
from pathlib import Path

import pytest

from graph_core.exact_json import MAX_DEPTH
from graph_core.http.request_size import PAGE_BYTES
from tests.support.faults import PAGE, add_old_users, user
from tests.support.graphs import decode
from tests.support.programs import Output, dst_flags, graphferry, read, src_flags, write
from tests.support.random_graphs import fill, random_schema
from tests.support.schema import TEXT, model, schema_of

SHORTCUTS = {"grouped_models": {"vcs_User": ["id"]}}


@pytest.mark.parametrize("seed", range(8))
def test_the_same_rows_arrive(new_graph, seed):
    rng = random.Random(seed)
    schema = random_schema(rng)
    src, dst = new_graph(schema), new_graph(schema)
    fill(rng, src, 25, ["a", "", None])

    unused = {name: ["id"] for name in schema.models}
    output = read(src, page_size=rng.choice([3, 1000]), grouped_models=unused)
    write(dst, *output.messages)

    rows = [row for data in output.records for group in data.values() for row in group]
    assert len(rows) == sum(map(len, src.dump().values())) > len(output.records)
    assert not any("id" in row for row in rows)
    assert dst.dump() == src.dump()


def test_a_state_holds_with_and_without_them(src):
    add_old_users(src, 50)
    for first, second in (({}, SHORTCUTS), (SHORTCUTS, {})):
        stored = read(src, **first).states[-1:]
        assert read(src, stored=stored, **second).records == []


def test_rows_with_a_long_key_in_common_go_singly(src):
    owner = {"source": "Git", "uid": "x" * (PAGE_BYTES // 2)}
    src.insert("vcs_Repository", *({"name": name, "organization": owner} for name in "abc"))
    grouped = {"vcs_Repository": []}
    records = read(src, models_filter=list(grouped), grouped_models=grouped).records
    assert sorted(data["vcs_Repository"]["name"] for data in records) == ["a", "b", "c"]


def test_a_bad_row_is_skipped_without_the_others_of_its_record(dst):
    group = {"vcs_User": [user("a"), user("b", name=5), user("c")]}
    write(dst, group, invalid_record_strategy="SKIP", rejects_file="bad.jsonl")
    assert dst.column("vcs_User", "uid") == ["a", "c"]
    assert decode(Path("bad.jsonl").read_bytes())["record"]["data"]["vcs_User"]["uid"] == "b"


def test_the_deepest_value_that_a_graph_holds_fits_in_a_group(src, dst):
    deepest = reduce(lambda inner, _: [inner], range(MAX_DEPTH), 1)
    src.insert("vcs_Organization", user("acme", type=deepest))
    write(dst, *read(src, grouped_models={"vcs_Organization": []}).messages)
    assert dst.column("vcs_Organization", "type") == [deepest]


@pytest.mark.slow
def test_rows_are_counted_singly_where_a_whole_record_can_be_refused(new_graph, dst):
    src = new_graph(schema_of(model("a__b", "uid", uid=TEXT)))
    src.insert_many("a__b", [{"uid": str(n)} for n in range(45)])
    Path("q").write_text("{ a__b { uid } }")
    done = graphferry("copy", src.address, dst.address, "--query", "q", "--skip-invalid", expect=3)
    assert "45 rejected" in done.stdout + done.stderr


@pytest.mark.slow
def test_a_computed_field_is_read_only_if_the_destination_stores_it(new_graph, proxy_to):
    def pets(detail):
        computed = {"typeCategory": "=String", "typeDetail": detail}
        return new_graph(schema_of(model("pet", "uid", uid=TEXT, type="jsonb", **computed)))

    src, dst = pets("=String"), pets(TEXT)
    src.insert("pet", {"uid": "rex", "type": {"category": "Dog", "detail": "pug"}})
    proxy = proxy_to(src)
    graphferry("copy", proxy.graph.address, dst.address)
    assert dst.rows("pet", "typeCategory typeDetail") == [
        {"typeCategory": "Dog", "typeDetail": "pug"}
    ]
    assert {"typeCategory" in request.query for request in proxy.sent(PAGE)} == {False}


@pytest.mark.slow
def test_a_transform_and_a_capture_get_one_whole_row_in_each_record(src, dst):
    add_old_users(src, 3)
    ids = src.column("vcs_User", "id")
    Path("t").write_text('{"org_Team": {"uid": data.vcs_User.id}}')
    graphferry("copy", src.address, dst.address, "--transform", "t")
    assert dst.column("org_Team", "uid") == ids

    flat = "--src.result_model", "Flat"
    graphferry(*src_flags(src), *flat, *dst_flags(dst), "--src-output-file", "capture")
    captured = Output.parse(Path("capture").read_text()).records
    assert sorted(data["vcs_User"]["id"] for data in captured) == ids
