"""Runs that fail, faults for the proxy, and small rows to lose."""

import io

import pytest

from destination_graph import destination
from destination_graph.config import DestinationConfig
from graph_core.airbyte import messages as airbyte
from graph_core.errors import GraphferryError
from source_graphql import source
from source_graphql.config import SourceConfig
from tests.support.programs import Output, as_lines, catalog, record
from tests.support.proxy import Reply

LONG_AGO = "2024-01-01T10:00:00+00:00"
PAGE, WRITE = "^query read", "^mutation write"
ERRORS = Reply(body={"errors": [{"message": "the disk is on fire"}]})


def user(uid, **values):
    return {"source": "Git", "uid": str(uid), **values}


def user_record(uid, **values):
    return {"vcs_User": user(uid, **values)}


def add_old_users(graph, count, **options):
    rows = [user(f"u{n:02}", name="old", refreshedAt=LONG_AGO) for n in range(count)]
    graph.insert_many("vcs_User", rows, **options)
    return [row["uid"] for row in rows]


def uids(records):
    return sorted(row["uid"] for data in records for row in data.values())


def in_id_order(graph):
    return [
        row["uid"] for row in graph.graphql("{ vcs_User(order_by: {id: asc}) { uid } }")["vcs_User"]
    ]


def lose_reply(request):
    request.forward()


def failed_read(graph, match, *, stored=None, overwrite=False, **settings):
    """What the source had emitted when it raised an error that matches."""
    config = SourceConfig.parse(graph.endpoint | {"result_model": "Flat"} | settings)
    pages = []
    with pytest.raises(GraphferryError, match=match):
        pages.extend(source.read(config, catalog(overwrite=overwrite), stored))
    return Output.parse(as_lines(message for page in pages for message in page).decode(), 1)


def failed_write(graph, match, *inputs, overwrite=False, endpoint=None, **settings):
    """What the destination had said when it raised an error that matches."""
    edition = graph.endpoint | (endpoint or {})
    config = DestinationConfig.parse({"edition_configs": edition} | settings)
    messages = (given if "type" in given else record(given) for given in inputs)
    lines, said = airbyte.lines(io.BytesIO(as_lines(messages)), "the input"), io.BytesIO()
    with pytest.raises(GraphferryError, match=match):
        destination.write_messages(
            config, catalog(overwrite=overwrite), lines, airbyte.Output(said)
        )
    return Output.parse(said.getvalue().decode(), 1)
