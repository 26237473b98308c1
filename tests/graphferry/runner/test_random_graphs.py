import random

import pytest

from tests.support.programs import read, write
from tests.support.random_graphs import random_row, random_schema


@pytest.mark.parametrize("seed", range(20))
def test_a_generated_graph_is_copied_exactly(new_graph, seed):
    rng = random.Random(seed)
    schema = random_schema(rng)
    src, dst, known = new_graph(schema), new_graph(schema), {}
    for name in rng.choices(list(schema.models), k=25):
        origin = rng.choice(["a", "b", "", None])
        src.insert(name, random_row(rng, schema, name, known), origin=origin)

    shape = {"page_size": rng.choice([3, 1000]), "result_model": rng.choice(["Flat", "Nested"])}
    records = read(src, **shape).records
    rng.shuffle(records)
    write(dst, *records, endpoint={"cloud_graphql_upsert_batch_size": rng.choice([2, 7, 1000])})

    assert src.dump()
    assert dst.dump() == src.dump()
