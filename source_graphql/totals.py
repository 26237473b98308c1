"""Counts the rows that a read will give."""

from collections import defaultdict
from collections.abc import Collection
from datetime import timedelta
from typing import Any

from graph_core.dialects.cursors import changed_since
from graph_core.dialects.interface import Condition, Countable, Graph, warmed
from graph_core.model.schema import Model
from source_graphql.config import SourceConfig
from source_graphql.plan import Read, plan_reads
from source_graphql.reading.models import Reader
from source_graphql.state.position import Progress
from source_graphql.state.stored import load_state

# A run knows its start only to the second.
_CLOCK_STEP = timedelta(seconds=1)


def expected_rows(
    config: SourceConfig,
    stored_state: Any,
    opened: Graph | None = None,
    due: Collection[str] | None = None,
) -> dict[str, int | None]:
    """Counts, by model, the rows of a read from this state. None stands for unknown.

    It gives nothing for a query or a subset, whose rows no condition describes. It has a
    connection of its own, with no retries, so it never takes the turn of a read's request.
    It takes the schema's types from `opened`, and counts only the models in `due`, if given.
    """
    if config.query or config.subset is not None:
        return {}
    graph = warmed(config.model_copy(update={"max_retries": 0}).open(), opened)
    graph.check()
    lookback = timedelta(seconds=config.lookback_seconds)
    state = load_state(None if config.backfill else stored_state, graph.identity, lookback)
    reads = [read for read in plan_reads(config, graph) if due is None or read.model.name in due]
    saved = Reader(graph, state, lookback).starting_points(reads)
    parts = {read.model.name: _parts(read, progress, lookback) for read, progress in saved}
    probes = [(name, where) for name, conditions in parts.items() for where in conditions]
    counts = defaultdict[str, list[int | None]](list)
    for (name, _), count in zip(probes, graph.count(probes), strict=True):
        counts[name].append(count)
    return {name: _total(graph.schema.models[name], counts[name]) for name in parts}


def _parts(read: Read, progress: Progress, lookback: timedelta) -> list[Condition]:
    """Gives the rows since the cursor, then those that prove a change, then the unread ranges."""
    cursor = progress.started - lookback if progress.started else progress.cursor
    recent = changed_since(read.model, cursor)
    if not (cursor and (progress.recent or progress.ranges)):
        return [recent]
    if not read.model.cursor:
        return []
    parts = [recent, changed_since(read.model, cursor + lookback + _CLOCK_STEP)]
    for span in progress.ranges:
        if not isinstance(read.scan, Countable):
            return []
        parts.append(read.scan.condition(span, progress.cursor))
    return parts


def _total(model: Model, counts: list[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    if not counts or known != counts:
        return None
    if len(known) == 1:
        return known[0]
    recent, changed, *ranges = known
    # The look-back is sent again only if something has changed since the last run began.
    if not changed:
        return sum(ranges)
    # Rows with no time, or with no time zone, always look changed.
    field = model.fields[str(model.cursor)]
    is_proof = not model.is_plain or (field.required and field.type == "timestamptz")
    return sum(ranges) + recent if is_proof else None
