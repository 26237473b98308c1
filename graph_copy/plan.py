"""A run as it was asked for. `copy` and the `--src` form both build one."""

from dataclasses import dataclass, field
from pathlib import Path

from graph_copy.catalogs import Choice
from graph_copy.ends import End


@dataclass(frozen=True, kw_only=True)
class Run:
    source: End | Path
    """A path is a file of Airbyte messages."""
    destination: End | None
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
