"""YAML 1.2 as people write it, with every digit kept and every value's line known."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any

from graph_core import exact_json
from graph_core.errors import ConfigError, suggestion
from graph_core.model.schema import Field, Model, Schema
from graph_core.model.values import converter

MAX_CHARACTERS = 1 << 20
MAX_VALUES = 200_000
MAX_DEPTH = 50

_STANDARD_TAG = "tag:yaml.org,2002:"
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep."


@dataclass(frozen=True)
class Node:
    place: str
    value: Any
    """A scalar, a list of nodes, or a dict of nodes by name."""
    text: str | None = None
    """A scalar other than null, as it was typed."""

    def error(self, fault: str) -> ConfigError:
        return ConfigError(f"{self.place}: {fault}")

    def members(self, expected: str) -> dict[str, "Node"]:
        if type(self.value) is not dict or not self.value:
            raise self.error(f"expected {expected}.")
        return self.value

    def by_model(self, schema: Schema, example: str) -> list[tuple[Model, "Node"]]:
        members = self.members(f"a model's name and a colon, as in `{example}`")
        for name, member in members.items():
            if name in schema.covered:
                raise member.error(f"the rows of {name} are copied as {schema.covered[name]}.")
            if name not in schema.models:
                hint = suggestion(name, schema.models)
                raise member.error(f"the graph has no model {name}.{hint}")
        return [(schema.models[name], member) for name, member in members.items()]

    def plain(self) -> Any:
        if type(self.value) is dict:
            return {name: member.plain() for name, member in self.value.items()}
        return [item.plain() for item in self.value] if type(self.value) is list else self.value

    def as_value_of(self, field: Field) -> Any:
        """The field decides what was meant: in a text field, `1e5` and `true` are text."""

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


def parse(text: str, name: str) -> Node:
    """`name` is what errors call the text."""
    from ruamel.yaml import YAML  # Most runs read no YAML.
    from ruamel.yaml.error import MarkedYAMLError
    from ruamel.yaml.reader import ReaderError

    if len(text) > MAX_CHARACTERS:
        raise ConfigError(f"{name} is over the limit of {MAX_CHARACTERS:,} characters.")
    try:
        root = YAML(typ="safe", pure=True).compose(text)
    except MarkedYAMLError as error:
        line = (error.problem_mark or error.context_mark).line + 1
        began = error.context_mark.line + 1 if error.context_mark else line
        context = f"{error.context}{f' from line {began}' * (began != line)}"
        cause = f"{context}, {error.problem}" if error.context else error.problem
        hint = " Indent with spaces, not tabs." * ("'\\t'" in cause)
        raise ConfigError(f"{name}, line {line}: this is not valid YAML: {cause}.{hint}") from None
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise ConfigError(f"{name}, line {line}: YAML takes no control character.") from None
    except RecursionError:
        raise ConfigError(f"{name}: {_TOO_DEEP}") from None
    if root is None:
        raise ConfigError(f"{name} is empty.")
    return _Builder(name).node(root, root, 0)


class _Builder:
    def __init__(self, name: str) -> None:
        self._name, self._built = name, count()

    def node(self, given: Any, start: Any, depth: int) -> Node:
        here = Node(f"{self._name}, line {start.start_mark.line + 1}", None)
        # An alias repeats what it names, and may name what holds it.
        if depth > MAX_DEPTH:
            raise here.error(_TOO_DEEP)
        if next(self._built) > MAX_VALUES:
            raise here.error(f"it holds more than {MAX_VALUES:,} values.")
        if not given.tag.startswith(_STANDARD_TAG):
            raise here.error(f"{given.tag} is a YAML tag. If it is text, put quotes around it.")
        if given.id == "sequence":
            return Node(here.place, [self.node(item, item, depth + 1) for item in given.value])
        if given.id == "mapping":
            return Node(here.place, self._members(given.value, depth + 1))
        kind = given.tag.removeprefix(_STANDARD_TAG)
        return here if kind == "null" else Node(here.place, _scalar(kind, given.value), given.value)

    def _members(self, pairs: list[tuple[Any, Any]], depth: int) -> dict[str, Node]:
        members: dict[str, Node] = {}
        for key, value in pairs:
            member = self.node(value, key, depth)
            if key.id != "scalar":
                raise member.error("expected a name before the colon.")
            if key.value in members:
                raise member.error(f"{key.value} is given twice. Join the two entries.")
            members[key.value] = member
        return members


def _scalar(kind: str, text: str) -> Any:
    """A number or boolean is one that JSON would take. Dates, `007` and `no` are text."""
    if kind in ("bool", "int", "float"):
        with suppress(ValueError):
            return exact_json.decode(text.lower())
    return text
