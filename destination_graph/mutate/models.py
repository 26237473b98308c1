"""The models that masks and field rules are checked against, since a mutation has none."""

from dataclasses import replace
from typing import Any

import graphql
import msgspec

from destination_graph.mutate.mutation_file import Mutation, MutationFile
from graph_core.dialects.user_query import is_list
from graph_core.exact_json import JsonObject
from graph_core.model.schema import (
    Field,
    Model,
    Schema,
)


def packed_models(schema: Schema) -> JsonObject:
    """A source's models as JSON, for the setting `source_models`."""
    plain = {
        name: replace(m, fields={n: replace(f, normalize=None) for n, f in m.fields.items()})
        for name, m in schema.models.items()
    }
    packed: JsonObject = msgspec.to_builtins(plain)
    return packed


def unpacked_models(packed: JsonObject) -> Schema:
    return Schema(msgspec.convert(packed, dict[str, Model]))


def sent_models(source: Schema, file: MutationFile, *, is_transformed: bool) -> Schema:
    """The source's models, with the fields that the mutations take besides.

    The source's keys and links stay, so that a masked key is masked wherever it is referred to.
    """
    models = dict(source.models)
    for name, mutation in file.by_name.items():
        is_for_any = len(file.by_name) == 1 and name not in source.models
        if name and name not in models:
            models[name] = Model(name, (), {}, is_plain=True)
        for model in [*models.values()] if is_for_any else [models[name]]:
            models[model.name] = _with_inputs(model, mutation, is_transformed=is_transformed)
    return Schema(models)


def _with_inputs(model: Model, mutation: Mutation, *, is_transformed: bool) -> Model:
    kept = {*model.references, *(model.key if is_transformed else model.fields)}
    added = {n: _field(n, field.type) for n, field in mutation.fields.items() if n not in kept}
    return replace(model, fields=model.fields | added)


def _field(name: str, kind: Any) -> Field:
    named = graphql.get_named_type(kind)
    is_json = graphql.is_input_object_type(named) or "json" in named.name.lower()
    return Field(
        name,
        "json" if is_json else "String" if named.name == "ID" else named.name,
        is_list=is_list(kind),
        null_items=True,
        required=graphql.is_non_null_type(kind),
        choices=tuple(getattr(named, "values", ())),
    )
