"""The JSON Schema of a migration job, for editors. It allows all the spellings that a run does."""

from contextlib import suppress
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from graph_core.exact_json import JsonObject
from graphferry.migrations import platforms
from graphferry.migrations.job.model import Job

_UNTYPED = ("IGNORED", "ALIASES", "REFUSED")


class _Lenient(GenerateJsonSchema):
    def model_schema(self, schema: Any) -> JsonObject:
        found, model = super().model_schema(schema), schema["cls"]
        for member in found.get("properties", {}).values():
            member.pop("title", None)
        others = [key for name in _UNTYPED for key in getattr(model, name, ())]
        found["properties"] = found.get("properties", {}) | {key: {} for key in sorted(others)}
        return found | {"patternProperties": {"^[Cc]omment": {}}}

    def int_schema(self, schema: Any) -> JsonObject:
        return super().int_schema(schema) | {"type": ["integer", "string"]}

    def float_schema(self, schema: Any) -> JsonObject:
        return super().float_schema(schema) | {"type": ["number", "string"]}

    def bool_schema(self, schema: Any) -> JsonObject:
        return {"type": ["boolean", "string"]}

    def function_before_schema(self, schema: Any) -> JsonObject:
        """A validator widens what is taken, so the type becomes a hint."""
        found = super().function_before_schema(schema)
        is_model = "properties" in found or "$ref" in found
        return found if is_model else {"anyOf": [found, {"type": ["string", "number", "boolean"]}]}


def schema() -> JsonObject:
    ends = {}
    ours = [name for name, point in platforms.registered().items() if platforms.is_ours(point)]
    for role in ("source", "destination"):
        for name in ours:
            with suppress(ValueError):
                ends[role, name] = platforms.config_class(name, role)
    models = [(model, "validation") for model in (Job, *ends.values())]
    references, found = models_json_schema(models, schema_generator=_Lenient)
    definitions = found["$defs"]
    for role in ("source", "destination"):
        names = [name for its_role, name in ends if its_role == role]
        definitions[role] = {
            "anyOf": [{"required": ["platform"]}, {"required": ["connection"]}],
            "properties": {"platform": {"examples": names}},
            "allOf": [
                {
                    "if": {
                        "properties": {"platform": {"enum": [name, name.title()]}},
                        "not": {"required": ["connection"]},
                    },
                    "then": references[ends[role, name], "validation"],
                }
                for name in names
            ],
        }
    source = {"$ref": "#/$defs/source"}
    definitions["Migration"]["properties"] |= {
        "source": source,
        "sources": {"type": "array", "items": source},
        "destination": {"$ref": "#/$defs/destination"},
    }
    definitions["Job"]["properties"]["connections"] = {
        "description": "Keys by name, for a source or a destination to give as `connection`.",
        "additionalProperties": {"type": "object"},
    }
    return definitions.pop("Job") | {"$defs": definitions}
