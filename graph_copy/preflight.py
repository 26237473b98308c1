"""Finds, before the first write, everything in the source that the destination has no place for."""

from collections.abc import Iterator
from itertools import compress

from destination_graph.config import DestinationConfig
from destination_graph.field_rules import fields_by_model
from destination_graph.mask_file import MaskFile
from graph_core.errors import ConfigError, suggestion
from graph_core.graph import Condition, Graph
from graph_core.schema import Model, Schema


class MisfitError(ConfigError):
    """The source has data that the destination has no place for."""


def check_fit(
    source: Graph, models: list[Model], target: Schema, config: DestinationConfig
) -> None:
    """Only what holds data counts, so schemas may differ in their empty parts."""
    excluded = fields_by_model(config.exclude_fields_map)
    _check_exclusions(excluded, source.schema, target)
    absent = [model.name for model in models if model.name not in target.models]
    rekeyed = sorted(_rekeyed(source.schema, models, target))
    unknown = {
        f"{model.name}.{name}": (model.name, _has_value(model, name))
        for model in models
        if model.name in target.models and config.unknown_fields == "fail"
        for name in model.data_names()
        if name not in excluded[model.name] and name not in target.models[model.name].data_names()
    }
    probes = {name: (name, Condition()) for name in (*absent, *rekeyed)} | unknown
    found = dict(zip(probes, source.exists(list(probes.values())), strict=True))

    faults = []
    if names := [name for name in absent if found[name]]:
        faults.append(
            f"Models that it lacks: {', '.join(names)}. "
            f"To leave them out: --exclude-models {','.join(names)}"
        )
    if names := [name for name in unknown if found[name]]:
        faults.append(
            f"Fields that it lacks: {', '.join(names)}. To leave them out: --drop-unknown "
            "(`unknown_fields: drop`), or name each in exclude_fields_map"
        )
    faults += [
        f"{name} is keyed by {', '.join(source.schema.models[name].key)} here and by "
        f"{', '.join(target.models[name].key)} there. Make the new keys with --transform"
        for name in rekeyed
        if found[name]
    ]
    if faults:
        listed = "".join(f"\n  - {fault}" for fault in faults)
        raise MisfitError(f"The source has data that the destination has no place for.{listed}")


def check_strict(
    source: Graph, models: list[Model], mask: MaskFile, config: DestinationConfig
) -> None:
    """Names at once all the fields that a strict mask would otherwise stop at one by one."""
    excluded = fields_by_model(config.exclude_fields_map)
    carried = {name: source.schema.models[name].key for name in _reached(source.schema, models)}
    carried |= {model.name: (*model.key, *model.data_names()) for model in models}
    unlisted = [
        (model, name)
        for model, names in carried.items()
        for name in mask.refused.get(model, set()).intersection(names) - excluded[model]
    ]
    probes = [(model, _has_value(source.schema.models[model], name)) for model, name in unlisted]
    if populated := list(compress(unlisted, source.exists(probes))):
        raise mask.strict_error(populated)


def _has_value(model: Model, name: str) -> Condition:
    column = model.references[name].column if name in model.references else name
    return {column: {"_is_null": False}}


def _reached(schema: Schema, models: list[Model]) -> set[str]:
    """The models whose keys a copy of these carries."""
    reached = {model.name for model in models}
    pending = [r.model for model in models for r in model.references.values()]
    while pending:
        model = schema.models[pending.pop()]
        if model.name not in reached:
            reached.add(model.name)
            pending += [r.model for r in model.references.values() if r.name in model.key]
    return reached


def _rekeyed(schema: Schema, models: list[Model], target: Schema) -> Iterator[str]:
    """The models in which the destination's key would take different rows for one."""
    for name in _reached(schema, models) & target.models.keys():
        if not set(schema.models[name].key) <= set(target.models[name].key):
            yield name


def _check_exclusions(excluded: dict[str, set[str]], source: Schema, target: Schema) -> None:
    """A misspelt name would let the field through."""
    for name, fields in excluded.items():
        models = [schema.models[name] for schema in (source, target) if name in schema.models]
        known = {field for model in models for field in (*model.fields, *model.references)}
        for field in sorted(fields - known):
            raise ConfigError(
                f"exclude_fields_map: neither graph has {name}.{field}.{suggestion(field, known)}"
            )
