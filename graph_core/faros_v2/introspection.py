"""Builds a Schema: types from introspection, keys and references from the schema document."""

from collections.abc import Callable, Container, Iterable
from functools import cache

from graph_core.errors import ServerError
from graph_core.exact_json import Object
from graph_core.faros_v2.client import Client
from graph_core.schema import Field, Model, Reference, Schema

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

_ARRAY_ITEMS = {
    "text": "String",
    "varchar": "String",
    "bool": "Boolean",
    "int2": "smallint",
    "int4": "Int",
    "int8": "bigint",
    "float4": "Float",
}


def fetch_schema(client: Client, document: Object) -> Schema:
    @cache
    def enums() -> Object:
        return {
            t["name"]: t["enumValues"] for t in client.execute(_ENUMS_QUERY)["__schema"]["types"]
        }

    try:
        roots = client.execute(_MODELS_QUERY)["__schema"]["queryType"]["fields"]
        types = {root["name"]: found for root in roots if (found := _listed_model(root))}
        models = {name: _model(found, document, types, enums) for name, found in types.items()}
    except (KeyError, TypeError, AttributeError) as error:
        raise ServerError("The server's schema is not that of a Faros V2 graph.") from error
    if not models:
        raise ServerError("The graph's schema has no Faros models.")
    return Schema(models)


def _listed_model(root: Object) -> Object | None:
    item: Object = root["type"]
    for _ in range(3):
        item = item.get("ofType") or {}
    is_model = "farosModel" in (item.get("description") or "") and item["name"] != "graph"
    return item if is_model and item["name"] == root["name"] else None


def _model(
    found: Object, document: Object, models: Container[str], enums: Callable[[], Object]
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
            fields[field["name"]] = _field(
                field["name"], kinds, named["name"], values, generated=generated
            )
        elif named["name"] in models and "LIST" in kinds:
            back_references[field["name"]] = named["name"]
        elif named["name"] in models:
            reverse_fields.append(field["name"])
    key = tuple(by_column.get(part, part) for part in document["primaryKeys"].get(name, ()))
    if not all(part in fields or part in references for part in key):
        key = ()
    return Model(name, key, fields, references, back_references, tuple(reverse_fields))


def _unwrapped(wrapped: Object) -> tuple[list[str], Object]:
    kinds = []
    while wrapped.get("ofType"):
        kinds.append(wrapped["kind"])
        wrapped = wrapped["ofType"]
    return kinds, wrapped


def _field(
    name: str, kinds: list[str], scalar: str, values: Iterable[Object], *, generated: bool
) -> Field:
    is_array = scalar.startswith("_")
    return Field(
        name,
        _ARRAY_ITEMS.get(scalar[1:], scalar[1:]) if is_array else scalar,
        is_list=is_array or "LIST" in kinds,
        null_items=is_array or kinds[-1:] == ["LIST"],
        array_type=scalar if is_array else None,
        required=kinds[:1] == ["NON_NULL"],
        generated=generated,
        choices=tuple(value["name"] for value in values),
    )
