"""Tells whether a copy would find anything to do, with two requests to each graph at most.

A graph is unchanged while it gives the same answers as it did around the last copy.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from time import monotonic

from destination_graph import DestinationConfig
from graph_core.dialects.interface import Graph, Watchable
from graph_core.errors import MissingGraphError, OverloadError
from graph_core.http.graphql_client import RefusalError
from graphferry.local_graph.storage import graph_file
from graphferry.runner.address import ConnectorSetup
from graphferry.runner.plan import Run
from graphferry.runner.prepare import naming
from source_graphql import SourceConfig, plan_reads, plan_subset

_LONGEST_REST = 3600
"""The most seconds between two copies, which check more than a glance does."""
_LONGEST_WARM = 3600
"""The most seconds for which a graph's types and caches are kept."""


class Lookout:
    """Glances at both graphs. Each round calls `is_quiet`, and the other methods if it copies."""

    def __init__(self, run: Run) -> None:
        assert isinstance(run.source, ConnectorSetup)
        assert run.destination
        self._run = run
        unserved = {"api_key": "-"} if run.source.file else {}
        self._reading = SourceConfig.parse(run.source.config | unserved)
        self._is_mirror, self._has_recent_rows, self._due = run.is_mirror, False, 0.0
        lookback, target = timedelta(seconds=self._reading.lookback_seconds), run.destination
        self._source = _End(run.source, self._reading.open, self._source_rows, lookback)
        self._target = _End(
            target, lambda: DestinationConfig.parse(target.config).open(), self._copies, lookback
        )

    def is_quiet(self) -> bool:
        self._source.refresh()
        with suppress(MissingGraphError):  # The copy may create it.
            self._target.refresh()
        return monotonic() < self._due and self._source.is_same() and self._target.is_same()

    def before_copy(self) -> Run:
        """Returns the run, with what is known of both graphs."""
        self._due = 0.0
        self._source.note()
        return replace(self._run, source=self._source.warm(), destination=self._target.warm())

    def after_failure(self) -> None:
        """Forgets what is known, since that may have been the cause."""
        self._source.graph = self._target.graph = None

    def after_copy(self, *, has_written: bool) -> None:
        # A row that came during the copy may be gone again by the next glance, so look now.
        if self._source.is_same():
            if not self._target.graph:
                self._target.refresh()
            self._target.note()
            # Once the look-back is over, one more copy moves the cursors past its rows.
            lookback = self._reading.lookback_seconds
            is_settling = lookback and (has_written or self._has_recent_rows)
            self._due = monotonic() + (lookback + 1 if is_settling else _LONGEST_REST)

    def _source_rows(self, graph: Graph, since: datetime) -> object:
        if not isinstance(graph, Watchable):
            return None
        config, models = self._reading, graph.schema.models
        if config.subset is not None and plan_subset(config, graph).is_relative:
            return None
        # What a query or a subset gives can depend on any row, and on its being there.
        is_chosen = config.query is not None or config.subset is not None
        names = list(models) if is_chosen else [r.model.name for r in plan_reads(config, graph)]
        totals = self._is_mirror or is_chosen
        seen = graph.glance(names, since, totals=totals)
        self._has_recent_rows = any(glimpse.rows for glimpse in seen)
        for name, glimpse in zip(names, seen, strict=True):
            if (totals and not glimpse.counts) if models[name].cursor else glimpse.rows:
                return None
        return seen

    def _copies(self, graph: Graph, since: datetime) -> object:
        """A mirror repairs any change. A copy minds only a model that has been emptied."""
        if not isinstance(graph, Watchable):
            return None if self._is_mirror else ()
        names, is_mirror = list(graph.schema.models), self._is_mirror
        return graph.glance(names, since if is_mirror else None, totals=is_mirror)


@dataclass
class _End:
    """One graph, whose connection, types and caches are kept while its outline stays the same."""

    setup: ConnectorSetup
    open: Callable[[], Graph]
    rows: Callable[[Graph, datetime], object]
    """Gives what a change of rows would alter, or None if there is no telling."""
    lookback: timedelta
    graph: Graph | None = None
    _outline: object = None
    _opened_at: float = 0
    _since: datetime | None = None
    _noted: object = None

    def refresh(self) -> None:
        """Asks for the outline, and opens the graph anew if that has changed."""
        if self.setup.file:
            return
        graph, self.graph = self.graph, None  # After a failure, it is opened anew.
        with self._asking():
            outline, age = _outline(graph), monotonic() - self._opened_at
            if not graph or outline != self._outline or age > _LONGEST_WARM:
                (graph := self.open()).check()
                outline, self._opened_at = outline or _outline(graph), monotonic()
            self.graph, self._outline = graph, outline

    def warm(self) -> ConnectorSetup:
        return replace(self.setup, warm=self.graph)

    def note(self) -> None:
        self._since = None
        self._noted = self._look()

    def is_same(self) -> bool:
        return self._noted is not None and self._noted == self._look()

    def _look(self) -> object:
        if file := self.setup.file:
            return [_version(path) for path in (file, graph_file.sibling(file, "-wal"))]
        with self._asking():
            if graph := self.graph:
                self._since = self._since or graph.now() - self.lookback
                rows = self.rows(graph, self._since)
                return None if rows is None else (self._outline, rows)
        return None

    @contextmanager
    def _asking(self) -> Iterator[None]:
        # A server that finds a glance too costly may still answer a copy's smaller requests.
        with naming(self.setup.side.capitalize()), suppress(OverloadError, RefusalError):
            yield


def _outline(graph: Graph | None) -> object:
    return graph.outline() if isinstance(graph, Watchable) else None


def _version(path: Path) -> object:
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_size, status.st_ctime_ns
    return None
