"""The JSON Schema of graphferry.yaml, for editors."""

from typing import Any

from pydantic import Field, create_model

from graph_core.config.base import Config
from graphferry.jobs import Job
from graphferry.project.graphs import GraphSettings

_NOTES = ("title", "description", "default")
_VARIABLE = {"type": "string", "pattern": r"\$\{[A-Za-z_][A-Za-z0-9_]*\}"}


def schema() -> dict[str, Any]:
    names = {"propertyNames": {"pattern": r"^[^\s./:]+$"}}
    whole = create_model(
        "graphferry.yaml",
        __base__=Config,
        __doc__="Named graphs, and the copies between them.",
        graphs=(dict[str, GraphSettings], Field({}, json_schema_extra=names)),
        jobs=(dict[str, Job], Field({}, json_schema_extra=names)),
    ).model_json_schema()
    for section in ("GraphSettings", "Job"):
        keys = whole["$defs"][section]["properties"]
        for name, key in keys.items():
            forms = [form for form in key.get("anyOf", [key]) if form.get("type") != "null"]
            forms = [{k: v for k, v in form.items() if k not in _NOTES} for form in forms]
            if name.endswith("key"):
                forms = [_VARIABLE]
            elif any(form.get("type") == "array" for form in forms):
                forms.append({"type": "string"})  # One item needs no list.
            elif section == "Job" and forms[0].get("type") in ("integer", "boolean"):
                forms.append(_VARIABLE)
            keys[name] = {"description": key["description"]} | (
                {"anyOf": forms} if forms[1:] else forms[0]
            )
    return whole
