"""Fills in the environment variables that a config or a job names as `${NAME}`."""

import os
import re
from collections.abc import Callable

from graph_core.errors import ConfigError

PATTERN = re.compile(r"\$\$\{|\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
"""Matches a variable, or `$${`, which stands for a literal `${`."""


def value(name: str) -> str:
    """Reads an environment variable. Raises ConfigError if it is not set or is empty."""
    if found := os.environ.get(name):
        return found
    raise ConfigError(f"${{{name}}} is used, but that environment variable is not set.")


def fill(text: str, value_of: Callable[[str], str] = value) -> str:
    return PATTERN.sub(lambda found: value_of(found[1]) if found[1] else "${", text)


def names_in(text: str) -> set[str]:
    return set(PATTERN.findall(text)) - {""}
