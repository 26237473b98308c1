"""Notes in the state when each model was last known to be wholly in the destination.

That is the start of a run that copied it, by this machine's clock. A cursor would not do: it lies a
look-back earlier, and an empty model or one with no cursor field has none.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from graph_core.airbyte.catalog import configured_streams
from graph_core.dialects.interface import Resumable
from graph_core.errors import GraphferryError
from graphferry.runner.prepare import Prepared
from graphferry.runner.state.file import Freshness, StateFile, read_saved
from source_graphql import SourceConfig, load_state


def expect(prepared: Prepared, state: StateFile, began: datetime) -> Freshness | None:
    """Adds the run's models to the state. Returns what the state can say if the run succeeds."""
    source, known = prepared.source, state.saved.freshness or Freshness()
    target = prepared.destination
    if not (source and target and prepared.run.is_incremental) or target.is_dry_run:
        return None
    if graph := source.graph:
        saved = load_state(state.saved.state, graph.identity).models
        times = {}
        earlier = min((p.started for p in saved.values() if p.started), default=began)
        for read in source.reads:
            # Such a model is skipped or only read to its end, so it has an interrupted run's rows.
            is_continued = read.state_key in saved and isinstance(read.scan, Resumable)
            is_continued &= not (read.model.cursor or prepared.run.reads_everything)
            times[read.model.name] = min(earlier, began) if is_continued else began
        # A model that only another choice of --models copies still falls behind.
        others = graph.schema.models.keys() - SourceConfig.parse(source.setup.config).exclude_models
    else:
        times, others = dict.fromkeys(configured_streams(prepared.source_catalog), began), set()
    models = {name: time for name, time in known.models.items() if name in others or name in times}
    state.saved.freshness = Freshness(known.succeeded, dict.fromkeys(times) | models, list(times))
    return Freshness(None, models | times, list(times))


def succeed(state: StateFile, expected: Freshness) -> None:
    expected.succeeded, state.saved.freshness = datetime.now(UTC), expected
    state.save()


@contextmanager
def noting_a_failure(
    prepared: Prepared, state: StateFile | None, expected: Freshness | None
) -> Iterator[None]:
    """A run that fails still counts for the models whose cursors the destination has confirmed."""
    # Taken now: a source that is a thread shares this graph, and moves its clock on.
    now = prepared.source and prepared.source.graph and prepared.source.graph.now()
    try:
        yield
    except GraphferryError:
        if state and expected and now:
            with suppress(GraphferryError):
                _note_finished(prepared, state, expected, now)
        raise


def _note_finished(
    prepared: Prepared, state: StateFile, expected: Freshness, now: datetime
) -> None:
    source, known = prepared.source, state.saved.freshness
    if not (source and source.graph and known) or prepared.run.reads_everything:
        return  # Deletions come last, so no model is finished before the run is.
    lookback = timedelta(seconds=SourceConfig.parse(source.setup.config).lookback_seconds)
    saved = load_state(state.saved.state, source.graph.identity).models
    for read in source.reads if not state.saved.rejects else ():
        progress = saved.get(read.state_key)
        # The server's clock gives whole seconds, so the last run's cursor can pass for this one's.
        cursor = progress.cursor if progress and not progress.ranges else None
        if read.model.cursor and cursor and cursor + lookback >= now:
            known.models[read.model.name] = expected.models[read.model.name]
    if saved:
        state.save()


def renew(path: Path, began: datetime) -> bool:
    """Notes that the last run still held at `began`. Returns False if its state is gone."""
    if not ((saved := read_saved(path)) and (known := saved.freshness) and known.succeeded):
        return False
    known.models |= dict.fromkeys(known.selected, began)
    succeed(StateFile(path, saved), known)
    return True
