import random
from pathlib import Path

import pytest

from tests.support.graphs import decode
from tests.support.programs import read, write
from tests.support.proxy import Reply
from tests.support.random_graphs import fill, random_schema

REFUSAL = Reply(body={"errors": [{"message": "no", "extensions": {"code": "data-exception"}}]})


@pytest.mark.parametrize("seed", range(20))
def test_a_generated_graph_is_copied_exactly(new_graph, seed):
    rng = random.Random(seed)
    schema = random_schema(rng)
    src, dst = new_graph(schema), new_graph(schema)
    fill(rng, src, 25, ["a", "b", "", None])

    shape = {"page_size": rng.choice([3, 1000]), "result_model": rng.choice(["Flat", "Nested"])}
    records = read(src, **shape).records
    rng.shuffle(records)
    write(dst, *records, endpoint={"cloud_graphql_upsert_batch_size": rng.choice([2, 7, 1000])})

    assert src.dump()
    assert dst.dump() == src.dump()


@pytest.mark.parametrize("seed", range(4))
def test_rows_that_a_server_refused_are_replayed_exactly(new_graph, proxy_to, seed):
    def refuse(request):
        is_row = request.variables["rows"] and request.variables["conflict"]["update_columns"]
        return REFUSAL if is_row else request.forward()

    rng = random.Random(seed)
    schema = random_schema(rng)
    src, first, second = new_graph(schema), new_graph(schema), new_graph(schema)
    fill(rng, src, 12, ["a", "", None])
    (picky := proxy_to(first)).on("insert_", refuse)

    write(picky.graph, *read(src).records, invalid_record_strategy="SKIP", rejects_file="bad.jsonl")
    write(second, *map(decode, Path("bad.jsonl").read_bytes().splitlines()))

    assert second.dump() == src.dump()
