"""Saves work between our own two connectors, where nothing else sees their records."""

from graph_core.exact_json import JsonObject
from graph_core.model.schema import Model
from graphferry.runner.prepare.opened import Prepared
from graphferry.runner.processes.connector import Program


def source_shortcuts(prepared: Prepared) -> JsonObject:
    """A setting for the source that makes it quicker, and changes no row that arrives."""
    source, target = prepared.source, prepared.destination
    # The destination's models are unknown under a query, a transform or a mutation.
    if not (source and target and target.graph and target.models):
        return {}
    is_seen = prepared.run.capture or target.is_dry_run
    # An image may be of a release that lacks the setting.
    if is_seen or not isinstance(source.setup.connector, Program):
        return {}
    written = target.graph.schema.models
    # Elsewhere a whole record can be refused, for its model or for an origin that is not text.
    grouped = {
        model.name: sorted(_unused(model, written[model.name]))
        for model in target.models
        if model.name in written and model.is_plain == written[model.name].is_plain
    }
    return {"grouped_models": grouped}


def _unused(read: Model, written: Model) -> set[str]:
    """The fields, such as `id`, that both graphs compute. A backup of a plain table stores them."""
    return set() if read.is_plain else read.computed_names() & written.computed_names()
