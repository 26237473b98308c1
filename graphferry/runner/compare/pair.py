"""Opens the two sides of a comparison."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from destination_graph import DestinationConfig, check_transform
from graph_core.airbyte.catalog import ConfiguredStream, configured_streams
from graph_core.dialects.interface import Graph
from graph_core.exact_json import JsonObject
from graphferry.runner import catalogs
from graphferry.runner.address import ConnectorSetup
from graphferry.runner.plan import Run
from graphferry.runner.prepare import OpenConnector, naming
from graphferry.runner.schema_fit import check_fit
from source_graphql import Read, SourceConfig, discover


@dataclass(frozen=True)
class Pair:
    """Two graphs that are open for a comparison, or a graph and the rows of a `load`."""

    source_config: SourceConfig
    source_catalog: JsonObject
    source: Graph | Path
    """A path is a file of messages."""
    reads: list[Read]
    models: set[str]
    config: DestinationConfig
    streams: dict[str, ConfiguredStream]
    target: Graph
    allow_empty: bool


def open_pair(
    run: Run, source: OpenConnector | None, setup: ConnectorSetup, stack: ExitStack
) -> Pair:
    """Opens a destination for reading, beside the source that is open already."""
    source_config = (
        SourceConfig.parse(source.setup.config) if source else SourceConfig.model_construct()
    )
    catalog = catalogs.for_source(
        discover()["streams"], run.source_catalog, full_refresh=run.reads_everything
    )
    streams = configured_streams(catalog)
    with naming("Destination"):
        config = DestinationConfig.parse(setup.served(stack).config)
        is_transformed = check_transform(config, streams)
        target = config.edition_configs.open(rows_per_request=source_config.rows_per_page)
        target.check()
        schema = target.schema
    rest = config, streams, target, run.allow_empty
    if not source:
        assert isinstance(run.source, Path)
        assert run.loaded
        return Pair(source_config, catalog, run.source, [], set(run.loaded.models), *rest)
    assert source.graph
    if not (source_config.query or is_transformed):
        # What the destination lacks is a difference to show. Rows that would merge are not.
        shared = [read.model for read in source.reads if read.model.name in schema.models]
        lenient = config.model_copy(update={"unknown_fields": "drop"})
        check_fit(source.graph, shared, schema, lenient)
    models = {read.model.name for read in source.reads}
    return Pair(source_config, catalog, source.graph, source.reads, models, *rest)
