"""Saves work between our own two connectors, where nothing else sees their records."""

from graph_core.exact_json import JsonObject
from graph_core.model.schema import IS_PHANTOM, Model
from graphferry.runner.prepare.opened import Prepared
from graphferry.runner.processes.connector import Program


def source_shortcuts(prepared: Prepared) -> JsonObject:
    """Settings for the source that make it quicker, and change no row that arrives."""
    source, target = prepared.source, prepared.destination
    if not (source and source.graph and target and target.graph):
        return {}
    is_seen = prepared.run.capture or target.is_dry_run or target.mutation
    is_transformed = target.setup.config.get("jsonata_expression") is not None
    # An image may be of a release that lacks these settings.
    if is_seen or is_transformed or not isinstance(source.setup.connector, Program):
        return {}
    written = target.graph.schema.models
    models = [model for model in source.models or () if model.name in written]
    unused = {m.name: sorted(_computed(m) & _computed(written[m.name])) for m in models}
    return {"group_rows": True, "unused_fields": unused}


def _computed(model: Model) -> set[str]:
    """The fields, such as `id`, that the server computes and a copy never writes."""
    generated = {field.name for field in model.fields.values() if field.generated}
    return set() if model.is_plain else generated - {IS_PHANTOM, *model.key}
