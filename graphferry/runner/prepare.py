"""Readies the two ends of a run, refusing all that can be refused before anything is read."""

import logging
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from destination_graph.config import DestinationConfig
from destination_graph.privacy.mask_rules import MaskFile
from destination_graph.records.streams import connection_origin, transformed_streams
from destination_graph.transform.converter import Converter, compile_expression
from graph_core.dialects.endpoint import Endpoint
from graph_core.dialects.interface import Graph
from graph_core.errors import ConfigError, GraphferryError, MissingGraphError
from graph_core.exact_json import JsonObject
from graph_core.model.schema import Model, Schema
from graph_core.secrets import scrub
from graphferry.local_graph.storage import graph_file
from graphferry.runner.address import ConnectorSetup
from graphferry.runner.backup import Backup, check_source
from graphferry.runner.connector_config import without_secrets
from graphferry.runner.plan import Run
from graphferry.runner.preflight import check_fit, check_strict, warn_of_missing_cursors
from graphferry.runner.processes import spec_check_discover
from graphferry.runner.processes.workspace import Workspace
from graphferry.runner.state.file import Place
from source_graphql.config import SourceConfig
from source_graphql.plan import plan
from source_graphql.subset.plan import plan_subset

log = logging.getLogger(__name__)

_TAG = re.compile(r"(:[^/@]*)?(@.*)?$")
# With these, a row that was copied before would now be written differently, or be written at all.
_SHAPING = {
    "accept_input_records_origin",
    "replace_origin_map",
    "jsonata_expression",
    "jsonata_mode",
    "exclude_fields_map",
    "redact_fields_map",
    "redact_custom_regex",
    "redact_custom_replace",
    "unknown_fields",
    "invalid_record_strategy",
}


@dataclass(frozen=True)
class OpenConnector:
    end: ConnectorSetup
    place: Place
    shape: Any
    graph: Graph | None = None
    """Known only for our own connectors."""
    models: list[Model] | None = None
    """Those that a source will read with generated queries."""
    is_dry_run: bool = False
    backup: Backup | None = None
    """For a local graph that is being written."""


def open_source(
    run: Run, end: ConnectorSetup, workspace: Workspace, stack: ExitStack
) -> OpenConnector:
    if not end.connector.is_ours:
        return _open_foreign(run, end, workspace)
    end = end.served(stack)
    check_source(end, run.destination, full_refresh=run.full_refresh)
    config = SourceConfig.parse(end.config)
    with naming("Source"):
        graph = config.open()
        graph.check()
        reads = plan(config, graph) if config.subset is None else plan_subset(config, graph).reads
    if run.is_incremental and not run.full_refresh and config.subset is None:
        warn_of_missing_cursors([read.model for read in reads])
    return OpenConnector(
        end,
        Place(address_of(end, config), graph.identity),
        config.result_model,
        graph,
        None if config.query else [read.model for read in reads],
    )


def open_destination(
    run: Run,
    source: OpenConnector | None,
    streams: list[str],
    workspace: Workspace,
    stack: ExitStack,
) -> OpenConnector:
    end = run.destination
    assert end
    if not end.connector.is_ours:
        return _open_foreign(run, end, workspace)
    unserved = end.with_endpoint({"api_key": "-"}) if end.file else end
    config = DestinationConfig.parse(unserved.config)
    compile_expression(config)
    is_transformed = bool(transformed_streams(config, streams))
    address = address_of(end, config.edition_configs)

    with naming("Destination"):
        reading = (source.end, source.graph) if source else (None, None)
        backup = Backup(end, *reading) if end.file else None
        if (end.file or run.create) and is_new(end):
            end = _created(end, config, source, streams, workspace, backup)
        elif backup and (needed := backup.new_schema()):
            _checked_mask(config, source, streams, needed)  # A fault should change nothing.
            backup.check_leaves_no_originals(workspace.folder)
            end = backup.rehearsed(workspace.folder) if config.dry_run else end
        backup = None if config.dry_run else backup
        end = backup.begin(stack) if backup else end.served(stack)
        graph = DestinationConfig.parse(end.config).open()
        try:
            graph.check()
        except MissingGraphError as error:
            raise ConfigError(f"{error} To make it, add --create.") from None
        schema = graph.schema
        known = source.models if source and not is_transformed else None
        written = schema.models if known is None else [model.name for model in known]
        graph.check_writable(written, deletes=config.mirror)
    if config.mirror and source and source.graph and source.graph.instance == graph.instance:
        raise ConfigError("A graph cannot mirror itself. Give --mirror another destination.")
    mask = _checked_mask(config, source, streams, schema)
    if source and source.graph and source.models and not is_transformed:
        check_fit(source.graph, source.models, schema, config)

    shape = config.model_dump(include=_SHAPING) | {"origin": connection_origin(config, streams)}
    if mask:
        shape["mask"] = mask.fingerprint
        end = replace(end, config=end.config | {"mask_paths_found": sorted(mask.paths.found)})
    if config.unknown_fields == "drop":
        shape["fields"] = {name: sorted(m.data_names()) for name, m in schema.models.items()}
    if backup and backup.revision:
        shape["revision"] = backup.revision
    place = Place(address, graph.identity)
    return OpenConnector(end, place, shape, graph, is_dry_run=config.dry_run, backup=backup)


def address_of(end: ConnectorSetup, endpoint: Endpoint) -> str:
    return str(end.file.resolve()) if end.file else endpoint.address


@contextmanager
def naming(side: str) -> Iterator[None]:
    try:
        yield
    except GraphferryError as error:
        raise GraphferryError(f"{side}: {error}") from error


def _checked_mask(
    config: DestinationConfig, source: OpenConnector | None, streams: list[str], schema: Schema
) -> MaskFile | None:
    """Checks the converter's other settings too."""
    converter = Converter(config, streams, schema)
    if converter.mask and not converter.transformed and source and source.graph and source.models:
        check_strict(source.graph, source.models, converter.mask, config)
        converter.mask.paths.search(source.graph, {model.name for model in source.models})
        converter.mask.paths.settle()
    return converter.mask


def is_new(end: ConnectorSetup) -> bool:
    """Whether the destination's graph has yet to be made."""
    if end.file:
        return not (end.file.exists() and end.file.stat().st_size)
    try:
        DestinationConfig.parse(end.config).edition_configs.open().check()
    except MissingGraphError:
        return True
    return False


def _created(
    end: ConnectorSetup,
    config: DestinationConfig,
    source: OpenConnector | None,
    streams: list[str],
    workspace: Workspace,
    backup: Backup | None,
) -> ConnectorSetup:
    if end.file is None and not config.dry_run:
        config.edition_configs.open().create()
        log.info("Created the graph %s.", config.edition_configs.graph)
        return end
    if not (source and source.graph):
        raise ConfigError(
            "The graph does not exist, and this source has no schema to give it. "
            "Copy a graph there first."
        )
    _checked_mask(config, source, streams, source.graph.schema)  # A fault should leave no file.
    path: Path = workspace.folder / "dry-run.db" if config.dry_run or not end.file else end.file
    graph_file.create(path, source.graph.schema, backup.copy if backup else None)
    return replace(end, file=path).with_endpoint({"tenant_id": None} if config.dry_run else {})


def _open_foreign(run: Run, end: ConnectorSetup, workspace: Workspace) -> OpenConnector:
    public = without_secrets(
        end.config, spec_check_discover.spec(end.connector, workspace, end.side)
    )
    if run.create and end.side == "destination":
        raise ConfigError("--create works only with graphferry's own destination.")
    if end.side == "destination" and end.endpoint.get("tenant_id"):
        _check_tenant(end.endpoint)
    # An image keeps its state from one tag to the next.
    name = end.connector.name
    program = name if name.startswith("exec:") else _TAG.sub("", name)
    location = (
        str(end.endpoint[k]) for k in ("api_url", "hasura_url", "graph") if k in end.endpoint
    )
    address = scrub(" ".join((program, *location)))
    # Under another prefix, records land in other tables or get another origin.
    shape = [public, run.stream_prefix] if end.side == "destination" else public
    return OpenConnector(
        end, Place(address, address), shape, is_dry_run=end.config.get("dry_run") is True
    )


def _check_tenant(settings: JsonObject) -> None:
    """Faros's destination leaves this check to its runner."""
    known = {key: value for key, value in settings.items() if key in Endpoint.model_fields}
    with naming("Destination"):
        Endpoint.parse(known).open().check()
