"""Parses and merges mask files, and extends their masks along foreign keys and inheritance."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from destination_graph.privacy.mask_functions import Every, Path, rule_name
from graph_core.config.yaml_text import MAX_DEPTH, Node
from graph_core.errors import suggestion
from graph_core.model.schema import Field, Schema

_KINDS = ("hash", "email", "name", "redact", "null", "keep")
_STEP = re.compile(r'\.(?:"([^"]*)"|([^.\[\]"?]+))|\[\*?\]')
_PATH = re.compile(rf"(\w+)((?:{_STEP.pattern})*)\??")

Column = tuple[str, str]
"""A model and one of its fields."""


class Listed(NamedTuple):
    """The mask that a file gives one path, and where in the file it does."""

    kind: str
    node: Node
    is_optional: bool
    """Whether the path ends in `?`, so that values need not have it."""


Listing = dict[Column, dict[Path, Listed]]


def listing_of(documents: Iterable[Node], schema: Schema) -> Listing:
    """Merges the files into one listing of masks, by column and path."""
    listing: Listing = {}
    for document in documents:
        for column, paths in _listed_in(document, schema).items():
            earlier = listing.get(column, {})
            _check_agreement(column, earlier, paths)
            _check_agreement(column, paths, earlier)
            listing[column] = earlier | paths
    for own, inherited in inherited_columns(schema):
        if own in listing and inherited in listing:
            listing[own] = listing[inherited] | listing[own]
    _follow_foreign_keys(listing, schema)
    return listing


def _check_agreement(column: Column, one: dict[Path, Listed], other: dict[Path, Listed]) -> None:
    """Refuses two files that give one path two masks, or where one keeps what the other masks."""
    for path, (kind, node, _) in one.items():
        rivals = [p for p in other if _covers(p, path)] if kind == "keep" else other.keys() & {path}
        for rival in (other[p] for p in rivals):
            if rival.kind != kind or (kind == "constant" and rival.node.plain() != node.plain()):
                raise node.error(
                    f"{rule_name(column, path)} has another mask in {rival.node.place}. "
                    "Make the two agree, or take one out."
                )


def _covers(outer: Path, inner: Path) -> bool:
    steps, others = ([s for s in path if s is not Every.ITEM] for path in (outer, inner))
    pairs = zip(steps, others, strict=False)
    return len(steps) <= len(others) and all(a == b or Every.MEMBER in (a, b) for a, b in pairs)


def _listed_in(document: Node, schema: Schema) -> Listing:
    listing: Listing = {}
    for model, fields in document.by_model(schema, "vcs_User: {uid: hash}"):
        expected = f"the fields of {model.name} with their masks, as in `{{email: email}}`"
        for text, node in fields.members(expected).items():
            name, path = _path(text, node)
            paths = listing.setdefault((model.name, name), {})
            if path in paths:
                raise node.error(f"{text} is given twice, in two forms. Take one out.")
            paths[path] = Listed(_kind(node), node, text.endswith("?"))
    return listing


def foreign_key_columns(schema: Schema) -> Iterator[tuple[Column, Column]]:
    """Each column of a foreign key, with the column whose value it repeats."""
    for model in schema.models.values():
        for link in model.foreign_keys:
            for own, theirs in zip(link.columns, link.target_columns, strict=True):
                yield (model.name, own), (link.model, theirs)


def inherited_columns(schema: Schema) -> Iterator[tuple[Column, Column]]:
    """Each column that a table inherits, with the column in which GraphQL shows it too."""
    for model in schema.models.values():
        for ancestor in filter(None, map(schema.models.get, model.inherits)):
            for name in ancestor.fields:
                if name in model.fields:
                    yield (model.name, name), (ancestor.name, name)


def folded_keys(schema: Schema) -> dict[Column, Field]:
    """The columns compared loosely (`Bob` names the row `bob`), each with the key that says how."""
    pairs = [*foreign_key_columns(schema), *inherited_columns(schema)]
    keys = {(m.name, name) for m in schema.models.values() for name in m.key}
    keys |= {parent for _, parent in foreign_key_columns(schema)}
    fields = {(model, name): schema.models[model].fields.get(name) for model, name in keys}
    folded = {column: field for column, field in fields.items() if field and field.folding}
    while more := {own: folded[far] for own, far in pairs if far in folded and own not in folded}:
        folded |= more
    return folded


def _follow_foreign_keys(listing: Listing, schema: Schema) -> None:
    def changes(column: Column) -> dict[Path, str]:
        return {p: it.kind for p, it in listing.get(column, {}).items() if it.kind != "keep"}

    pairs = list(foreign_key_columns(schema))
    ties = [*inherited_columns(schema), *pairs]
    while more := {own: listing[far] for own, far in ties if far in listing and own not in listing}:
        listing |= more
    for child, parent in pairs:
        if changes(child) in ({(): "null"}, {(): "constant"}):
            continue
        for source in filter(changes, _made_from(schema, parent)):
            raise next(iter(listing[source].values())).node.error(
                f"{'.'.join(child)} refers to {'.'.join(parent)}, which is generated and may show "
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
    if len(_STEP.findall(text)) > MAX_DEPTH:
        raise node.error(f"this path has more than {MAX_DEPTH} steps, which is the limit.")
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
            f"{found} is not a mask. The masks are {', '.join(_KINDS)} and {{constant: VALUE}}."
            + (hint or suggestion(kind, _KINDS))
        )
    return kind
