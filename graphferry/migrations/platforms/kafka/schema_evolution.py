"""Merges the versions of an Avro schema into one that reads them all and loses no field."""

from typing import Any

_NAMED = ("record", "enum", "fixed")
_INNER = {"array": "items", "map": "values"}


def merged(new: Any, old: Any) -> Any:
    """Merges two schemas. Where their types differ, the newer one wins.

    Both must have full names, as `fastavro.parse_schema` gives them.
    """
    return _defined_once(_merged(new, old), set())


def _merged(new: Any, old: Any) -> Any:
    if isinstance(new, list):
        return [_merged(branch, old) for branch in new]
    if isinstance(old, list):
        for branch in old:
            new = _merged(new, branch)
        return ["null", new] if "null" in old and new != "null" else new
    if not (isinstance(new, dict) and isinstance(old, dict) and new["type"] == old["type"]):
        return new
    if inner := _INNER.get(new["type"]):
        return new | {inner: _merged(new[inner], old[inner])}
    if old.get("name") not in (new.get("name"), *new.get("aliases", ())):
        return new
    if new["type"] == "enum":
        return new | {"symbols": list(dict.fromkeys([*new["symbols"], *old["symbols"]]))}
    return new | {"fields": _fields(new["fields"], old["fields"])} if "fields" in new else new


def _fields(new: list[Any], old: list[Any]) -> list[Any]:
    rest, fields = {field["name"]: field for field in old}, []
    for field in new:
        names = [name for name in (field["name"], *field.get("aliases", ())) if name in rest]
        if names:
            fields.append(field | {"type": _merged(field["type"], rest.pop(names[0])["type"])})
        else:
            fields.append(field if "default" in field else _optional(field))
    return fields + list(map(_optional, rest.values()))


def _optional(field: dict[str, Any]) -> dict[str, Any]:
    branches = field["type"] if isinstance(field["type"], list) else [field["type"]]
    return field | {"type": ["null", *(b for b in branches if b != "null")], "default": None}


def _defined_once(node: Any, seen: set[str]) -> Any:
    """Replaces a repeated definition by its name. A type that moved between fields is in both."""
    if isinstance(node, list):
        return [_defined_once(branch, seen) for branch in node]
    if not isinstance(node, dict):
        return node
    if node["type"] in _NAMED:
        if node["name"] in seen:
            return node["name"]
        seen.add(node["name"])
    if inner := _INNER.get(node["type"]):
        return node | {inner: _defined_once(node[inner], seen)}
    fields = [f | {"type": _defined_once(f["type"], seen)} for f in node.get("fields", ())]
    return node | {"fields": fields} if fields else node
