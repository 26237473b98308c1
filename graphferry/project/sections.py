"""Validates one section of the project file, a graph or a job, with errors that give the line."""

import re
from collections.abc import Collection, Iterator
from typing import Any, TypeVar

from pydantic import ValidationError

from graph_core.config import variables
from graph_core.config.base import Config, describe
from graph_core.config.yaml_text import Node
from graph_core.errors import suggestion

Model = TypeVar("Model", bound=Config)

_SECRET_NAME = re.compile(
    r"(?i)(^|[-_]|api|access|private|secret)key$|(secret|token|password|authorization|cookie)$"
    r"|(^|[-_])(auth|jwt)$"
)
_ONLY_VARIABLES = re.compile(r"(?i)(bearer|basic|token|apikey) +|[\w.-]+=(?=\0)|[\0:; ]")
_PASSWORD_IN_URL = re.compile(r"^\S+://[^/:@]*:(?!\0@)[^@]*@|^sc://.*;token=(?!\0)")


def members_of(node: Node, known: Collection[str], example: str) -> dict[str, Node]:
    """The entries of a mapping whose keys must all be `known`."""
    members = node.members(f"keys with values, as in `{example}`")
    for name, member in members.items():
        if name not in known:
            hint = suggestion(name.lstrip("-"), known)
            raise member.error(f"there is no key {name} here.{hint}")
    return members


def validated(model: type[Model], node: Node, example: str) -> Model:
    """Makes a `model` of a mapping. Raises ConfigError for the first fault."""
    keys = [field.alias or name for name, field in model.model_fields.items()]
    members = members_of(node, keys, example)
    for name, member in members.items():
        # A mask whose file was left out must not mean no mask.
        if member.value in (None, "", []):
            raise member.error(f"{name} has no value. Give it one, or leave it out.")
        for key, scalar in _scalars(name, member):
            _refuse_literal_secret(key, scalar)
    given = node.plain()
    try:
        return model.model_validate(given)
    except ValidationError as error:  # Where text is wanted, `2024` and `true` are text.
        faulty = {fault["loc"][:1] for fault in error.errors()}
        given |= {name: _as_text(member) for name, member in members.items() if (name,) in faulty}
    try:
        return model.model_validate(given)
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        at = members.get(str(fault["loc"][0]), node) if fault["loc"] else node
        raise at.error(describe(fault | {"loc": fault["loc"][:1]})) from None


def _scalars(key: str, node: Node) -> Iterator[tuple[str, Node]]:
    """Yields each scalar within a node, with the key that it is under."""
    if type(node.value) is dict:
        for name, member in node.value.items():
            yield from _scalars(name, member)
    elif type(node.value) is list:
        for item in node.value:
            yield from _scalars(key, item)
    else:
        yield key, node


def _refuse_literal_secret(key: str, node: Node) -> None:
    text = variables.fill(node.text or "", lambda _: "\0")
    is_literal = _SECRET_NAME.search(key) and _ONLY_VARIABLES.sub("", text)
    if is_literal or _PASSWORD_IN_URL.search(text):
        raise node.error(
            f"{key} holds a secret in plain text, which would be shared with the file. Put the "
            'secret in an environment variable, and write "${NAME}" in its place.'
        )


def _as_text(node: Node) -> Any:
    if type(node.value) is dict:
        return {name: _as_text(member) for name, member in node.value.items()}
    return list(map(_as_text, node.value)) if type(node.value) is list else node.text
