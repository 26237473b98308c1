"""The destination's three commands, as library functions."""

from collections.abc import Iterable, Iterator
from typing import Any

from destination_graph.config import DestinationConfig
from destination_graph.pipeline import Pipeline
from destination_graph.privacy.mask_rules import MaskFile
from destination_graph.records.streams import is_graph_stream
from destination_graph.rejects import RejectedRowError
from destination_graph.transform.converter import compile_expression
from graph_core.airbyte import messages
from graph_core.airbyte.catalog import configured_streams
from graph_core.airbyte.spec import connection_specification
from graph_core.errors import GraphferryError, RowError
from graph_core.exact_json import JsonObject

Lines = Iterable[tuple[int, bytes]]


def spec() -> JsonObject:
    return {
        "connectionSpecification": connection_specification(DestinationConfig),
        "supportsIncremental": True,
        "supported_destination_sync_modes": ["overwrite", "append", "append_dedup"],
    }


def check(config: DestinationConfig) -> None:
    compile_expression(config)
    graph = config.open()
    if config.edition_configs.check_connection:
        graph.check()
        graph.check_writable(graph.schema.models, deletes=config.mirror)
        if config.mask is not None:
            MaskFile(config, graph.schema)


def write(config: DestinationConfig, catalog: Any, lines: Lines, output: messages.Output) -> int:
    """Returns the exit code."""
    streams = configured_streams(catalog)
    graph = config.open()
    graph.check()
    declared = {n for n, s in streams.items() if is_graph_stream(n) and s.fields is not None}
    try:
        return Pipeline(config, streams, graph, output).run(_messages(lines, declared))
    except RejectedRowError as error:
        raise RowError(str(error)) from error.__cause__


def _messages(lines: Lines, declared: set[str]) -> Iterator[tuple[int, int, JsonObject]]:
    """`declared` are the graph streams whose records a host may have cut to a list of fields."""
    for number, line in lines:
        try:
            message = messages.parse(line)
        except ValueError as error:
            # It may have been any number of rows, or a state, so not even SKIP passes over it.
            raise GraphferryError(
                f"Line {number} of the input is not an Airbyte message: {error}."
            ) from None
        record = message["record"] if message["type"] == "RECORD" else {}
        # An expression would make nothing of it, which would pass for a filter.
        if record.get("data") == {} and str(record.get("stream")) in declared:
            raise GraphferryError(
                f"The record on line {number} of the input is empty. Airbyte removes the fields "
                "that a stream does not declare: refresh the source's schema."
            )
        yield number, len(line), message
