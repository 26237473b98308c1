"""The environment variables that a job can see."""

import os

from graph_core.errors import ConfigError

ALLOWED = "GRAPHFERRY_ALLOWED_VARIABLES"
"""The service sets this, for itself and its runs, to the only names that `${NAME}` may have."""


def is_confined() -> bool:
    return ALLOWED in os.environ


def find(name: str) -> str | None:
    if is_confined() and name not in os.environ[ALLOWED].split(","):
        raise ConfigError(
            f"The job uses ${{{name}}}, which the service does not allow. Its operator can add "
            f"--allow-variable {name}."
        )
    return os.environ.get(name)


def value(name: str) -> str:
    if found := find(name):
        return found
    raise ConfigError(f"The job uses ${{{name}}}, but that environment variable is not set.")
