"""Readies the graph that our destination writes, and checks the settings against its schema."""

import logging
from contextlib import ExitStack
from dataclasses import replace
from itertools import compress
from pathlib import Path

from destination_graph import Converter, DestinationConfig, MutationTarget, check_transform
from graph_core.dialects.interface import warmed
from graph_core.errors import ConfigError, MissingGraphError
from graph_core.exact_json import JsonObject
from graph_core.model.schema import Schema
from graphferry.local_graph.storage import graph_file
from graphferry.runner import mutation
from graphferry.runner.address import ConnectorSetup
from graphferry.runner.backup.lifecycle import Backup
from graphferry.runner.plan import Loaded, Run
from graphferry.runner.prepare.opened import OpenConnector, address_of, naming
from graphferry.runner.schema_fit import check_strict

log = logging.getLogger(__name__)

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


class OurDestination:
    """Opens the graph that our destination will write, and creates it or updates its schema."""

    def __init__(self, setup: ConnectorSetup, source: OpenConnector | None, streams: list[str]):
        unserved = setup.with_endpoint({"api_key": "-"}) if setup.file else setup
        self._config = DestinationConfig.parse(unserved.config)
        self._setup, self._source, self._streams = setup, source, streams

    def open(self, run: Run, folder: Path, stack: ExitStack) -> OpenConnector:
        setup, source, config = self._setup, self._source, self._config
        is_transformed = check_transform(config, self._streams)
        models = source.models if source and not is_transformed else None
        address = address_of(setup, config.edition_configs)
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
            graph = warmed(DestinationConfig.parse(setup.config).open(), setup.warm)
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
