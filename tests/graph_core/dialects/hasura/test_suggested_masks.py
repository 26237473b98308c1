"""A suggested mask must fit any schema. GRAPHFERRY_SCHEMAS=300 tries that many generated ones."""

import os

import pytest

import graphferry
from tests.graph_core.dialects.hasura.test_random_schemas import fill
from tests.support.hasura.copying import MASK_KEY, copy
from tests.support.hasura.random_databases import RandomDatabase
from tests.support.hasura.server import SECRET


@pytest.mark.parametrize("seed", range(int(os.environ.get("GRAPHFERRY_SCHEMAS", 4))))
def test_every_row_of_a_generated_database_arrives_under_its_suggested_mask(hasura, seed):
    made = RandomDatabase(seed)
    source, target = (hasura(made.schema, is_camel_case=seed % 3 == 2) for _ in range(2))
    fill(source, made.change(deletes=False))
    mask = graphferry.suggest_mask(source.address, api_key=SECRET, rows=(2, 100)[seed % 2])
    print(made.schema, mask)
    assert copy(source, target, mask=mask, mask_key=MASK_KEY, mask_strict=True).code == 0
    assert sizes(source, made) == sizes(target, made)
    assert any(sizes(source, made).values())


def sizes(server, made):
    """A table's partitions count together, since a masked key hashes to any of them."""
    rows = server.dump()
    return {
        table.name: sum(len(rows.get(name, ())) for name in (table.name, *table.partitions))
        for table in made.tables
    }
