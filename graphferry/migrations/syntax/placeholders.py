"""`${NAME}`, `inlineexpr{{…}}` and `inlinesecret{{…}}` in the text values of a job."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from graph_core.errors import ConfigError
from graphferry.migrations.syntax.section import is_comment

Fillers = Mapping[str, Callable[[str], str]]
"""By kind: `$` for a variable, or the word before the braces. Other kinds stay as they are."""

_TOKEN = re.compile(r"(\$\$\{|\$\{[A-Za-z_]\w*\}|inline(?:expr|exprforjdbc|secret)\{\{|\}\})")


def fill_all(value: Any, fillers: Fillers) -> Any:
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
            piece = "${" if piece == "$${" else fillers["$"](piece[2:-1])
        opened[-1][1].append(piece)
    if len(opened) > 1:
        raise ConfigError(f"An {opened[-1][0]}{{{{ has no }}}} to close it.")
    return "".join(opened[0][1])
