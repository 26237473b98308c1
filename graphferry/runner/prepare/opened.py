"""What a run knows of its two ends, once they are open."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from destination_graph import MutationTarget
from graph_core.dialects.endpoint import Endpoint
from graph_core.dialects.interface import Graph
from graph_core.errors import GraphferryError
from graph_core.exact_json import JsonObject
from graph_core.model.schema import Model
from graphferry.runner.address import ConnectorSetup
from graphferry.runner.backup.lifecycle import Backup
from graphferry.runner.plan import Run
from graphferry.runner.processes.workspace import Workspace
from source_graphql import Read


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


@contextmanager
def naming(side: str) -> Iterator[None]:
    """Starts the message of any error with the side that it came from."""
    try:
        yield
    except GraphferryError as error:
        error.args = (f"{side}: {error}",)
        raise


def address_of(setup: ConnectorSetup, endpoint: Endpoint) -> str:
    return str(setup.file.resolve()) if setup.file else endpoint.address
