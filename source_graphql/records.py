"""Turns a page of rows into Airbyte records."""

from collections.abc import Iterator

from msgspec import Raw

from graph_core import exact_json
from graph_core.airbyte import messages
from graph_core.exact_json import JsonObject
from graph_core.http.request_size import PAGE_BYTES
from source_graphql.config import SourceConfig
from source_graphql.plan import Read

# With more, a line would have so many brackets that the destination must measure its depth.
_ROWS_PER_GROUP = 20


def records_of(config: SourceConfig, read: Read, rows: list[JsonObject]) -> list[JsonObject]:
    name, now = read.model.name, messages.now_millis()
    if config.result_model == "Nested":
        shaped = [read.scan.nested(row) for row in rows]
    elif name in config.grouped_models:
        shaped = [{name: held} for held in _groups(rows)]
    else:
        shaped = [{name: row} for row in rows]
    return [messages.record(messages.GRAPH_STREAM, data, now) for data in shaped]


def _groups(rows: list[JsonObject]) -> Iterator[Raw | JsonObject]:
    """Yields the rows as JSON lists. Large ones go singly, to stay under the limit of a line."""
    for start in range(0, len(rows), _ROWS_PER_GROUP):
        text = exact_json.encode(group := rows[start : start + _ROWS_PER_GROUP])
        yield from [Raw(text)] if len(text) <= PAGE_BYTES else group
