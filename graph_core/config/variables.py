"""Fills in the environment variables that a config or a job names as `${NAME}`."""

import os
import re
from collections.abc import Callable, Collection
from typing import Any

from graph_core.errors import ConfigError

PATTERN = re.compile(r"\$\$\{|\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
"""Matches a variable, or `$${`, which stands for a literal `${`."""
_read: set[str] = set()


def get(name: str) -> str | None:
    """Reads an environment variable, so that `holding` can name it later."""
    _read.add(name)
    return os.environ.get(name)


def holding(keys: Collection[str]) -> list[str]:
    """The variables that these keys came from. A key may follow a scheme, such as `Bearer`."""
    texts = {text for key in keys for text in (key, key.partition(" ")[2]) if text}
    return [name for name in sorted(_read.copy()) if os.environ.get(name, "").strip() in texts]


def value(name: str) -> str:
    """Reads an environment variable. Raises ConfigError if it is not set or is empty."""
    if found := get(name):
        return found
    raise ConfigError(f"${{{name}}} is used, but that environment variable is not set.")


def fill(text: str, value_of: Callable[[str], str] = value) -> str:
    return PATTERN.sub(lambda found: value_of(found[1]) if found[1] else "${", text)


def fill_all(given: Any) -> Any:
    """Fills in each text of a JSON value."""
    if type(given) is dict:
        return {name: fill_all(member) for name, member in given.items()}
    if type(given) is list:
        return list(map(fill_all, given))
    return fill(given) if type(given) is str else given


def names_in(text: str) -> set[str]:
    return set(PATTERN.findall(text)) - {""}
