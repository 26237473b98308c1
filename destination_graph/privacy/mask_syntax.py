"""Parses and merges mask files, and extends their masks along foreign keys and inheritance."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from destination_graph.privacy.linked_columns import (
    Column,
    foreign_key_columns,
    inherited_columns,
    made_from,
)
from destination_graph.privacy.mask_functions import Every, Path, rule_name
from destination_graph.privacy.mask_wildcards import (
    NAMED,
    Rank,
    fields_matching,
    models_named,
    rank_of,
)
from graph_core.config.yaml_text import MAX_DEPTH, Node
from graph_core.errors import suggestion
from graph_core.model.schema import Schema

_KINDS = ("hash", "email", "name", "word", "phone", "scramble", "shift", "redact", "null", "keep")
_STEP = re.compile(r'\.(?:"([^"]*)"|([^.\[\]"?]+))|\[\*?\]')
_PATH = re.compile(rf"([\w*]+)((?:{_STEP.pattern})*)\??")


class Listed(NamedTuple):
    """The mask that a file gives one path, and where in the file it does."""

    kind: str
    node: Node
    is_optional: bool
    """Whether the path ends in `?`, so that values need not have it."""
    rank: Rank

    @property
    def argument(self) -> Any:
        """A constant's value, or the texts that `scramble` leaves."""
        is_given = type(self.node.value) is dict and self.kind != "null"
        return self.node.plain()[self.kind] if is_given else None


Listing = dict[Column, dict[Path, Listed]]


def listing_of(documents: Iterable[Node], schema: Schema) -> Listing:
    """Merges the files into one listing of masks, by column and path."""
    listing: Listing = {}
    for document in documents:
        for column, given in _listed_in(document, schema).items():
            earlier = _without_overruled(listing.get(column, {}), given)
            paths = _without_overruled(given, earlier)
            _check_agreement(column, earlier, paths)
            _check_agreement(column, paths, earlier)
            listing[column] = earlier | paths
    _yield_to_parents(listing, schema)
    for own, inherited in inherited_columns(schema):
        if own in listing and inherited in listing:
            listing[own] = listing[inherited] | listing[own]
    _follow_foreign_keys(listing, schema)
    return listing


def _yield_to_parents(listing: Listing, schema: Schema) -> None:
    """Drops a wildcard's mask from a foreign key whose parent has a more exact entry."""
    ranks = {column: max(it.rank for it in paths.values()) for column, paths in listing.items()}
    ties = list(foreign_key_columns(schema))
    while outranked := {
        own: ranks[far] for own, far in ties if far in ranks and ranks[far] > ranks.get(own, ())
    }:
        ranks |= outranked
        for column in outranked:
            listing.pop(column, None)


def _check_agreement(column: Column, one: dict[Path, Listed], other: dict[Path, Listed]) -> None:
    """Refuses two files that give one path two masks, or where one keeps what the other masks."""
    for path, (kind, node, *_) in one.items():
        rivals = [p for p in other if _covers(p, path)] if kind == "keep" else other.keys() & {path}
        for rival in (other[p] for p in rivals):
            if rival.kind != kind or rival.argument != one[path].argument:
                raise node.error(
                    f"{rule_name(column, path)} has another mask in {rival.node.place}. "
                    "Make the two agree, or take one out."
                )


def _covers(outer: Path, inner: Path) -> bool:
    steps, others = ([s for s in path if s is not Every.ITEM] for path in (outer, inner))
    pairs = zip(steps, others, strict=False)
    return len(steps) <= len(others) and all(a == b or Every.MEMBER in (a, b) for a, b in pairs)


def _listed_in(document: Node, schema: Schema) -> Listing:
    entries = defaultdict[Column, list[tuple[Path, Listed]]](list)
    expected = "a model's name and a colon, as in `vcs_User: {uid: hash}`"
    for pattern, fields in document.members(expected).items():
        models, given = models_named(schema, pattern, fields), set()
        expected = f"the fields of {pattern} with their masks, as in `{{email: email}}`"
        for text, node in fields.members(expected).items():
            name, path = _path(text, node)
            if (name, path) in given:
                raise node.error(f"{text} is given twice, in two forms. Take one out.")
            given.add((name, path))
            listed = Listed(_kind(node), node, text.endswith("?"), rank_of(pattern, name))
            is_named = listed.rank == NAMED
            for column in (
                [(pattern, name)] if is_named else fields_matching(models, name, path, node)
            ):
                entries[column].append((path, listed))
    listing: Listing = {}
    for column, found in entries.items():
        paths = listing[column] = {}
        for path, listed in found:
            if not _is_overruled(path, listed, found):
                if path in paths:
                    _check_agreement(column, {path: listed}, {path: paths[path]})
                paths[path] = listed
    return listing


def _is_overruled(path: Path, listed: Listed, others: Iterable[tuple[Path, Listed]]) -> bool:
    """Whether a more exact entry gives a mask to the same part of the field, or to more of it."""
    return any(other.rank > listed.rank and _contains(outer, path) for outer, other in others)


def _contains(outer: Path, inner: Path) -> bool:
    steps, others = ([s for s in path if s is not Every.ITEM] for path in (outer, inner))
    return others[: len(steps)] == steps


def _without_overruled(paths: dict[Path, Listed], others: dict[Path, Listed]) -> dict[Path, Listed]:
    """Between files, `keep` overrules nothing, so that one file cannot undo another's mask."""
    masks = [(path, listed) for path, listed in others.items() if listed.kind != "keep"]
    return {path: it for path, it in paths.items() if not _is_overruled(path, it, masks)}


def _follow_foreign_keys(listing: Listing, schema: Schema) -> None:
    def changes(column: Column) -> dict[Path, Any]:
        masks = ((p, it) for p, it in listing.get(column, {}).items() if it.kind != "keep")
        return {
            p: (it.argument or it.kind) if it.kind == "scramble" else it.kind for p, it in masks
        }

    pairs = list(foreign_key_columns(schema))
    ties = [*inherited_columns(schema), *pairs]
    while more := {own: listing[far] for own, far in ties if far in listing and own not in listing}:
        listing |= more
    for child, parent in pairs:
        if changes(child) in ({(): "null"}, {(): "constant"}):
            continue
        for source in filter(changes, made_from(schema, parent)):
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
    if type(node.value) is dict and list(node.value) == ["scramble"]:
        return "scramble"
    kind = "null" if node.value is None else (node.text or "").lower()
    if kind not in _KINDS:
        found = "this" if node.text is None else f"`{node.text}`"
        hint = " A path has dots, as in `state.detail`." * (type(node.value) is dict)
        raise node.error(
            f"{found} is not a mask. The masks are {', '.join(_KINDS)} and {{constant: VALUE}}."
            + (hint or suggestion(kind, _KINDS))
        )
    return kind
