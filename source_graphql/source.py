"""The source's four commands (spec, check, discover and read) as functions."""

import logging
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import msgspec

from graph_core import exact_json
from graph_core.airbyte import messages
from graph_core.airbyte.catalog import configured_streams
from graph_core.airbyte.messages import GRAPH_STREAM, ReadSummary
from graph_core.airbyte.progress import Progress
from graph_core.airbyte.spec import connection_specification
from graph_core.dialects.interface import Graph, restriction_of
from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject
from source_graphql.config import SourceConfig
from source_graphql.plan import plan_reads, skipped_views
from source_graphql.reading.models import Reader
from source_graphql.records import records_of
from source_graphql.state.stored import State, load_state
from source_graphql.stream_fields import declared_fields, limited_to
from source_graphql.subset.collect import subset_pages
from source_graphql.subset.plan import plan_subset

log = logging.getLogger(__name__)


def spec() -> JsonObject:
    """Returns the connector specification, which holds the JSON Schema of `SourceConfig`."""
    return {"connectionSpecification": connection_specification(SourceConfig)}


def check(config: SourceConfig) -> None:
    """Raises unless the graph answers, and the config's models, query and subset fit it."""
    graph = config.open()
    if config.check_connection:
        graph.check()
        (plan_reads if config.subset is None else plan_subset)(config, graph)


def discover(config: SourceConfig | None = None) -> JsonObject:
    """Returns the catalog. Without a config, it declares no fields and makes no request."""
    fields = declared_fields(config, config.open()) if config else {}
    stream = {
        "name": GRAPH_STREAM,
        "json_schema": {"type": "object", "properties": fields, "additionalProperties": True},
        "supported_sync_modes": ["full_refresh", "incremental"],
        "source_defined_cursor": True,
    }
    return {"streams": [stream]}


def read(
    config: SourceConfig, catalog: Any, stored_state: Any, graph: Graph | None = None
) -> Iterator[list[JsonObject]]:
    """Yields Airbyte messages a page at a time, each page with the state that follows it.

    A caller that has opened and checked the config's graph can give it.
    """
    streams = configured_streams(catalog)
    if list(streams) != [GRAPH_STREAM]:
        found = ", ".join(streams) or "none"
        raise ConfigError(f"The catalog must have the one stream {GRAPH_STREAM}; it has {found}.")
    if graph is None:
        (graph := config.open(rows_per_request=config.rows_per_page)).check()
    config = limited_to(set(streams[GRAPH_STREAM].fields or ()), config, graph)
    reads, unused = plan_reads(config, graph), config.grouped_models
    reads = [r.trimmed(unused[r.model.name]) if r.model.name in unused else r for r in reads]
    subset = None if config.subset is None else plan_subset(config, graph)
    if views := skipped_views(config, graph.schema):
        log.warning("Views have no rows of their own, and are not copied: %s.", ", ".join(views))
    if graph.schema.left_out and not config.models_filter:
        log.warning("Only a query can read these: %s.", ", ".join(graph.schema.left_out))
    restriction = None if config.trust_role else restriction_of(graph)
    if restriction:
        log.warning("%s Nothing is deleted after such a read, without trust_role.", restriction)

    lookback = timedelta(seconds=config.lookback_seconds)
    is_incremental = streams[GRAPH_STREAM].sync_mode == "incremental"
    needs_state = (is_incremental and not subset) or config.backfill
    state = load_state(stored_state if needs_state else None, graph.identity, lookback)
    reader = Reader(graph, State() if config.backfill else state, lookback, config.jobs)

    def checkpoint(summary: ReadSummary) -> JsonObject:
        dumped = state.dump(compress=config.compress_state)
        return {"type": "STATE", "state": dumped, "read": msgspec.to_builtins(summary)}

    yield [_stream_status("STARTED"), checkpoint(ReadSummary(graph.instance))]
    emitted = estimate = 0
    size, totals = config.rows_per_page, dict[str, int]()
    pages = subset_pages(graph, subset, size, totals) if subset else reader.pages(reads)
    for source, rows in pages:
        if not emitted:
            yield [messages.progress(Progress(expected=totals or None, due=reader.due))]
        emitted += len(records := records_of(config, source, rows))
        yield [
            *records,
            checkpoint(ReadSummary(graph.instance, records=emitted)),
            messages.counts({"read": {source.model.name: len(rows)}}),
        ]
        if reader.estimate != estimate:
            estimate = reader.estimate
            yield [_estimate(estimate, rows[0])]

    finished = [read.model.name for read in reads] if subset else reader.whole
    whole = () if config.query or config.backfill or restriction else tuple(finished)
    every_model = len(whole) == len(graph.schema.models)
    last = checkpoint(ReadSummary(graph.instance, True, whole, every_model, emitted, bool(subset)))
    success = _faros_success(emitted if every_model and not subset else 0)
    yield [last | success, _stream_status("COMPLETE")]


def _estimate(rows: int, sample: JsonObject) -> JsonObject:
    """Builds an ESTIMATE trace. Airbyte's platform fails on one without both rows and bytes."""
    sizes = {"row_estimate": rows, "byte_estimate": rows * len(exact_json.encode(sample))}
    return messages.trace("ESTIMATE", estimate={"name": GRAPH_STREAM, "type": "STREAM", **sizes})


def _stream_status(status: str) -> JsonObject:
    body = {"stream_descriptor": {"name": GRAPH_STREAM}, "status": status}
    return messages.trace("STREAM_STATUS", stream_status=body)


def _faros_success(records: int) -> JsonObject:
    """Builds the success status that Faros's destination expects.

    That destination resets every model if the count is above 0, so a partial read reports 0.
    """
    stream = {"name": GRAPH_STREAM, "status": "SUCCESS", "recordsEmitted": records}
    return {"sourceStatus": {"status": "SUCCESS"}, "streamStatus": stream}
