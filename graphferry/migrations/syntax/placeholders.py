"""Fills in `${NAME}`, `inlineexpr{{…}}` and `inlinesecret{{…}}` in the text values of a job."""

import os
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

from graph_core.config import variables
from graph_core.errors import ConfigError
from graphferry.migrations.syntax.section import is_comment

Value = TypeVar("Value")
Fillers = Mapping[str, Callable[[str], str]]
"""By kind: `$` for a variable, or the word before the braces. Other kinds stay as they are."""
ALLOWED = "GRAPHFERRY_ALLOWED_VARIABLES"
"""The service sets this, for itself and its runs, to the only names that `${NAME}` may have."""

_VARIABLE = variables.PATTERN.pattern.replace("(", "(?:")  # `split` must see one group only.
_TOKEN = re.compile(rf"({_VARIABLE}|inline(?:expr|exprforjdbc|secret)\{{\{{|\}}\}})")


def is_restricted() -> bool:
    """Tells whether the job belongs to the service, and so sees only the allowed variables."""
    return ALLOWED in os.environ


def find_variable(name: str) -> str | None:
    """Gives an environment variable's value. Raises if the service does not allow it."""
    if is_restricted() and name not in os.environ[ALLOWED].split(","):
        raise ConfigError(
            f"The job uses ${{{name}}}, which the service does not allow. Its operator can add "
            f"--allow-variable {name}."
        )
    return variables.get(name)


def variable(name: str) -> str:
    """Like `find_variable`, but also raises if it is not set."""
    return find_variable(name) or variables.value(name)


def fill_variables(value: Value) -> Value:
    """Fills in each `${NAME}` of a text or a JSON value, and leaves inline expressions."""
    return cast(Value, fill_all(value, {"$": variable}))


def refuse_inline(value: Any, message: str) -> None:
    """Raises ConfigError if `value` has an inlineexpr or an inlinesecret."""

    def refuse(_: str) -> str:
        raise ConfigError(message)

    fill_all(value, {"inlineexpr": refuse, "inlinesecret": refuse})


def fill_all(value: Any, fillers: Fillers) -> Any:
    """Fills in each text of a JSON value, comments aside."""
    if type(value) is dict:
        return {k: v if is_comment(k) else fill_all(v, fillers) for k, v in value.items()}
    if type(value) is list:
        return [fill_all(item, fillers) for item in value]
    return fill(value, fillers) if type(value) is str else value


def fill(text: str, fillers: Fillers) -> str:
    """Works from the inside out. What a filler gives is never taken for another expression."""
    opened: list[tuple[str, list[str]]] = [("", [])]
    for place, piece in enumerate(_TOKEN.split(text)):
        is_token = place % 2
        if is_token and piece.endswith("{{"):
            opened.append((piece[:-2], []))
            continue
        if is_token and piece == "}}" and len(opened) > 1:
            kind, pieces = opened.pop()
            body = "".join(pieces)
            piece = fillers[kind](body) if kind in fillers else f"{kind}{{{{{body}}}}}"
        elif is_token and piece.startswith("$") and "$" in fillers:
            piece = variables.fill(piece, fillers["$"])
        opened[-1][1].append(piece)
    if len(opened) > 1:
        raise ConfigError(f"An {opened[-1][0]}{{{{ has no }}}} to close it.")
    return "".join(opened[0][1])
