"""Validates one section of the project file, a graph or a job, with errors that give the line."""

import re
from collections.abc import Collection
from typing import Any

from pydantic import ValidationError

from graph_core.config import variables
from graph_core.config.base import Config, describe
from graph_core.config.yaml_text import Node
from graph_core.errors import ConfigError, suggestion
from graph_core.exact_json import JsonObject

_SECRET_NAME = re.compile(
    r"(?i)(^|[-_]|api|access|private|secret)key$|(secret|token|password|authorization|cookie)$"
    r"|(^|[-_])(auth|jwt|session(-id)?|signature)$"
)
_USERS_NAMES = re.compile(r"variables|map_origin|\w+_map")
"""Options whose keys are the user's own, and say nothing of what their values are."""
# In these two, \0 stands for a variable.
_AROUND_VARIABLES = re.compile(r"(?i)(bearer|basic|token|apikey) +|[\w.-]+=(?=\0)|[\0:; ]")
_SECRET_IN_URL = re.compile(r"^\S+://[^/:@]*:(?!\0@)[^@]*@|^sc://.*;token=(?!\0)")


def members_of(node: Node, known: Collection[str]) -> dict[str, Node]:
    """The entries of a mapping whose keys must all be `known`."""
    members = node.members("keys with their values, each as `KEY: VALUE`")
    for key, member in members.items():
        if key not in known:
            hint = " Put a space after the colon." if ":" in key else suggestion(key, known)
            name = re.split("[:= ]", key)[0]  # The rest may be a secret.
            raise member.error(f"there is no key {name} here.{hint}")
    return members


def checked(
    model: type[Config], node: Node, *, replaced: Collection[str] = (), fills: bool = False
) -> JsonObject:
    """The values of a section, if each suits its field. `fills` fills in their variables.

    The keys that flags have `replaced` are left out.
    """
    found = members_of(node, model.model_fields)
    members = {name: member for name, member in found.items() if name not in replaced}
    for name, member in members.items():
        # A mask whose file was left out must not mean no mask.
        if member.value in (None, "", []):
            raise member.error(f"{name} has no value. Give it one, or leave it out.")

    def value(given: Any, member: Node) -> Any:
        return filled(given, member) if fills else given

    values = {name: value(member.plain(), member) for name, member in members.items()}
    for name in _faults(model, values).keys() & members.keys():
        # Where text is wanted, `2024` and `true` are text.
        values[name] = value(_as_text(members[name]), members[name])
    for name, fault in _faults(model, values).items():
        if name not in replaced:
            raise members.get(name, node).error(fault)
    return values


def filled(value: Any, node: Node) -> Any:
    """Fills in the variables of a value. If one is not set, the error gives the node's line."""
    try:
        return variables.fill_all(value)
    except ConfigError as error:
        raise node.error(str(error)) from None


def refuse_literal_secrets(node: Node, key: str = "") -> None:
    """Raises ConfigError if a value within `node` is a key or a password in plain text."""
    if type(node.value) is dict:
        for name, member in node.value.items():
            if not _USERS_NAMES.fullmatch(name):
                refuse_literal_secrets(member, name)
    for item in node.value if type(node.value) is list else ():
        refuse_literal_secrets(item, key)
    text = variables.fill(node.text or "", lambda _: "\0")
    is_literal = _SECRET_NAME.search(key) and _AROUND_VARIABLES.sub("", text)
    if is_literal or _SECRET_IN_URL.search(text):
        raise node.error(
            f"{key} holds a secret in plain text, which would be shared with the file. Put the "
            'secret in an environment variable, and write "${NAME}" in its place.'
        )


def _faults(model: type[Config], values: JsonObject) -> dict[str, str]:
    """The first fault of each field. Faults between fields are left, since flags may mend them."""
    try:
        model.model_validate(values)
    except ValidationError as error:
        found: dict[str, str] = {}
        for fault in error.errors(include_input=False):
            if fault["loc"]:
                found.setdefault(str(fault["loc"][0]), describe(fault | {"loc": fault["loc"][:1]}))
        return found
    return {}


def _as_text(node: Node) -> Any:
    if type(node.value) is dict:
        return {name: _as_text(member) for name, member in node.value.items()}
    return list(map(_as_text, node.value)) if type(node.value) is list else node.text
