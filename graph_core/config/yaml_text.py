"""Parses a small YAML config, such as a mask or a subset, into values that know their line."""

import re
from dataclasses import dataclass
from io import StringIO
from typing import Any

from graph_core.errors import ConfigError, suggestion
from graph_core.model.schema import Field, Model, Schema
from graph_core.model.values import converter

MAX_CHARACTERS = 1 << 20
MAX_VALUES = 200_000
MAX_DEPTH = 50
# A config's number is one that JSON would take. `+15550100` and `0x1F` stay text, since nothing
# says which is meant inside JSON, or in a field whose type only the server knows.
_WORD_OR_JSON_NUMBER = re.compile(r"[A-Za-z]+|-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")


@dataclass(frozen=True)
class Node:
    """One value of a YAML file, with the file and line that an error about it should name."""

    place: str
    value: Any
    """A scalar, a list of nodes, or a dict of nodes by name."""
    text: str | None = None
    """A scalar other than null, as it was typed."""

    def error(self, fault: str) -> ConfigError:
        return ConfigError(f"{self.place}: {fault}")

    def members(self, expected: str) -> dict[str, "Node"]:
        """The entries of a mapping that is not empty. `expected` goes into the error otherwise."""
        if type(self.value) is not dict or not self.value:
            raise self.error(f"expected {expected}.")
        return self.value

    def by_model(self, schema: Schema, example: str) -> list[tuple[Model, "Node"]]:
        """The entries of a mapping whose keys must be the names of the graph's models."""
        members = self.members(f"a model's name and a colon, as in `{example}`")
        for name, member in members.items():
            if name in schema.covered:
                raise member.error(f"the rows of {name} are copied as {schema.covered[name]}.")
            if name not in schema.models:
                hint = suggestion(name, schema.models)
                raise member.error(f"the graph has no model {name}.{hint}")
        return [(schema.models[name], member) for name, member in members.items()]

    def plain(self) -> Any:
        """The value as ordinary dicts, lists and scalars."""
        if type(self.value) is dict:
            return {name: member.plain() for name, member in self.value.items()}
        return [item.plain() for item in self.value] if type(self.value) is list else self.value

    def as_value_of(self, field: Field) -> Any:
        """Converts the value to the field's type. In a text field, `1e5` and `true` are text."""

        def meant(node: Node) -> Any:
            # As a number, 2024 would be taken for milliseconds.
            if field.type == "timestamptz" and (node.text or "").removeprefix("-").isdigit():
                raise ValueError("expected a time such as 2024-01-31 or 2024-01-31T09:30:00Z")
            is_text = node.text is not None and (field.type == "String" or field.choices)
            return node.text if is_text else node.plain()

        try:
            is_list = field.is_list and type(self.value) is list
            return converter(field)(list(map(meant, self.value)) if is_list else meant(self))
        except ValueError as error:
            raise self.error(f"the value does not suit {field.name}: {error}.") from None


def parse(text: str, name: str, *, merges: bool = False) -> Node:
    """Parses text that holds one document. `name` is what errors call it.

    `<<` is an ordinary key unless `merges` is set: a merge lets one rule silently hide another.
    """
    from graph_core.config.yaml_reader import YamlReader  # Most runs read no YAML.

    if len(text) > MAX_CHARACTERS:
        raise ConfigError(f"{name} is over the limit of {MAX_CHARACTERS:,} characters.")
    reader = YamlReader(name, MAX_DEPTH, MAX_VALUES)
    reader.merges = merges

    def build(given: Any, place: str, depth: int) -> Node:
        if reader.is_null(given):
            return Node(place, None)
        if given.id == "sequence":
            items = reader.children(given, depth)
            return Node(place, [build(item, reader.place(item), depth + 1) for item in items])
        if given.id == "mapping":
            pairs = reader.members(given, depth).values()
            return Node(place, {k.value: build(v, reader.place(k), depth + 1) for k, v in pairs})
        value = reader.scalar(given) if _WORD_OR_JSON_NUMBER.fullmatch(given.value) else given.value
        return Node(place, value, given.value)

    roots = list(reader.documents(StringIO(text, newline=None)))
    if not roots:
        raise ConfigError(f"{name} is empty.")
    if len(roots) > 1:
        raise reader.error(roots[1], "expected a single document. Remove the `---` before this.")
    return build(roots[0], reader.place(roots[0]), 1)
