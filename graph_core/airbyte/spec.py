"""Generates a connector's spec from its config model, in the JSON Schema that Airbyte shows."""

import ast
import inspect
from collections.abc import Iterator
from itertools import pairwise

from pydantic.json_schema import GenerateJsonSchema
from pydantic_core.core_schema import ModelSchema

from graph_core.config.base import Config
from graph_core.exact_json import JsonObject


def connection_specification(config: type[Config]) -> JsonObject:
    schema = config.model_json_schema(schema_generator=_WithDocstrings)
    definitions = schema.pop("$defs", {})
    return {"$schema": "http://json-schema.org/draft-07/schema#", **_plain(schema, definitions)}


class _WithDocstrings(GenerateJsonSchema):
    """Describes each field by its docstring."""

    def model_schema(self, schema: ModelSchema) -> JsonObject:
        described = super().model_schema(schema)
        for name, text in _docstrings(schema["cls"]):
            described["properties"].get(name, {}).setdefault("description", text)
        return described


def _docstrings(config: type) -> Iterator[tuple[str, str]]:
    for kind in (kind for kind in config.__mro__ if Config in kind.__mro__[1:]):
        [definition] = ast.parse(inspect.getsource(kind)).body
        for pair in pairwise(ast.iter_child_nodes(definition)):
            match pair:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    yield name, text


def _plain(schema: JsonObject, definitions: JsonObject) -> JsonObject:
    """Inlines each `$ref` and unwraps each optional value, which Airbyte's forms cannot show."""
    schema = dict(schema)
    if "anyOf" in schema:
        [kept] = [choice for choice in schema.pop("anyOf") if choice != {"type": "null"}]
        schema = kept | schema
    if "$ref" in schema:
        schema = definitions[schema.pop("$ref").rpartition("/")[2]] | schema
    if schema.get("default", ...) is None:
        del schema["default"]
    for unused in ("writeOnly", "format"):
        schema.pop(unused, None)
    if "description" in schema:
        schema["description"] = " ".join(schema["description"].split())
    if "properties" in schema:
        # The connector refuses unknown keys itself, with a suggestion, and lets Airbyte's through.
        schema["additionalProperties"] = True
        schema["properties"] = {
            name: _titled(name, _plain(member, definitions)) | {"order": order}
            for order, (name, member) in enumerate(schema["properties"].items())
        }
    return schema


def _titled(name: str, schema: JsonObject) -> JsonObject:
    is_automatic = schema.get("title") in (None, name.replace("_", " ").title())
    return schema | {"title": name.replace("_", " ").capitalize()} if is_automatic else schema
