"""Opens the source and the destination, for a copy, its verification or plan, and for a diff."""

import logging
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import compress
from pathlib import Path
from typing import Any

from destination_graph import Converter, DestinationConfig, MutationTarget, check_transform
from graph_core.airbyte.catalog import ConfiguredStream, configured_streams
from graph_core.dialects.endpoint import Endpoint
from graph_core.dialects.interface import Graph
from graph_core.errors import ConfigError, GraphferryError, MissingGraphError
from graph_core.exact_json import JsonObject
from graph_core.model.schema import Model, Schema
from graph_core.secrets import scrub
from graphferry.local_graph.storage import graph_file
from graphferry.runner import capture, catalogs, mutation
from graphferry.runner.address import ConnectorSetup
from graphferry.runner.backup.lifecycle import Backup
from graphferry.runner.connector_config import with_defaults, without_secrets
from graphferry.runner.plan import Loaded, Run
from graphferry.runner.processes import spec_check_discover
from graphferry.runner.processes.connector import Program
from graphferry.runner.processes.workspace import Workspace
from graphferry.runner.schema_fit import check_fit, check_strict
from source_graphql import Read, SourceConfig, discover, plan_reads, plan_subset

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
    """A source or a destination that is ready to start. A local graph is being served."""

    setup: ConnectorSetup
    address: str
    shape: Any
    """The settings that shape the rows. Saved state holds only while they stay the same."""
    graph: Graph | None = None
    """Known only for our own connectors."""
    reads: list[Read] = field(default_factory=list)
    """What our source has been asked to read."""
    models: list[Model] | None = None
    """The source's models whose rows pass through, where no query or transform hides them."""
    backup: Backup | None = None
    """For a local graph that is being written."""
    mutation: MutationTarget | None = None
    """For an API that is written through the user's mutation."""

    @property
    def is_dry_run(self) -> bool:
        return self.setup.config.get("dry_run") is True


@dataclass(frozen=True)
class Prepared:
    """A run with both connectors open, and the catalogs to give them."""

    run: Run
    workspace: Workspace
    source: OpenConnector | None
    """None when a file of messages is replayed."""
    destination: OpenConnector | None
    source_catalog: JsonObject
    destination_catalog: JsonObject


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


@contextmanager
def naming(side: str) -> Iterator[None]:
    """Starts the message of any error with the side that it came from."""
    try:
        yield
    except GraphferryError as error:
        error.args = (f"{side}: {error}",)
        raise


def open_source(run: Run, workspace: Workspace, stack: ExitStack) -> OpenConnector | None:
    """Connects to the source, and works out what to read. A file of messages gives None."""
    if isinstance(setup := run.source, Path):
        return None
    if not setup.connector.is_ours:
        return _connected(run, _open_foreign(run, setup, workspace), workspace)
    setup = setup.served(stack)
    if setup.config.get("subset") and not setup.config.get("subset_now"):
        # The copy and its verification must choose the same rows.
        setup = replace(setup, config=setup.config | {"subset_now": datetime.now(UTC).isoformat()})
    config = SourceConfig.parse(setup.config)
    with naming("Source"):
        graph = config.open()
        graph.check()
        reads = plan_reads(config, graph)
        subset = None if config.subset is None else plan_subset(config, graph)
    if subset and subset.is_relative:
        log.info("The subset's now is %s (--src.subset_now).", setup.config["subset_now"])
    reached = subset.reads if subset else reads
    models = None if config.query else [read.model for read in reached]
    address = _address(setup, config)
    source = OpenConnector(setup, address, config.result_model, graph, reads, models)
    return _connected(run, source, workspace)


def prepare(
    run: Run, source: OpenConnector | None, workspace: Workspace, stack: ExitStack
) -> Prepared:
    """Works out the catalogs, and opens the destination for writing."""
    catalog = _source_catalog(run, source, workspace)
    target_catalog = catalogs.for_destination(
        catalog, run.destination_catalog, run.stream_prefix, full_refresh=run.reads_everything
    )
    target = None
    if setup := run.destination:
        if setup.connector.is_ours:
            streams = [stream["name"] for stream in catalogs.streams_of(target_catalog)]
            target = _OurDestination(setup, source, streams).open(run, workspace.folder, stack)
        target = _connected(run, target or _open_foreign(run, setup, workspace), workspace)
    return Prepared(run, workspace, source, target, catalog, target_catalog)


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


def _source_catalog(run: Run, source: OpenConnector | None, workspace: Workspace) -> JsonObject:
    streams = []
    if isinstance(run.source, Path):
        streams = capture.streams_in(run.source, run.stream_prefix)
        # A stream that had no records is not in the file.
        named = {name.removeprefix(run.stream_prefix) for name in run.destination_catalog.overrides}
        streams += map(capture.described, sorted(named - {s["name"] for s in streams}))
    elif source and run.source_catalog.whole is None:
        is_foreign = bool(run.destination and not run.destination.connector.is_ours)
        streams = spec_check_discover.discover(
            source.setup.connector, workspace, source.setup.config, needs_fields=is_foreign
        )
    return catalogs.for_source(streams, run.source_catalog, full_refresh=run.reads_everything)


class _OurDestination:
    """Opens the graph that our destination will write, and creates it or updates its schema."""

    def __init__(self, setup: ConnectorSetup, source: OpenConnector | None, streams: list[str]):
        unserved = setup.with_endpoint({"api_key": "-"}) if setup.file else setup
        self._config = DestinationConfig.parse(unserved.config)
        self._setup, self._source, self._streams = setup, source, streams

    def open(self, run: Run, folder: Path, stack: ExitStack) -> OpenConnector:
        setup, source, config = self._setup, self._source, self._config
        is_transformed = check_transform(config, self._streams)
        models = source.models if source and not is_transformed else None
        address = _address(setup, config.edition_configs)
        if config.mutation is not None:
            return self._open_api(run, address, is_transformed=is_transformed)

        with naming("Destination"):
            reading, read_graph = (source.setup, source.graph) if source else (None, None)
            backup = Backup(setup, reading, read_graph, run.loaded) if setup.file else None
            if (setup.file or run.create) and self._is_missing():
                setup = self._created(folder, backup, run.loaded)
            elif backup and (needed := backup.new_schema()):
                self._check_settings(needed)  # A fault should change nothing.
                backup.check_leaves_no_originals(folder)
                setup = backup.for_dry_run(folder) if config.dry_run else setup
            backup = None if config.dry_run else backup
            setup = backup.begin(stack) if backup else setup.served(stack)
            graph = DestinationConfig.parse(setup.config).open()
            try:
                graph.check()
            except MissingGraphError as error:
                raise ConfigError(f"{error} To make it, add --create.") from None
            schema = graph.schema
            written = schema.models if models is None else [model.name for model in models]
            graph.check_writable(written, deletes=config.mirror)

        setup, shape = self._settled(setup, schema)
        if backup and backup.revision:
            shape["revision"] = backup.revision
        return OpenConnector(setup, address, shape, graph, models=models, backup=backup)

    def _open_api(self, run: Run, address: str, *, is_transformed: bool) -> OpenConnector:
        """Opens an API that is written through the user's mutation."""
        source, config, settings, sent = self._source, self._config, self._setup.config, []
        mutation.check_options(run, config)
        if not (config.idempotent or config.dry_run):
            read = source.address if source else run.loaded.address if run.loaded else run.source
            settings = {"journal_file": mutation.journal_of(run, str(read), address)} | settings
        if source and source.graph:
            if not is_transformed:
                sent = source.models or [read.model for read in source.reads]
            if len(sent) > 1:
                sent = list(compress(sent, source.graph.exists([(m.name, {}) for m in sent])))
            settings = settings | mutation.source_settings(source.graph, sent)
        with naming("Destination"):
            graph = config.open()
            graph.check()
            target = MutationTarget(DestinationConfig.parse(settings), self._streams, graph)
        mutation.check_models(sent, target, verifies=run.verify)
        if source and source.graph and source.models:
            mutation.check_fields(source.graph, sent, target, config)
        setup, shape = self._settled(replace(self._setup, config=settings), target.schema)
        shape["mutation"] = config.mutation
        return OpenConnector(setup, address, shape, graph, mutation=target)

    def _settled(self, setup: ConnectorSetup, schema: Schema) -> tuple[ConnectorSetup, JsonObject]:
        """Checks the settings. Returns them with what was found, and those that shape the rows."""
        config, converter = self._config, self._check_settings(schema)
        shape = config.model_dump(include=_SHAPING) | {"origin": converter.origins.connection}
        settings = setup.config | {"dry_run": config.dry_run}  # It may have been text.
        if mask := converter.mask:
            shape["mask"], settings["mask_paths_found"] = mask.fingerprint, sorted(mask.paths.found)
        if config.unknown_fields == "drop":
            shape["fields"] = {name: sorted(m.data_names()) for name, m in schema.models.items()}
        return replace(setup, config=settings), shape

    def _check_settings(self, schema: Schema) -> Converter:
        """Validates the transform, redaction and mask against `schema`."""
        converter, source = Converter(self._config, self._streams, schema), self._source
        mask = None if converter.transformer.streams else converter.mask
        if mask and source and source.graph and source.models:
            check_strict(source.graph, source.models, mask, self._config)
            mask.paths.search(source.graph, {model.name for model in source.models})
            mask.paths.validate()
        return converter

    def _is_missing(self) -> bool:
        if file := self._setup.file:
            return not (file.exists() and file.stat().st_size)
        try:
            self._config.edition_configs.open().check()
        except MissingGraphError:
            return True
        return False

    def _created(
        self, folder: Path, backup: Backup | None, loaded: Loaded | None
    ) -> ConnectorSetup:
        """Creates the graph. A dry run gets a temporary local graph in its place."""
        setup, source, config = self._setup, self._source, self._config
        if config.dry_run:
            settings: JsonObject = setup.config | {"edition_configs": {}}
            setup = replace(setup, file=folder / "dry-run.db", config=settings)
        if setup.file is None:
            config.edition_configs.open().create()
            log.info("Created the graph %s.", config.edition_configs.graph)
            return setup
        schema = source.graph.schema if source and source.graph else loaded and loaded.schema
        if not schema:
            raise ConfigError(
                "The graph does not exist, and this source has no schema to give it. "
                "Copy a graph there first."
            )
        self._check_settings(schema)  # A fault should leave no file.
        graph_file.create(setup.file, schema, backup.copy if backup else None)
        return setup


def _address(setup: ConnectorSetup, endpoint: Endpoint) -> str:
    return str(setup.file.resolve()) if setup.file else endpoint.address


def _open_foreign(run: Run, setup: ConnectorSetup, workspace: Workspace) -> OpenConnector:
    """Opens someone else's connector, of which only the config is known."""
    spec = spec_check_discover.connector_spec(setup.connector, workspace, setup.side)
    public, endpoint = without_secrets(setup.config, spec), setup.endpoint
    if run.create and setup.side == "destination":
        raise ConfigError("--create works only with graphferry's own destination.")
    if setup.side == "destination" and endpoint.get("tenant_id"):
        with naming("Destination"):  # Faros's destination leaves this check to its runner.
            known = {key: value for key, value in endpoint.items() if key in Endpoint.model_fields}
            Endpoint.parse(known).open().check()
    # An image keeps its state from one tag to the next.
    name = setup.connector.name
    program = name if name.startswith("exec:") else _TAG.sub("", name)
    location = (str(endpoint[k]) for k in ("api_url", "hasura_url", "graph") if k in endpoint)
    # Under another prefix, records land in other tables or get another origin.
    shape = [public, run.stream_prefix] if setup.side == "destination" else public
    return OpenConnector(setup, scrub(" ".join((program, *location))), shape)


def _connected(run: Run, opened: OpenConnector, workspace: Workspace) -> OpenConnector:
    """Runs the connector's own `check`, if the run asks for that."""
    connector, config = opened.setup.connector, opened.setup.config
    # The runner has reached our connector's graph, which does not show that a container can.
    if run.check_connection and not (connector.is_ours and isinstance(connector, Program)):
        if opened.setup.side == "destination" and not connector.is_ours:
            # Faros's `write` fills in the spec's defaults, and its `check` fails without them.
            spec = spec_check_discover.connector_spec(connector, workspace, "destination")
            config = with_defaults(config, spec)
        spec_check_discover.check(connector, workspace, config)
    return opened
