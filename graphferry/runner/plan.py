"""A run as it was asked for. `copy` and the `--src` form both build one."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from graph_core.errors import ConfigError
from graphferry.runner.address import ConnectorSetup
from graphferry.runner.catalogs import Choice


@dataclass(frozen=True)
class Spark:
    master: str = field(repr=False)
    """It may hold a token."""
    buckets: int


@dataclass(frozen=True, kw_only=True)
class Run:
    source: ConnectorSetup | Path
    """A path is a file of Airbyte messages."""
    destination: ConnectorSetup | None
    """Without one, the source's messages go to `capture`, or else to standard output."""
    connection_name: str | None = None
    stream_prefix: str = ""
    source_catalog: Choice = field(default_factory=Choice)
    destination_catalog: Choice = field(default_factory=Choice)
    capture: Path | None = None
    """Gets a copy of the source's messages."""
    state: Path | None = None
    is_incremental: bool = False
    """If not, state is kept only until the run has finished."""
    full_refresh: bool = False
    create: bool = False
    check_connection: bool = False
    verify: bool = False
    allow_empty: bool = False
    """A comparison may pass though a subset, a query or a transform has left it no row."""
    wants_plan: bool = False
    """After a dry run, compare the graphs to say what would change."""
    spark: Spark | None = None

    @property
    def is_mirror(self) -> bool:
        end = self.destination
        return bool(end and end.connector.is_ours and end.config.get("mirror") is True)

    def reading_enough(self) -> Self:
        """A mirror reads every row, so it has no cursor and does not resume."""
        if not self.is_mirror:
            return self
        if isinstance(self.source, ConnectorSetup) and self.source.config.get("query"):
            raise ConfigError(
                "A mirror would delete every row that the query leaves out. If that is meant, "
                "choose the rows with --models or --subset instead."
            )
        return replace(self, full_refresh=True)
