"""Reads a job that is written in YAML, and finds the line that a fault is on."""

import re
from collections.abc import Sequence
from typing import Any

from graph_core.config import yaml_text
from graph_core.config.yaml_text import Node


def is_yaml(name: str) -> bool:
    return name.lower().endswith((".yaml", ".yml"))


def parse(text: str, name: str) -> Any:
    return _plain(yaml_text.parse(text, name, merges=True))


def _plain(node: Node) -> Any:
    if type(node.value) is dict:
        return {name: _plain(member) for name, member in node.value.items()}
    if type(node.value) is list:
        return list(map(_plain, node.value))
    # As a number, the password 1e5 would become 1E+5. A job takes any number as text too.
    is_respelt = type(node.value) is not bool and str(node.value) != node.text
    return node.text if is_respelt else node.value


def place_of(text: str, name: str, path: Sequence[str | int], fault: str) -> str:
    """The file and the line of the value at this path, or of its key that the fault names."""
    node = root = yaml_text.parse(text, name, merges=True)
    named = re.search(
        r"there is no key (\S+?)\.(?: |$)|there is no (\w+) |(\w+) (is|belongs)", fault
    )
    for key in (*path, *filter(None, named.groups()[:3] if named else ())):
        node = _members(node).get(str(key)) or _connection(root, node).get(str(key)) or node
    return node.place


def _members(node: Node | None) -> dict[str, Node]:
    if node and type(node.value) is list:
        return {str(number): item for number, item in enumerate(node.value)}
    return node.value if node and type(node.value) is dict else {}


def _connection(root: Node, end: Node) -> dict[str, Node]:
    name = _members(end).get("connection", end).text
    return _members(_members(_members(root).get("connections")).get(name or ""))
