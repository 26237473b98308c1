"""Lists with a limit and an offset, from the Hasura stand-in and the real PostgreSQL behind it."""

import pytest

from graph_core.dialects.interface import Span
from graph_core.errors import ConfigError
from source_graphql import SourceConfig
from tests.support.hasura.server import SECRET, serve

pytestmark = pytest.mark.outside
ITEMS = """create table item (tenant int, id int, label text, primary key (tenant, id));
    insert into item select t, n, 'old' from generate_series(1, 2) t, generate_series(1, 15) n"""


def pages(hasura, **settings):
    given = {"graphql_url": f"{hasura.url}/v1/graphql", "page_size": 10}
    graph = SourceConfig.parse(
        given | {"headers": {"x-hasura-admin-secret": SECRET}} | settings
    ).open(rows_per_request=10)
    return graph.scan(graph.schema.models["item"]).pages(Span())


def test_an_id_that_is_only_part_of_the_primary_key_fails(stack):
    with pytest.raises(ConfigError, match="Two different rows of item have the same id"):
        list(pages(serve(stack, ITEMS)))


def test_a_row_that_postgres_moves_behind_the_position_still_arrives(stack):
    hasura = serve(stack, ITEMS)
    hasura.database.execute("delete from item where tenant = 1 and id = 1")
    hasura.database.execute("vacuum item")
    read = pages(hasura, model_keys={"item": "tenant,id"})
    rows = next(read).rows
    hasura.database.execute("update item set label = 'new' where tenant = 2 and id = 15")
    rows += [row for page in read for row in page.rows]
    keys = [(tenant, n) for tenant in (1, 2) for n in range(1, 16)][1:]
    assert sorted((row["tenant"], row["id"]) for row in rows) == keys
