"""Opens the source and the destination, and works out their catalogs."""

import logging
import re
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from graph_core.dialects.endpoint import Endpoint
from graph_core.dialects.interface import warmed
from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject
from graph_core.secrets import scrub
from graphferry.runner import capture, catalogs
from graphferry.runner.address import ConnectorSetup
from graphferry.runner.connector_config import with_defaults, without_secrets
from graphferry.runner.plan import Run
from graphferry.runner.prepare.opened import OpenConnector, Prepared, address_of, naming
from graphferry.runner.prepare.our_destination import OurDestination
from graphferry.runner.processes import spec_check_discover
from graphferry.runner.processes.connector import Program
from graphferry.runner.processes.workspace import Workspace
from source_graphql import SourceConfig, plan_reads, plan_subset

log = logging.getLogger(__name__)

_TAG = re.compile(r"(:[^/@]*)?(@.*)?$")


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
        graph = warmed(config.open(rows_per_request=config.rows_per_page), setup.warm)
        graph.check()
        reads = plan_reads(config, graph)
        subset = None if config.subset is None else plan_subset(config, graph)
    if subset and subset.is_relative:
        log.info("The subset's now is %s (--src.subset_now).", setup.config["subset_now"])
    reached = subset.reads if subset else reads
    models = None if config.query else [read.model for read in reached]
    address = address_of(setup, config)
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
            target = OurDestination(setup, source, streams).open(run, workspace.folder, stack)
        target = _connected(run, target or _open_foreign(run, setup, workspace), workspace)
    return Prepared(run, workspace, source, target, catalog, target_catalog)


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
