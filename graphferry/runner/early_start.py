"""Starts our connectors while the runner still prepares, since each is slow to load its code."""

from destination_graph import DestinationConfig
from graph_core.errors import ConfigError
from graphferry.runner.address import ConnectorSetup
from graphferry.runner.plan import Run
from graphferry.runner.processes.connector import Program
from graphferry.runner.processes.workspace import Workspace
from source_graphql import SourceConfig


def start_early(run: Run, workspace: Workspace) -> None:
    """Does so only once every secret of the run is known, to keep it out of their variables."""
    setups = [side for side in (run.source, run.destination) if isinstance(side, ConnectorSetup)]
    if run.spark or run.in_process or not all(map(_note_secrets, setups)):
        return
    for setup in setups:
        if isinstance(setup.connector, Program):
            setup.connector.start_early(workspace, "read" if setup.side == "source" else "write")


def _note_secrets(setup: ConnectorSetup) -> bool:
    """Parses the config, which registers its secrets. Returns whether it could."""
    if not setup.connector.is_ours:
        return False
    try:
        unserved = setup.with_endpoint({"api_key": "-"}) if setup.file else setup
        (SourceConfig if setup.side == "source" else DestinationConfig).parse(unserved.config)
    except ConfigError:
        return False  # It is reported when the connector is opened.
    return True
