"""A connector's spec, generated from its config model in the JSON Schema that Airbyte shows."""

from typing import Any

from graph_core.config.base import Config
from graph_core.exact_json import JsonObject


def connection_specification(config: type[Config]) -> JsonObject:
    schema = config.model_json_schema()
    definitions = schema.pop("$defs", {})
    return {"$schema": "http://json-schema.org/draft-07/schema#", **_plain(schema, definitions)}


def _plain(schema: JsonObject, definitions: JsonObject) -> JsonObject:
    """Airbyte's forms follow no `$ref`, and show an optional value as the value alone."""
    schema = dict(schema)
    if "anyOf" in schema:
        [kept] = [choice for choice in schema.pop("anyOf") if choice != {"type": "null"}]
        schema = kept | schema
    if "$ref" in schema:
        schema = definitions[schema.pop("$ref").rpartition("/")[2]] | schema
    if schema.get("default", ...) is None:
        del schema["default"]
    tag = schema.pop("discriminator", {}).get("propertyName")
    for unused in ("writeOnly", "format"):
        schema.pop(unused, None)
    if "description" in schema:
        schema["description"] = " ".join(schema["description"].split())
    if "oneOf" in schema:
        choices = [_tagged(_plain(choice, definitions), tag) for choice in schema["oneOf"]]
        schema |= {"type": "object", "oneOf": choices}
    if "properties" in schema:
        # The connector refuses unknown keys itself, with a suggestion, and lets Airbyte's through.
        schema["additionalProperties"] = True
        schema["properties"] = {
            name: _titled(name, _plain(member, definitions)) | {"order": order}
            for order, (name, member) in enumerate(schema["properties"].items())
        }
    return schema


def _tagged(choice: JsonObject, tag: str) -> JsonObject:
    """A config must match one choice only, so each requires the key that tells them apart."""
    return choice | {"required": list(dict.fromkeys([tag, *choice.get("required", ())]))}


def _titled(name: str, schema: dict[str, Any]) -> JsonObject:
    is_automatic = schema.get("title") in (None, name.replace("_", " ").title())
    return schema | {"title": name.replace("_", " ").capitalize()} if is_automatic else schema
