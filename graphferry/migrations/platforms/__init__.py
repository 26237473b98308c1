"""The platforms that a job can read and write, and how one is found by its name.

A distribution registers a platform as an entry point in the group `graphferry.platforms`, as
pyproject.toml does for ours. It names a module with a class `SOURCE`, `DESTINATION` or both.
"""

from contextlib import suppress
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Literal

from graph_core import extras
from graph_core.errors import ConfigError, suggestion

Role = Literal["source", "destination"]


@cache
def registered() -> dict[str, EntryPoint]:
    """Gives the entry points by name. No other distribution can take the name of one of ours."""
    points = sorted(entry_points(group="graphferry.platforms"), key=is_ours)
    return {point.name.lower(): point for point in points}


def is_ours(point: EntryPoint) -> bool:
    return point.module.startswith(f"{__name__}.")


def config_class(name: str, role: Role) -> Any:
    """Gives the class of the platform's source or destination. Raises ValueError if it has none."""
    if not (point := registered().get(name)):
        hint = suggestion(name, registered()) or f" There are {', '.join(sorted(registered()))}."
        raise ValueError(f"there is no platform {name}.{hint}")
    try:
        module = point.load()
    except ModuleNotFoundError as error:
        if is_ours(point) and error.name:
            extras.require(extra_of(name), error.name, purpose=f"The platform {name}")
        package = point.dist.name if point.dist else point.module
        wanted = f"{package}[{','.join(point.extras)}]" if point.extras else error.name
        raise ConfigError(f"The platform {name} needs {error.name}. Install {wanted}.") from None
    if found := getattr(module, role.upper(), None):
        return found
    raise ValueError(f"{name} cannot be a {role}")


def extra_of(name: str) -> str:
    """Gives the extra that installs one of our platforms."""
    return next(iter(registered()[name].extras), "migrate")


def misplaced_keys(name: str, role: Role) -> set[str]:
    """Gives the keys that only the platform's other role uses. `a.b` is option b of the key a."""
    own, is_source = config_class(name, role), role == "source"
    keys = {"savemode", *own.WRITING_KEYS} if is_source else set(own.READING_KEYS)
    with suppress(ValueError):
        keys |= _keys(config_class(name, "destination" if is_source else "source")) - _keys(own)
    return keys


def _keys(config: Any) -> set[str]:
    return {field.alias or name for name, field in config.model_fields.items()}
