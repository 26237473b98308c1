import hashlib
import random
import tracemalloc

import pytest

from graph_core.errors import ConfigError
from source_graphql.subset.sample import Sample
from tests.support.graphs import decode
from tests.support.programs import read, write
from tests.support.random_graphs import random_row, random_schema
from tests.support.schema import SCHEMA

USERS = [{"source": "Git", "uid": f"u{n}", "name": "ab"[n % 2]} for n in range(1200)]


def uids(graph, condition):
    said = read(graph, subset=f"vcs_User:\n  {condition}")
    return {record["vcs_User"]["uid"] for record in said.records}


def rank(uid):
    """The documented hash, from 0 to 1."""
    digest = hashlib.sha256(f'["vcs_User",["Git","{uid}"]]'.encode()).hexdigest()
    return int(digest[:16], 16) / 2**64


def test_a_sample_is_the_rows_whose_keys_have_the_lowest_hashes(src):
    src.insert_many("vcs_User", USERS)
    ranked = sorted((user["uid"] for user in USERS), key=rank)
    tenth = uids(src, "_sample: 10%")
    assert tenth == {uid for uid in ranked if rank(uid) < 0.1}
    assert 90 < len(tenth) < 150
    assert uids(src, "_sample: 1,000") == set(ranked[:1000])
    odd = [uid for uid in ranked if int(uid[1:]) % 2]
    assert uids(src, "{name: {_eq: b}, _sample: 7}") == set(odd[:7])
    assert uids(src, "{uid: {_in: [u1, u2]}, _sample: 7 rows}") == {"u1", "u2"}


@pytest.mark.parametrize("seed", range(2))
def test_two_graphs_with_the_same_rows_give_the_same_sample_with_its_references(new_graph, seed):
    chance, known = random.Random(seed), {}
    schema = random_schema(chance)
    name = list(schema.order)[-1]
    records = [{name: random_row(chance, schema, name, known)} for _ in range(30)]
    one, other = new_graph(schema), new_graph(schema)
    write(one, *records)
    everything = read(one).records
    write(other, *everything[::-1])

    def sample(graph):
        rows = read(graph, subset=f"{name}: {{_sample: 3}}").records
        whole = read(graph).records
        assert [row for row in rows if row not in whole] == []
        models = ((schema.models[model], row) for record in rows for model, row in record.items())
        return sorted(str([model.name, *map(row.get, model.key)]) for model, row in models)

    assert (chosen := sample(one)) == sample(other)
    assert len(chosen) >= 3


def test_equal_keys_in_other_spellings_are_chosen_alike():
    def chosen(spell):
        rows = [spell(n) | {"probe": {"n": n}} for n in range(1, 50)]
        keys = Sample(count=10).keys(SCHEMA, SCHEMA.models["lab_Reading"], rows)
        return {decode(key)["probe"]["n"] for key in keys}

    assert chosen(lambda n: {"takenAt": "2024-01-01T00:00:00Z", "serial": n, "lat": 1}) == chosen(
        lambda n: {"takenAt": "2024-01-01T01:00:00+01:00", "serial": str(n), "lat": "1.0"}
    )


def test_memory_does_not_grow_with_the_rows():
    rows = ({"source": "Git", "uid": f"{n:0200}"} for n in range(5000))
    tracemalloc.start()
    count = sum(1 for _ in Sample(count=4000).keys(SCHEMA, SCHEMA.models["vcs_User"], rows))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 4000
    assert peak < 200_000


@pytest.mark.parametrize(
    ("condition", "fault"),
    [
        *((f"_sample: {size}", "takes a share") for size in ("0.1", "1.000", "0", "0%", "101%")),
        *((f"_sample: {size}", "takes a share") for size in ("-5", "", "[1]", "0,5%", "true")),
        ("{_sample: 1,000}", "without a comma"),
        ("sample: 10%", "write `_sample: 10%` directly under"),
        ("_not: {_sample: 10%}", "directly under a model's name"),
    ],
)
def test_a_size_that_could_be_misread_is_refused_with_its_line(src, condition, fault):
    with pytest.raises(ConfigError, match=f"line 2: .*{fault}"):
        uids(src, condition)


def test_two_files_must_agree_on_a_models_sample(src):
    with pytest.raises(ConfigError, match="has another condition"):
        read(src, subset="vcs_User: {_sample: 5}", more_subsets={"b": "vcs_User: {}"})


def test_a_sample_that_comes_out_short_or_empty_says_so(src, proxy_to, caplog):
    src.insert_many("vcs_User", USERS[:9])
    assert uids(src, "_sample: 0.001%") == set()
    assert "line 1: the sample is too small to hold any vcs_User" in caplog.text

    def delete_first(request):
        if "u3" in str(request.variables):
            src.delete("vcs_User", {"uid": {"_eq": "u3"}})
        return request.forward()

    proxy = proxy_to(src)
    proxy.on("vcs_User", delete_first)
    assert len(uids(proxy.graph, "_sample: 9")) == 8
    assert "1 of the sample's rows were gone" in caplog.text
