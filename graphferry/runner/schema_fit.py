"""Finds the source's data that the destination's schema, or a strict mask, has no place for."""

import json
import shlex
from collections.abc import Iterator, Mapping
from itertools import compress

from destination_graph import DestinationConfig, MaskFile
from graph_core.dialects.interface import Condition, Graph
from graph_core.errors import ConfigError, suggestion
from graph_core.model.schema import Model, Schema

Probes = dict[str, tuple[str, Condition]]

_JSON = {"json", "jsonb"}
_IN_A_CONFIG = (
    "A config leaves them out with exclude_models, `unknown_fields: drop` and exclude_fields_map."
)


class MisfitError(ConfigError):
    """The source has data that the destination has no place for."""


def check_fit(
    source: Graph, models: list[Model], target: Schema, config: DestinationConfig
) -> None:
    """Raises one MisfitError that lists every model and field that could not be copied.

    Only what holds data counts, so schemas may differ in their empty parts.
    """
    excluded = config.excluded_fields(source.schema)
    _check_exclusions(excluded, source.schema, target)
    writable = {name: model for name, model in target.models.items() if model.key}
    absent = {m.name: (m.name, Condition()) for m in models if m.name not in writable}
    rekeyed = {name: (name, Condition()) for name in _rekeyed(source.schema, models, writable)}
    unknown, misshapen = _misfit_fields(models, writable, excluded)
    if config.unknown_fields == "drop":
        unknown = {}
    probes = absent | rekeyed | unknown | misshapen
    found = set(compress(probes, source.exists(list(probes.values()))))

    faults, flags = [], []
    if names := sorted(found & unknown.keys()):
        faults.append(f"Fields that it lacks: {', '.join(names)}.")
        flags.append("--drop-unknown")
    if names := sorted(found & misshapen.keys()):
        faults.append(f"Fields that differ in being a list or a reference: {', '.join(names)}.")
        for model_name, _, name in (name.rpartition(".") for name in names):
            excluded[model_name].add(name)
        chosen = json.dumps({name: sorted(fields) for name, fields in excluded.items() if fields})
        flags.append(f"--dst.exclude_fields_map {shlex.quote(chosen)}")
    if names := sorted(found & absent.keys()):
        shown = (name + " (it has no key there)" * (name in target.models) for name in names)
        faults.insert(0, f"Models that it lacks: {', '.join(shown)}.")
        flags.append(f"--exclude-models {','.join(names)}")
    faults += [
        f"{name} is keyed by {', '.join(source.schema.models[name].key)} here and by "
        f"{', '.join(target.models[name].key)} there. Make the new keys with --transform."
        for name in sorted(found & rekeyed.keys())
    ]
    if faults:
        listed = "".join(f"\n  - {fault}" for fault in faults)
        way_out = f"\n{_IN_A_CONFIG}\nTo copy the rest, add: {' '.join(flags)}" if flags else ""
        raise MisfitError(
            f"The source has data that the destination has no place for.{listed}{way_out}"
        )


def check_strict(
    source: Graph, models: list[Model], mask: MaskFile, config: DestinationConfig
) -> None:
    """Raises one error that lists every populated field that a strict mask does not list."""
    excluded = config.excluded_fields(source.schema)
    carried = {name: source.schema.models[name].key for name in _reached(source.schema, models)}
    carried |= {model.name: (*model.key, *model.data_names()) for model in models}
    unlisted = [
        (model, name)
        for model, names in carried.items()
        for name in mask.refused.get(model, set()).intersection(names) - excluded[model]
    ]
    probes = [(model, has_value(source.schema.models[model], name)) for model, name in unlisted]
    if populated := list(compress(unlisted, source.exists(probes))):
        raise mask.strict_error(populated)


def _misfit_fields(
    models: list[Model], target: Mapping[str, Model], excluded: dict[str, set[str]]
) -> tuple[Probes, Probes]:
    """The fields that the destination lacks, and those that it has in another shape."""
    unknown, misshapen = {}, {}
    for model in (model for model in models if model.name in target):
        places = _places(target[model.name])
        for name in set(model.data_names()) - excluded[model.name]:
            probe = model.name, has_value(model, name)
            if name not in places:
                unknown[f"{model.name}.{name}"] = probe
            elif not _is_alike(model, target[model.name], name):
                misshapen[f"{model.name}.{name}"] = probe
    return unknown, misshapen


def _is_alike(source: Model, target: Model, name: str) -> bool:
    """Whether the field has one shape in both models. JSON can hold a list or a single value."""
    if name in source.references or name in target.references:
        return name in source.references and name in target.references
    ours, theirs = source.fields[name], target.fields[name]
    return ours.is_list == theirs.is_list or not _JSON.isdisjoint((ours.type, theirs.type))


def _places(model: Model) -> list[str]:
    """The fields that take a value.

    For a plain table that is all of them: a backup may not know which ones are generated.
    """
    return list(model.fields) if model.is_plain else model.data_names()


def has_value(model: Model, name: str) -> Condition:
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


def _rekeyed(schema: Schema, models: list[Model], target: Mapping[str, Model]) -> Iterator[str]:
    """The models in which the destination's key would take different rows for one."""
    for name in _reached(schema, models) & target.keys():
        if not set(schema.models[name].key) <= set(target[name].key):
            yield name


def _check_exclusions(excluded: dict[str, set[str]], source: Schema, target: Schema) -> None:
    """Refuses an excluded field that neither graph has: a misspelt name would let it through."""
    for name, fields in excluded.items():
        models = [schema.models[name] for schema in (source, target) if name in schema.models]
        known = {field for model in models for field in (*model.fields, *model.references)}
        for field in sorted(fields - known):
            raise ConfigError(
                f"exclude_fields_map: neither graph has {name}.{field}.{suggestion(field, known)}"
            )
