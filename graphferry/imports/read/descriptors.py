"""Tells a file of records from a descriptor: gql-bot's file that lists records or other files."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from graph_core.config.files import FileError
from graphferry.imports.read.typed_values import RecordReader

_SOURCES = ("resource_list", "yaml_file_paths", "upload_file_paths")


class Records(NamedTuple):
    """The YAML nodes of some records, their file, and what messages call one of them."""

    path: Path
    nodes: Iterator[Node]
    noun: str = "record"


@dataclass(frozen=True)
class Contents:
    """What one file gives to send, with a descriptor's own mutation if it has one."""

    records: tuple[Records, ...] = ()
    uploads: tuple[Path, ...] = ()
    mutation: str = ""
    query_variables: str = ""
    has_records: bool = True


def read_contents(path: Path, *, needs_mutation: bool) -> Contents:
    reader = RecordReader(path)
    nodes = reader.nodes()
    first = list(islice(nodes, 2))
    if not first:
        raise FileError(f"{path} holds no documents. Remove it, or leave it out of the filter.")
    if len(first) == 1 and type(first[0]) is MappingNode:
        members = {name: value for name, (_, value) in reader.members(first[0]).items()}
        source = next((name for name in _SOURCES if name in members), None)
        if source or (needs_mutation and "mutation" in members):
            return _descriptor(path, members, source)
    return Contents((Records(path, chain(first, nodes), "document"),))


def _descriptor(path: Path, members: dict[str, Node], source: str | None) -> Contents:
    reader = RecordReader(path)
    for name, node in members.items():
        # A mapping under another key is let through, since it may hold anchors for the records.
        is_filled = type(node) is SequenceNode or (name in _SOURCES and reader.read(node))
        if name != source and is_filled and node.value:
            raise reader.error(
                node,
                f"{name} would not be sent, because a descriptor sends only the first that it has "
                f"of {', '.join(_SOURCES)}. Give it a descriptor of its own, or remove it.",
            )

    def text(node: Node | None, name: str) -> str:
        if node is None or reader.read(node) is None:
            return ""
        if type(node) is not ScalarNode:
            raise reader.error(node, f"expected text for {name}.")
        return str(node.value)

    mutation, wrapper = (text(members.get(name), name) for name in ("mutation", "queryVariables"))
    items = _items(members[source], source, reader) if source else []
    if source in (None, "resource_list"):
        return Contents((Records(path, iter(items)),), (), mutation, wrapper, bool(items))
    paths = tuple(Path(text(item, "a path")) for item in items)
    if not paths:
        raise FileError(f"{path}: {source} names no file.")
    if source == "upload_file_paths":
        return Contents((), paths, mutation, wrapper)
    return Contents(tuple(Records(p, _under_first_key(p)) for p in paths), (), mutation, wrapper)


def _under_first_key(path: Path) -> Iterator[Node]:
    """Yields the records of a file that `yaml_file_paths` names: the list under its first key."""
    reader, is_empty = RecordReader(path), True
    for document in reader.nodes():
        if type(document) is not MappingNode or not document.value:
            raise reader.error(document, "expected a key, with the list of records under it.")
        (name, (_, node)), *others = reader.members(document).items()
        for other, (key, held) in others:
            if type(held) is not ScalarNode and held.value:
                raise reader.error(
                    key,
                    f"{other} would not be sent, because only the list under the first key, "
                    f"{name}, is. Move it to a file of its own, or remove it.",
                )
        is_empty = False
        yield from _items(node, name, reader)
    if is_empty:
        raise FileError(f"{path} holds no documents.")


def _items(node: Node, name: str, reader: RecordReader) -> list[Node]:
    if type(node) is not SequenceNode:
        raise reader.error(node, f"expected a list under {name}.")
    return list(node.value)
