"""What a mask's file lists for each field, with what foreign keys take from their parents."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from destination_graph.masks import Every, Path
from graph_core.errors import suggestion
from graph_core.schema import Schema
from graph_core.yaml_text import Node

_KINDS = ("hash", "email", "name", "redact", "null", "keep")
_STEP = re.compile(r'\.(?:"([^"]*)"|([^.\[\]"]+))|\[\*?\]')
_PATH = re.compile(rf"(\w+)((?:{_STEP.pattern})*)")

Column = tuple[str, str]
"""A model and one of its fields."""


class Listed(NamedTuple):
    kind: str
    node: Node


Listing = dict[Column, dict[Path, Listed]]


def listing_of(document: Node, schema: Schema) -> Listing:
    listing: Listing = {}
    for model, fields in document.by_model(schema, "vcs_User: {uid: hash}"):
        expected = f"the fields of {model.name} with their masks, as in `{{email: email}}`"
        for text, node in fields.members(expected).items():
            name, path = _path(text, node)
            paths = listing.setdefault((model.name, name), {})
            if path in paths:
                raise node.error(f"{text} is given twice, in two spellings.")
            paths[path] = Listed(_kind(node), node)
    _follow_foreign_keys(listing, schema)
    return listing


def joins(schema: Schema) -> Iterator[tuple[Column, Column]]:
    """Each column of a foreign key, with the column whose value it repeats."""
    for model in schema.models.values():
        for link in model.foreign_keys:
            for own, theirs in zip(link.columns, link.target_columns, strict=True):
                yield (model.name, own), (link.model, theirs)


def _follow_foreign_keys(listing: Listing, schema: Schema) -> None:
    def changes(column: Column) -> dict[Path, str]:
        return {p: kind for p, (kind, _) in listing.get(column, {}).items() if kind != "keep"}

    pairs = list(joins(schema))
    while heirs := [pair for pair in pairs if pair[0] not in listing and pair[1] in listing]:
        listing |= {child: listing[parent] for child, parent in heirs}
    for child, parent in pairs:
        if changes(child) in ({(): "null"}, {(): "constant"}):
            continue
        for source in filter(changes, _made_from(schema, parent)):
            raise next(iter(listing[source].values())).node.error(
                f"{'.'.join(child)} refers to {'.'.join(parent)}, which is generated and can spell "
                f"{'.'.join(source)}. No mask can follow that, so give {'.'.join(child)} null or a "
                "constant."
            )
        if changes(child) != changes(parent):
            raise next(iter(listing[child].values())).node.error(
                f"{'.'.join(child)} refers to {'.'.join(parent)}, so both need the same mask. "
                f"List only {'.'.join(parent)}."
            )


def _made_from(schema: Schema, column: Column) -> Iterator[Column]:
    """What a generated column may depend on. A Faros model's id holds its key, and nothing else."""
    model, name = schema.models[column[0]], column[1]
    if name not in model.fields or not model.fields[name].generated:
        return
    for part in model.key if name == "id" and not model.is_plain else model.data_names():
        if part in model.references:
            yield from _made_from(schema, (model.references[part].model, "id"))
        else:
            yield model.name, part


def _path(text: str, node: Node) -> tuple[str, Path]:
    if not (match := _PATH.fullmatch(text)):
        hint = " Put a space after the colon." * (":" in text)
        raise node.error(
            f"{text} is not a field, or a path such as `state.reviewers[].email`.{hint}"
        )
    steps = (
        Every.ITEM if step[0][0] == "[" else Every.MEMBER if step[2] == "*" else step[2] or step[1]
        for step in _STEP.finditer(match[2])
    )
    return match[1], tuple(steps)


def _kind(node: Node) -> str:
    if type(node.value) is dict and list(node.value) == ["constant"]:
        return "null" if node.value["constant"].value is None else "constant"
    kind = "null" if node.value is None else (node.text or "").lower()
    if kind not in _KINDS:
        found = "this" if node.text is None else f"`{node.text}`"
        hint = " A path has dots, as in `state.detail`." * (type(node.value) is dict)
        raise node.error(
            f"{found} is no mask. The masks are {', '.join(_KINDS)} and {{constant: VALUE}}."
            + (hint or suggestion(kind, _KINDS))
        )
    return kind
