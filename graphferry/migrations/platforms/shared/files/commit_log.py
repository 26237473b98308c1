"""Adds and replaces many files in one commit, which stays atomic wherever a run is killed.

A run's own files are named .graphferry-v1-RUN.KIND. It writes a `ticket`, then a `plan` that lists
the files to add and to replace. It publishes the added files, and then commits by publishing its
ticket as `done`. Until then our readers ignore the added files, and afterwards they ignore the
replaced ones.

Another run may undo a plan that has stalled. It removes the ticket first, so that the plan's owner
can no longer commit.
"""

import json
import logging
import posixpath
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from secrets import token_hex

from graph_core.errors import GraphferryError
from graphferry.migrations.platforms.shared.files import partitions
from graphferry.migrations.platforms.shared.files.store import ChangedError, Entry, Store, below

log = logging.getLogger(__name__)

PREFIX, VERSION = ".graphferry-", "v1"
RUN = re.compile(r"\d{8}T\d{6}-[0-9a-f]{12}")
STALLED_SECONDS = 20.0
"""A commit that makes no progress for this long is treated as dead."""
ABANDONED_SECONDS = 24 * 3600


def new_run() -> str:
    return f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime())}-{token_hex(6)}"


def path_of(folder: str, run: str, kind: str) -> str:
    return posixpath.join(folder, f"{PREFIX}{VERSION}-{run}.{kind}")


def begin(
    store: Store, folder: str, run: str, added: Sequence[str], replaced: Sequence[Entry]
) -> None:
    """Writes the run's ticket and plan."""
    plan = {"added": added, "replaced": {below(folder, e.path): e.stamp for e in replaced}}
    with store.create(path_of(folder, run, "ticket")):
        pass
    with store.create(path_of(folder, run, "draft")) as out:
        out.write(json.dumps(plan).encode())
    store.publish(path_of(folder, run, "draft"), path_of(folder, run, "plan"))


def committed(store: Store, entries: Sequence[Entry]) -> list[Entry]:
    """Filters out uncommitted and replaced files, according to the plans among the entries."""
    own = {entry.path: entry for entry in entries if entry.name.startswith(PREFIX)}
    hidden: dict[str, str | None] = {}
    for path, entry in own.items():
        if not entry.name.startswith(f"{PREFIX}{VERSION}-"):
            raise GraphferryError(f"{path} is from a newer graphferry. Upgrade this one.")
        if path.endswith(".plan"):
            hidden |= _hidden_by(store, entry, f"{path.removesuffix('plan')}done" in own)
    return [entry for entry in entries if not _is_among(entry, hidden)]


def _hidden_by(store: Store, plan: Entry, is_done: bool) -> dict[str, str | None]:
    """The paths that a plan hides: its added files until it is done, and then its replaced ones.

    A replaced file comes with its stamp, since someone may put a new one under the same name.
    """
    with store.open(plan) as file:
        listed = json.load(file)
    stamps = listed["replaced"] if is_done else dict.fromkeys(listed["added"])
    return {posixpath.join(posixpath.dirname(plan.path), name): stamps[name] for name in stamps}


def _is_among(entry: Entry, stamps: dict[str, str | None]) -> bool:
    return stamps.get(entry.path, False) in (None, entry.stamp)


def runs(store: Store, folder: str) -> dict[str, dict[str, Entry]]:
    """Lists each run's commit files and staged files, by kind."""
    found: dict[str, dict[str, Entry]] = {}
    for entry in store.walk(folder, f"{PREFIX}{VERSION}-"):
        run, _, kind = entry.name.removeprefix(f"{PREFIX}{VERSION}-").partition(".")
        if not entry.is_folder:
            found.setdefault(run, {})[kind] = entry
    return found


def finish_or_undo(store: Store, folder: str, run: str) -> None:
    """Finishes the run's commit if it is done, undoes it if not, and removes the run's files."""
    store.remove([path_of(folder, run, "ticket")])
    own = runs(store, folder).get(run, {})
    store.remove(entry.path for kind, entry in own.items() if kind not in ("plan", "done"))
    with suppress(ChangedError):  # Another run has settled it.
        if "plan" in own and (hidden := _hidden_by(store, own["plan"], "done" in own)):
            discard(store, folder, [e.path for e in store.walk(folder) if _is_among(e, hidden)])
    for kind in ("plan", "done"):  # In this order: a plan alone would disown the new files.
        store.remove([own[kind].path] if kind in own else [])


def discard(store: Store, folder: str, paths: Sequence[str]) -> None:
    """Removes the files, and the partition folders that this leaves empty."""
    store.remove(paths)
    parents = set()
    for path in paths:
        while (path := posixpath.dirname(path)) != folder and partitions.is_partition(path):
            parents.add(path)
    for parent in sorted(parents, reverse=True):
        store.prune(parent)


def recover(store: Store, folder: str, *, sparing: str = "") -> None:
    """Waits for commits that are in progress, and cleans up after runs that were killed."""
    seen, since = None, time.monotonic()
    while True:
        open_runs = []
        for run, own in runs(store, folder).items():
            age = time.time() - max(entry.modified for entry in own.values())
            if "done" in own or (age > ABANDONED_SECONDS and run != sparing):
                finish_or_undo(store, folder, run)
            elif "plan" in own:
                open_runs.append(run)
        if not open_runs:
            return
        state = {e.path for e in store.walk(folder) if any(run in e.path for run in open_runs)}
        if state != seen:
            seen, since = state, time.monotonic()
        if time.monotonic() - since < STALLED_SECONDS:
            time.sleep(min(0.1 + (time.monotonic() - since) / 2, 2))
            continue
        log.warning("Undoing a write to %s that an earlier run did not finish.", folder)
        for run in open_runs:
            finish_or_undo(store, folder, run)
