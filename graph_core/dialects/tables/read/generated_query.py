"""Generates the query that reads all that is needed to recreate a model's rows."""

from dataclasses import replace

from graphql import parse

from graph_core.dialects.interface import Condition
from graph_core.dialects.tables.api import Api
from graph_core.dialects.tables.read.ids_to_keys import ReferenceKeys
from graph_core.dialects.tables.read.queries import Query, query_in
from graph_core.errors import ConfigError
from graph_core.model.schema import IS_PHANTOM, ORIGIN, REFRESHED_AT, Model


def generated_query(
    api: Api, model: Model, where: Condition | None, keys: ReferenceKeys | None, *, keys_only: bool
) -> Query:
    """Builds a model's query. With `keys`, it selects references as ids, for `keys` to replace."""
    stamp = None if model.is_plain else REFRESHED_AT
    names = model.key if keys_only else [*model.fields, *model.references]
    joined = {name: _selection(api, model, name, ()) for name in names if name != stamp}
    selection = " ".join(keys.selection(model, n) if keys else joined[n] for n in joined)
    root = api.bindings[model.name].select
    aliased = root if root == model.name else f"{model.name}: {root}"
    query = query_in(parse(f"query read {{ {aliased} {{ {selection} }} }}", no_location=True), api)
    shows_phantoms = keys_only or model.is_plain or IS_PHANTOM in model.fields
    marks_phantoms = not shows_phantoms and ORIGIN in model.fields
    return replace(query, where=where, reference_keys=keys, marks_phantoms=marks_phantoms)


def _selection(api: Api, model: Model, name: str, within: tuple[str, ...]) -> str:
    if name not in model.references:
        return name
    target = api.schema.models[model.references[name].model]
    if not target.key or target.name in within:
        raise ConfigError(
            f"{model.name}.{name} refers to {target.name}, which has no natural key that another "
            "graph could resolve. Leave the referring model out with --exclude-models."
        )
    parts = (_selection(api, target, part, (*within, target.name)) for part in target.key)
    return f"{api.bindings[model.name].aliased(name)} {{ {' '.join(parts)} }}"
