"""The models that masks and field rules are checked against, since a mutation has none."""

import re
from dataclasses import replace
from typing import Any

import graphql
import msgspec

from destination_graph.mutate.mutation_file import Mutation, MutationFile
from graph_core.dialects.user_query import is_list
from graph_core.exact_json import JsonObject
from graph_core.model.schema import (
    IS_PHANTOM,
    ORIGIN,
    REFRESHED_AT,
    Field,
    Model,
    Reference,
    Schema,
)

_BOOKKEEPING = ("id", ORIGIN, IS_PHANTOM, REFRESHED_AT, "metadata")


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


def is_derived(name: str, model: Model | None, row: JsonObject) -> bool:
    """Whether a field holds no data of its own, so that a mutation may lack it.

    These are the source's own ids and bookkeeping, and links that other fields give as well.
    """
    if name in ("__typename", "nodeId") or (name == "id" and "rowId" in row):
        return True
    if model is None:
        if IS_PHANTOM in row and name in _BOOKKEEPING:
            return True
        is_link = type(row[name]) is dict and row[name].keys() <= {"id", "nodeId", "__typename"}
        return is_link and is_held_in_columns(name, row)
    if reference := model.references.get(name):
        return is_held_in_columns(name, row) or is_named_by_columns(reference)
    field = model.fields.get(name)
    if field and (field.generated or (field.type == "ID" and model.key == (name,))):
        return True
    columns = (reference.column for reference in model.references.values())
    return not model.is_plain and name in (*_BOOKKEEPING, *model.reverse_fields, *columns)


def is_named_by_columns(reference: Reference) -> bool:
    """PostGraphile names a link after its columns, whichever of the two rows has them."""
    return reference.name.lower().startswith(f"{reference.model.lower()}by")


def is_held_in_columns(link: str, fields: JsonObject) -> bool:
    """Whether a link has columns of its own: `cityId` for `city`, or for `cityByCityId`."""
    names = {name.lower().replace("_", "") for name in fields}
    columns = re.split("And(?=[A-Z])", re.split("By(?=[A-Z])", link)[-1])
    is_by = columns != [link] and all(column.lower() in names for column in columns)
    return is_by or f"{link.lower().replace('_', '')}id" in names
