"""The destination's commands, `spec`, `check` and `write`, as functions."""

import io
from collections.abc import Iterable, Iterator
from typing import Any

from destination_graph.config import DestinationConfig
from destination_graph.dry_run import DryRun
from destination_graph.mutate.pipeline import MutationPipeline
from destination_graph.mutate.resume import require_journal
from destination_graph.mutate.target import MutationTarget
from destination_graph.pipeline import Pipeline
from destination_graph.privacy.mask_rules import MaskFile
from destination_graph.records.reader import Lines
from destination_graph.rejects import RejectedRowError
from destination_graph.transform.transformer import compile_expression
from graph_core import exact_json
from graph_core.airbyte import messages
from graph_core.airbyte.catalog import configured_streams
from graph_core.airbyte.progress import OnProgress
from graph_core.airbyte.spec import connection_specification
from graph_core.dialects.interface import Graph, Mutable
from graph_core.errors import GraphferryError, RowError
from graph_core.exact_json import JsonObject


def spec() -> JsonObject:
    return {
        "connectionSpecification": connection_specification(DestinationConfig),
        "supportsIncremental": True,
        "supported_destination_sync_modes": ["overwrite", "append", "append_dedup"],
    }


def check(config: DestinationConfig) -> None:
    """Raises unless the settings are valid and the graph can be written."""
    compile_expression(config)
    graph = config.open()
    if config.edition_configs.check_connection:
        graph.check()
        if config.mutation is not None:
            # `check` gets no catalog, so assume one that any expression applies to.
            streams = ["any" if config.jsonata_expression else messages.GRAPH_STREAM]
            MutationTarget(config, streams, graph)
            require_journal(config)
            return
        graph.check_writable(graph.schema.models, deletes=config.mirror)
        if config.mask is not None:
            MaskFile(config, graph.schema)


def write_messages(
    config: DestinationConfig,
    catalog: Any,
    lines: Lines,
    output: messages.Output,
    graph: Graph | None = None,
) -> int:
    """Writes Airbyte messages to the graph. Returns 0, or the exit code for skipped rows.

    A caller that has opened and checked the config's graph can give it.
    """
    streams = configured_streams(catalog)
    if graph is None:
        (graph := config.open()).check()
    try:
        if config.mutation is not None:
            return MutationPipeline(config, streams, graph, output).run(lines)
        if isinstance(graph, Mutable):
            graph.check_writable(())  # It says that a mutation is needed.
        return (DryRun if config.dry_run else Pipeline)(config, streams, graph, output).run(lines)
    except RejectedRowError as error:
        raise RowError(str(error)) from error.__cause__


def write_records(
    config: DestinationConfig, records: Iterable[JsonObject], on_progress: OnProgress | None = None
) -> int:
    """Writes records such as `{"vcs_User": row}` in this process. Returns an exit code.

    If `records` raises, the rows before that are stored and counted first, and a staged graph
    commits none.
    """
    failures: list[Exception] = []

    def input_messages() -> Iterator[JsonObject]:
        try:
            yield from (messages.record(messages.GRAPH_STREAM, data, 0) for data in records)
        except Exception as error:  # noqa: BLE001 (raised below)
            failures.append(error)
            yield messages.error_trace(GraphferryError("A row was not read."))

    catalog = {"streams": [{"stream": {"name": messages.GRAPH_STREAM}}]}
    # Nobody but `records` reports errors here, so the end of the input does mean success.
    strict = {"skip_source_success_check": True, "fail_on_source_error": True}
    lines = enumerate(map(exact_json.encode, input_messages()), 1)
    output = messages.Output(io.BytesIO(), on_progress)
    try:
        return write_messages(config.model_copy(update=strict), catalog, lines, output)
    except GraphferryError as error:
        if failures and type(error) is GraphferryError:
            raise failures[0] from failures[0].__cause__
        raise
