"""Converts a schema to and from the JSON that a file stores.

That JSON is a released format: change it only with the format version.
"""

from dataclasses import replace
from typing import Any

from graph_core import exact_json
from graph_core.errors import ConfigError
from graph_core.model.schema import (
    IS_PHANTOM,
    ORIGIN,
    REFRESHED_AT,
    Field,
    ForeignKey,
    Model,
    Reference,
    Schema,
)

ID = "id"
PLAIN_ID = "_ferryRow"
"""Takes the place of `id` in a plain model, which may have a field of that name for its data."""
_BOOKKEEPING = (
    Field(ID, "String", required=True, generated=True),
    Field(ORIGIN, "String"),
    Field(REFRESHED_AT, "timestamptz", required=True),
    Field(IS_PHANTOM, "Boolean", generated=True),
)
_FIELD_MEMBERS = {
    "name": "name",
    "type": "type",
    "list": "is_list",
    "nullItems": "null_items",
    "arrayType": "array_type",
    "required": "required",
    "generated": "generated",
    "choices": "choices",
    "folding": "folding",
}
"""The attribute of Field behind each stored member. One that is false or empty is left out."""


def storable(schema: Schema) -> Schema:
    """The models whose rows can be identified, each with the fields that every model has."""
    kept = {name for name, model in schema.models.items() if model.key}
    while orphans := {name for name in kept if not _key_targets(schema.models[name]) <= kept}:
        kept -= orphans
    return Schema({name: _completed(schema.models[name], kept) for name in sorted(kept)})


def _key_targets(model: Model) -> set[str]:
    return {model.references[part].model for part in model.key if part in model.references}


def id_name(model: Model) -> str:
    return PLAIN_ID if model.is_plain else ID


def _completed(model: Model, kept: set[str]) -> Model:
    if model.is_plain:
        links = tuple(link for link in model.foreign_keys if link.model in kept)
        fields = {name: _plain_field(f, name in model.key) for name, f in model.fields.items()}
        fields[PLAIN_ID] = Field(PLAIN_ID, "String", required=True, generated=True)
        return replace(model, fields=fields, foreign_keys=links, cursor_field=None)
    fields = dict(model.fields)
    for standard in _BOOKKEEPING:
        given = fields.setdefault(standard.name, standard)
        if given.generated and not standard.generated:
            fields[standard.name] = standard
    if not fields[ID].generated:
        raise ConfigError(
            f"{model.name}.id holds data, but a local graph generates the field of that name."
        )
    for part in model.key:
        if part not in model.references and (part not in fields or fields[part].generated):
            raise ConfigError(f"The key of {model.name} has {part}, which is no writable field.")
    return replace(
        model,
        fields=fields,
        references={name: r for name, r in model.references.items() if r.model in kept},
        back_references={name: m for name, m in model.back_references.items() if m in kept},
    )


def _plain_field(field: Field, is_key: bool) -> Field:
    """Relaxes a plain table's field, since the source database owns its defaults and formulas."""
    generated = field.generated and not is_key
    return replace(field, required=is_key, generated=generated, array_type=None)


def dumps(schema: Schema) -> str:
    models = [
        {
            "name": model.name,
            "key": model.key,
            "fields": [_dump_field(field) for field in model.fields.values()],
            "references": [
                {"name": reference.name, "model": reference.model, "column": reference.column}
                for reference in model.references.values()
            ],
            "backReferences": model.back_references,
            **({"plain": dump_plain(model)} if model.is_plain else {}),
        }
        for model in schema.models.values()
    ]
    return exact_json.encode({"models": models}).decode()


def dump_plain(model: Model) -> dict[str, Any]:
    links = [
        {"columns": link.columns, "model": link.model, "targetColumns": link.target_columns}
        for link in model.foreign_keys
    ]
    return {"foreignKeys": links} | ({"inherits": model.inherits} if model.inherits else {})


def _dump_field(field: Field) -> dict[str, Any]:
    return {key: value for key, name in _FIELD_MEMBERS.items() if (value := getattr(field, name))}


def loads(text: str) -> Schema:
    models = map(_load_model, exact_json.decode(text)["models"])
    return Schema({model.name: model for model in models})


def _load_model(stored: dict[str, Any]) -> Model:
    return Model(
        name=stored["name"],
        key=tuple(stored["key"]),
        fields={field["name"]: _load_field(field) for field in stored["fields"]},
        references={
            r["name"]: Reference(name=r["name"], model=r["model"], column=r["column"])
            for r in stored["references"]
        },
        back_references=stored["backReferences"],
        is_plain="plain" in stored,
        inherits=tuple(stored.get("plain", {}).get("inherits", ())),
        foreign_keys=tuple(
            ForeignKey(tuple(link["columns"]), link["model"], tuple(link["targetColumns"]))
            for link in stored.get("plain", {}).get("foreignKeys", ())
        ),
    )


def _load_field(stored: dict[str, Any]) -> Field:
    field = Field(**{name: stored[key] for key, name in _FIELD_MEMBERS.items() if key in stored})
    return replace(field, choices=tuple(field.choices))
