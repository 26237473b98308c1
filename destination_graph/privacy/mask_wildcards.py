"""Finds the fields that a mask's entry names, where `*` stands for any part of a name."""

from fnmatch import fnmatchcase

from destination_graph.privacy.mask_functions import Path
from graph_core.config.yaml_text import Node
from graph_core.errors import suggestion
from graph_core.model.schema import ORIGIN, Model, Schema
from graph_core.model.values import JSON_TYPES

Rank = tuple[bool, bool, int, int]
NAMED: Rank = (True, True, 0, 0)


def rank_of(model: str, field: str) -> Rank:
    """Of two entries for one field, the higher wins: a named model, a named field, more letters."""
    letters = [len(name.replace("*", "")) if "*" in name else 0 for name in (model, field)]
    return "*" not in model, "*" not in field, letters[0], letters[1]


def models_named(schema: Schema, pattern: str, node: Node) -> list[Model]:
    if "*" not in pattern:
        [(model, _)] = Node(node.place, {pattern: node}).by_model(schema, "")
        return [model]
    if not (found := [m for name, m in schema.models.items() if fnmatchcase(name, pattern)]):
        raise node.error(f"no model of the graph matches {pattern}.")
    return found


def fields_matching(
    models: list[Model], pattern: str, path: Path, node: Node
) -> list[tuple[str, str]]:
    """The fields that take a mask and can have the path. To match none is an error."""
    maskable = [
        (model.name, name)
        for model in models
        for name in model.data_names()
        if model.is_plain or name != ORIGIN
        if not path or _has_parts(model, name)
    ]
    if not (found := [column for column in maskable if fnmatchcase(column[1], pattern)]):
        kind = "JSON or list field" if path else "field"
        hint = suggestion(pattern, {name for _, name in maskable})
        raise node.error(f"no {kind} matches {pattern}, so its mask would do nothing.{hint}")
    return found


def _has_parts(model: Model, name: str) -> bool:
    field = model.fields.get(name)
    return bool(field and (field.is_list or field.type in JSON_TYPES))
