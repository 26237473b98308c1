"""The two ends of a run, opened for a comparison."""

from contextlib import ExitStack
from dataclasses import dataclass, replace

from destination_graph.config import DestinationConfig
from destination_graph.records.streams import transformed_streams
from destination_graph.transform.converter import compile_expression
from graph_core.airbyte.catalog import ConfiguredStream, configured_streams
from graph_core.dialects.interface import Graph
from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject
from graph_core.model.schema import Schema
from graphferry.local_graph.storage import graph_file
from graphferry.runner import catalogs
from graphferry.runner.address import ConnectorSetup
from graphferry.runner.backup import Backup
from graphferry.runner.plan import Run
from graphferry.runner.preflight import check_fit
from graphferry.runner.prepare import is_new, naming
from graphferry.runner.processes.workspace import Workspace
from source_graphql.config import SourceConfig
from source_graphql.plan import Read, plan
from source_graphql.source import discover


@dataclass(frozen=True)
class Pair:
    source_config: SourceConfig
    source_catalog: JsonObject
    source: Graph
    reads: list[Read]
    config: DestinationConfig
    streams: dict[str, ConfiguredStream]
    target: Graph
    allow_empty: bool


def open_reads(run: Run, stack: ExitStack) -> tuple[SourceConfig, Graph, list[Read]]:
    if not isinstance(run.source, ConnectorSetup):
        raise ConfigError("Only graphs can be compared, and the source is a file of messages.")
    config = SourceConfig.parse(run.source.served(stack).config)
    with naming("Source"):
        graph = config.open()
        graph.check()
        return config, graph, plan(config, graph)


def open_pair(
    run: Run, workspace: Workspace, stack: ExitStack, *, may_be_new: bool = False
) -> Pair:
    """With `may_be_new`, an empty graph stands in for a destination that a copy would create."""
    source_config, source, reads = open_reads(run, stack)
    catalog = catalogs.for_source(
        discover()["streams"], run.source_catalog, full_refresh=run.full_refresh
    )
    streams = configured_streams(catalog)

    end = run.destination
    assert end
    with naming("Destination"):
        if may_be_new and is_new(end):
            end = _stand_in(end, source.schema, workspace)
        elif may_be_new and end.file and isinstance(run.source, ConnectorSetup):
            end = Backup(end, run.source, source).rehearsed(workspace.folder)
        config = DestinationConfig.parse(end.served(stack).config)
        compile_expression(config)
        target = config.edition_configs.open(rows_per_request=source_config.rows_per_page)
        target.check()
        schema = target.schema
    if not (source_config.query or transformed_streams(config, streams)):
        # What the destination lacks is a difference to show. Rows that would merge are not.
        shared = [read.model for read in reads if read.model.name in schema.models]
        check_fit(source, shared, schema, config.model_copy(update={"unknown_fields": "drop"}))
    return Pair(source_config, catalog, source, reads, config, streams, target, run.allow_empty)


def _stand_in(end: ConnectorSetup, schema: Schema, workspace: Workspace) -> ConnectorSetup:
    path = workspace.folder / "stand-in.db"
    graph_file.create(path, schema)
    return replace(end, file=path, config=end.config | {"edition_configs": {}})
