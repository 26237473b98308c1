"""Decides which state file a run has, and whether the state in it still holds."""

import hashlib
import logging
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from graph_copy.opening import Opened
from graph_copy.plan import Run
from graph_copy.state_file import Saved, StateFile, Witness, locked
from graph_core import exact_json
from graph_core.errors import ConfigError
from graph_core.graph import Graph
from graph_core.schema import ORIGIN, REFRESHED_AT

log = logging.getLogger(__name__)


def open_state(
    run: Run, source: Opened, destination: Opened | None, stack: ExitStack
) -> StateFile | None:
    if run.state is None and destination is None:
        return None
    path = run.state or _default_path(run, source, destination)
    fresh = Saved(source.place, None, None)
    if destination:
        fresh = Saved(source.place, destination.place, _digest([source.shape, destination.shape]))
    state = StateFile(path, fresh)
    if destination and not destination.is_dry_run:
        try:
            stack.enter_context(locked(path))
        except OSError as error:
            if run.is_incremental:
                raise ConfigError(
                    f"Cannot keep state in {path}: {error.strerror}. Choose a file with --state."
                ) from None
            log.warning("The working folder cannot be written, so this run could not be resumed.")
            return None
    state.load()
    graph = destination.graph if destination else None
    if graph and state.saved.witnesses and not _still_holds(graph, state.saved.witnesses):
        log.warning("Rows that were copied are no longer there, so everything is read again.")
        state.forget()
    return state


def _default_path(run: Run, source: Opened, destination: Opened | None) -> Path:
    selection = ["bucket_id", "bucket_total", "query"]
    if not run.is_incremental:
        selection += ["models_filter", "exclude_models"]
    chosen = [source.end.config.get(name) for name in selection]
    foreign = [end.shape for end in (source, destination) if end and not end.graph]
    name = _digest(
        [source.place.address, destination and destination.place.address, chosen, foreign]
    )
    if not run.is_incremental:
        return Path(f".graphferry-{name[:8]}.state.json")
    connection = (run.connection_name or "graphferry").replace("/", "_")
    return Path(f"{connection}__{name[:8]}__state.json")


def _digest(value: Any) -> str:
    return hashlib.sha256(exact_json.encode_sorted(value)).hexdigest()[:32]


def _still_holds(graph: Graph, witnesses: dict[str, Witness]) -> bool:
    """Each model still has rows of ours, and not all of them were put there since."""
    if not witnesses.keys() <= graph.schema.models.keys():
        return False
    ours = [(model, {ORIGIN: {"_eq": witness.origin}}) for model, witness in witnesses.items()]
    as_old = [(model, {REFRESHED_AT: {"_lte": w.stamp}}) for model, w in witnesses.items()]
    found = graph.exists([*ours, *as_old])
    return all(found[: len(ours)]) and any(found[len(ours) :])
