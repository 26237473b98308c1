"""Builds a Schema: types from introspection, keys and references from the schema document."""

from collections.abc import Callable, Container
from dataclasses import replace
from functools import cache

from graph_core.dialects.tables.bindings import Binding
from graph_core.dialects.tables.column_types import column_field
from graph_core.errors import ServerError
from graph_core.exact_json import JsonObject
from graph_core.model.schema import ForeignKey, Model, Reference
from graph_core.model.values import JSON_TYPES, without_literals

# Only the types that root fields list: a tenth of a whole introspection, which is mostly inputs.
_MODELS_QUERY = """
query models {
  __schema { queryType { fields { name type { ofType { ofType { ofType {
    name
    description
    fields { name description type { ...Named ofType { ...Named ofType { ...Named ofType {
      ...Named
    } } } } }
  } } } } } } }
}
fragment Named on __Type { kind name }
"""
# Asked apart, since servers refuse an introspection that nests three lists.
_ENUMS_QUERY = "query enums { __schema { types { name enumValues { name } } } }"


def fetch_bindings(ask: Callable[[str], JsonObject], document: JsonObject) -> list[Binding]:
    """Introspects the server, and returns a binding for each Faros model."""

    @cache
    def enums() -> JsonObject:
        types = ask(_ENUMS_QUERY)["__schema"]["types"]
        return {kind["name"]: kind["enumValues"] for kind in types}

    try:
        roots = ask(_MODELS_QUERY)["__schema"]["queryType"]["fields"]
        types = {root["name"]: found for root in roots if (found := _listed_model(root))}
        models = [_model(found, document, types, enums) for found in types.values()]
        bindings = [_binding(model, document.get("plainTables", {})) for model in models]
    except (KeyError, TypeError, AttributeError) as error:
        raise ServerError("The server's schema is not that of a Faros V2 graph.") from error
    if not models:
        raise ServerError("The graph's schema has no Faros models.")
    names = {root["name"] for root in roots}
    return [
        replace(b, aggregate=name) if (name := f"{b.select}_aggregate") in names else b
        for b in bindings
    ]


def _binding(model: Model, plain_tables: JsonObject) -> Binding:
    """Binds a model. A local graph may list it as a plain table, whose id column is hidden."""
    if (plain := plain_tables.get(model.name)) is None:
        return Binding.standard(model, "id")
    fields = {
        name: replace(field, folding=plain["foldings"].get(name, ""))
        for name, field in model.fields.items()
        if name != plain["idColumn"]
    }
    links = tuple(
        ForeignKey(tuple(link["columns"]), link["model"], tuple(link["targetColumns"]))
        for link in plain["foreignKeys"]
    )
    model = replace(model, fields=fields, is_plain=True, foreign_keys=links)
    model = replace(model, inherits=tuple(plain.get("inherits", ())))
    return Binding.standard(model, plain["idColumn"])


def _listed_model(root: JsonObject) -> JsonObject | None:
    item: JsonObject = root["type"]
    for _ in range(3):
        item = item.get("ofType") or {}
    is_model = "farosModel" in (item.get("description") or "") and item["name"] != "graph"
    return item if is_model and item["name"] == root["name"] else None


def _model(
    found: JsonObject, document: JsonObject, models: Container[str], enums: Callable[[], JsonObject]
) -> Model:
    name = found["name"]
    writable = document["scalars"].get(name, {})
    references = {
        link["field"]: Reference(link["field"], link["model"], link["foreignKey"])
        for link in document["references"].get(name, {}).values()
        if link["model"] in models and link["foreignKey"] in writable
    }
    by_column = {reference.column: reference.name for reference in references.values()}
    fields, back_references, reverse_fields = {}, {}, []
    for field in found["fields"]:
        kinds, named = _unwrapped(field["type"])
        if field["name"] in by_column or field["name"] in references:
            continue
        if named["kind"] in ("SCALAR", "ENUM"):
            generated = field["description"] == "generated" or field["name"] not in writable
            values = enums()[named["name"]] if named["kind"] == "ENUM" else ()
            choices = (value["name"] for value in values)
            column = column_field(field["name"], kinds, named["name"], choices, generated=generated)
            if column.type in JSON_TYPES and not document.get("keepsLiterals"):
                column = replace(column, normalize=without_literals)
            fields[field["name"]] = column
        elif named["name"] in models and "LIST" in kinds:
            back_references[field["name"]] = named["name"]
        elif named["name"] in models:
            reverse_fields.append(field["name"])
    key = tuple(by_column.get(part, part) for part in document["primaryKeys"].get(name, ()))
    if not all(part in fields or part in references for part in key):
        key = ()
    return Model(name, key, fields, references, back_references, tuple(reverse_fields))


def _unwrapped(wrapped: JsonObject) -> tuple[list[str], JsonObject]:
    kinds = []
    while wrapped.get("ofType"):
        kinds.append(wrapped["kind"])
        wrapped = wrapped["ofType"]
    return kinds, wrapped
