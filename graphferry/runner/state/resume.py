"""Decides which state file a run has, and whether the state in it still holds."""

import hashlib
import logging
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from graph_core import exact_json
from graph_core.airbyte.progress import LastWrite
from graph_core.config import headers
from graph_core.dialects.interface import Condition, Graph
from graph_core.errors import ConfigError
from graph_core.model.schema import ORIGIN, REFRESHED_AT
from graphferry.runner.plan import Run
from graphferry.runner.prepare import OpenConnector, Prepared
from graphferry.runner.state.file import IF_NO_STATE, Place, Saved, StateFile
from graphferry.runner.state.lock import locked
from source_graphql import load_state

log = logging.getLogger(__name__)

RESUMABLE_HOURS = 24
_ROWS_GONE = "Rows that were copied are no longer there"


def open_state(prepared: Prepared, stack: ExitStack) -> StateFile | None:
    """Locks and loads the run's state file, and forgets state that no longer holds."""
    run, source, destination = prepared.run, prepared.source, prepared.destination
    if source is None:
        return None
    if source.graph and source.setup.config.get("subset") and not run.is_incremental:
        return None  # A subset has nothing to resume from.
    fresh = Saved(_place(source), None, None)
    if destination:
        path = run.state or _default_path(run, source, destination)
        fresh.destination = _place(destination)
        # Faros's destination takes its origin from the prefix. Ours has the origin in its shape.
        prefix = None if destination.graph else run.stream_prefix
        shape = [source.shape, destination.shape, prefix]
        fresh.shape = _digest(shape + _header_choices(source, destination))
    elif run.state:
        path = run.state
    else:
        return None
    if path.exists() and not path.is_file():
        raise ConfigError(f"{path} is not a regular file. Choose another with --state.")
    is_saving = destination is not None and not destination.is_dry_run
    if is_saving and not (run.watch or lock_state(run, path, stack)):  # A watch holds the lock.
        return None

    backup = destination.backup if destination else None
    state = StateFile(path, fresh, backup.last_write if backup else float)
    doubt = state.load()
    if source.graph:
        _check_is_state(state, source.graph)
    if doubt := doubt or _doubt(run, state, source, destination):
        log.warning("%s, so everything is read again.", doubt)
        state.forget()
        if is_saving:
            state.save()  # At once: this run's first rows could make the old state look true.
    elif run.reads_everything:
        state.forget_rejects()
    return state


def _check_is_state(state: StateFile, source: Graph) -> None:
    """Rejects a `--state` file that holds no state, so that it is not overwritten."""
    try:
        load_state(state.saved.state, source.identity)
    except ConfigError as error:
        raise ConfigError(f"{state.path}: {error} {IF_NO_STATE}") from None


def _place(opened: OpenConnector) -> Place:
    """Identifies a graph in the state file. Tenants share addresses, so a server's goes by both."""
    identity = opened.graph.identity if opened.graph else opened.address
    return Place(identity if "://" in identity else opened.address, identity)


def _header_choices(*sides: OpenConnector) -> list[tuple[str, str]]:
    """Under another role or tenant, one address has other rows."""
    given = ((side.setup.side, side.setup.endpoint.get("headers")) for side in sides if side.graph)
    return [(name, found) for name, own in given if (found := headers.fingerprint(own or {}))]


def _default_path(run: Run, source: OpenConnector, destination: OpenConnector) -> Path:
    selection = ["bucket_id", "bucket_total", "query"]
    if not run.is_incremental:
        selection += ["models_filter", "exclude_models"]
    if source.setup.config.get("variables"):
        selection.append("variables")
    chosen = [source.setup.config.get(name) for name in selection]
    foreign = [side.shape for side in (source, destination) if not side.graph]
    places = [_place(source).address, _place(destination).address]
    name = _digest([*places, chosen, foreign, *_header_choices(source, destination)])[:8]
    if not run.is_incremental:
        return Path(f".graphferry-{name}.state.json")
    connection = (run.connection_name or "graphferry").replace("/", "_")
    return Path(f"{connection}__{name}__state.json")


def _digest(value: Any) -> str:
    return hashlib.sha256(exact_json.encode_sorted(value)).hexdigest()[:32]


def lock_state(run: Run, path: Path, stack: ExitStack) -> bool:
    try:
        stack.enter_context(locked(path))
    except OSError as error:
        if run.is_incremental:
            raise ConfigError(
                f"Cannot keep state in {path}: {error.strerror}. Choose a file with --state."
            ) from None
        log.warning("The working folder cannot be written, so this run could not be resumed.")
        return False
    return True


def _doubt(
    run: Run, state: StateFile, source: OpenConnector, destination: OpenConnector | None
) -> str | None:
    """Returns the reason not to trust a state that matches these graphs and settings, if any."""
    if not state.saved.state:
        return None
    # So long after, the same command is a new copy, and what it wrote may have been changed.
    if not run.is_incremental and time.time() - state.path.stat().st_mtime > RESUMABLE_HOURS * 3600:
        return f"The unfinished run is over {RESUMABLE_HOURS} hours old"
    if not (destination and (graph := destination.graph)):
        return None
    # Plain rows have no time that would show an older file, or one that was parted from its log.
    if destination.backup and destination.backup.written_before < state.saved.written:
        return _ROWS_GONE
    if last_writes := state.saved.last_writes:
        return None if _still_holds(graph, last_writes) else _ROWS_GONE
    if destination.mutation:
        return None  # Its rows cannot be read back, or there would be last writes.
    if source.graph and not any(graph.exists([(model, {}) for model in graph.schema.models])):
        return "The destination is empty"
    return None


def _still_holds(graph: Graph, last_writes: dict[str, LastWrite]) -> bool:
    """Checks that the rows of the last run are still in the destination."""
    if not last_writes.keys() <= graph.schema.models.keys():
        return False

    def probes(field: str, test: str, values: dict[str, str | None]) -> list[tuple[str, Condition]]:
        return [(model, {field: {test: value}} if value else {}) for model, value in values.items()]

    ours = probes(ORIGIN, "_eq", {model: write.origin for model, write in last_writes.items()})
    stamps = {model: write.stamp for model, write in last_writes.items()}
    since, until = probes(REFRESHED_AT, "_gte", stamps), probes(REFRESHED_AT, "_lte", stamps)
    # No model has been emptied or rolled back, and not all of them have been filled anew.
    return all(graph.exists([*ours, *since])) and any(graph.exists(until))
