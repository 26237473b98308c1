"""Runs a mirror with state: an incremental transfer, whose destination is told the stale rows."""

import logging
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from graph_core.dialects.interface import Indexed
from graph_core.exact_json import JsonObject
from graphferry.runner import catalogs
from graphferry.runner.mirror import key_file
from graphferry.runner.mirror.changes import NO_COUNTS, Changes
from graphferry.runner.prepare import Prepared
from graphferry.runner.reporting.totals import step
from graphferry.runner.state.file import StateFile
from graphferry.runner.tracker import Tracker

log = logging.getLogger(__name__)


def transfer_changes(
    prepared: Prepared, state: StateFile, tracker: Tracker, transfer: Callable[[Prepared], int]
) -> int:
    """Runs `transfer` as a mirror that reads as little as it can. Returns its exit code."""
    if reason := _why_in_full(prepared):
        log.info("The mirror compares every row, because %s.", reason)
        key_file.path_for(state.path).unlink(missing_ok=True)
        return transfer(prepared)
    with key_file.opened(key_file.path_for(state.path)) as keys:
        with step(tracker, "comparing", None):
            changes = Changes(prepared, state, keys)
            narrowed = _narrowed(prepared, changes.find())
        _explain(changes.in_full, prepared)
        for name in changes.in_full:  # With no cursor, the source reads the model whole.
            changes.progress.models.pop(name, None)
        state.saved.state = [changes.progress.dump(compress=False)]
        if not (code := transfer(narrowed)):
            with step(tracker, "finishing", None):
                changes.note_copied(tracker)
    return code


def _why_in_full(prepared: Prepared) -> str | None:
    source, target = prepared.source, prepared.destination
    assert source
    assert target
    if not source.graph:
        return "another source does not tell what it has deleted"
    if source.setup.config.get("subset") is not None:
        return "a row can join or leave a subset without changing"
    if target.setup.config.get("jsonata_expression") is not None:
        return "a transform can change keys or leave rows out"
    if not (isinstance(source.graph, Indexed) and isinstance(target.graph, Indexed)):
        return NO_COUNTS
    is_special = any(map(source.setup.config.get, ("query", "backfill")))
    if is_special or prepared.run.source_catalog != catalogs.CatalogChoice():
        return "the source has a query, a backfill or a catalog of its own"
    return None


def _explain(in_full: dict[str, str], prepared: Prepared) -> None:
    assert prepared.source
    by_reason = defaultdict[str, list[str]](list)
    for name, reason in in_full.items():
        by_reason[reason].append(name)
    for reason, names in by_reason.items():
        listed = " of " + ", ".join(names[:5]) + ", …" * (len(names) > 5)
        which = "" if len(names) == len(prepared.source.reads) > 1 else listed
        log.info("The mirror compares every row%s, because %s.", which, reason)


def _narrowed(prepared: Prepared, changes: dict[str, JsonObject]) -> Prepared:
    target = prepared.destination
    assert target
    setup = replace(target.setup, config=target.setup.config | {"mirror_changes": changes})
    streams = catalogs.streams_of(prepared.source_catalog)
    catalog = catalogs.for_source(streams, catalogs.CatalogChoice(), full_refresh=False)
    return replace(prepared, source_catalog=catalog, destination=replace(target, setup=setup))
