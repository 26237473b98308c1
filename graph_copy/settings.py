"""Connector configs as people give them: dotted keys, `@FILE` values and `${ENV}` variables."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from graph_core import exact_json, files, secrets
from graph_core.errors import ConfigError
from graph_core.exact_json import Object

_VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
_SECRET_NAME = re.compile(r"(?i)(api|access|private|secret)_?key$|secret$|token$|password$")


def from_dotted(values: Iterable[tuple[str, str]], spec: Object) -> Object:
    """Objects and deeper keys merge in either order; of two values for one key, the last wins."""
    config: Object = {}
    for key, text in values:
        path = key.split(".")
        if not all(path):
            raise ConfigError(f"The config key `{key}` has an empty part.")
        value = with_environment(_typed(_text_of(text), _schema_at(spec, path)))
        for name in reversed(path):
            value = {name: value}
        config = merge(config, value)
    return config


def merge(base: Object, over: Object) -> Object:
    return base | {
        name: merge(base[name], value)
        if type(value) is dict and type(base.get(name)) is dict
        else value
        for name, value in over.items()
    }


def with_environment(value: Any) -> Any:
    if type(value) is dict:
        return {name: with_environment(member) for name, member in value.items()}
    if type(value) is list:
        return [with_environment(item) for item in value]
    return _VARIABLE.sub(_variable, value) if type(value) is str else value


def without_secrets(config: Any, spec: Object) -> Any:
    """What may be stored or shown. The secrets that it finds are hidden from all output."""
    if type(config) is list:
        return [without_secrets(item, spec.get("items") or {}) for item in config]
    if type(config) is not dict:
        return config
    public = {}
    for name, value in config.items():
        schema = _schema_at(spec, [name])
        if type(value) is str and (schema.get("airbyte_secret") or _SECRET_NAME.search(name)):
            secrets.hide(value.strip())
        else:
            public[name] = without_secrets(value, schema)
    return public


def _variable(match: re.Match[str]) -> str:
    if value := os.environ.get(match[1]):
        return value
    raise ConfigError(f"The config uses {match[0]}, but that environment variable is not set.")


def _text_of(given: str) -> str:
    if given.startswith("@") and not given.startswith("@@"):
        return files.read_text(given[1:]).removesuffix("\n")
    return given.removeprefix("@")


def _schema_at(spec: Object, path: list[str]) -> Object:
    for name in path:
        choices = (spec, *spec.get("oneOf", ()), *spec.get("anyOf", ()))
        found = (c["properties"][name] for c in choices if name in c.get("properties", ()))
        spec = next(found, {})
    return spec


def _typed(text: str, schema: Object) -> Any:
    """Reads JSON, unless the spec wants text: a graph named 123 is not a number."""
    wanted = schema.get("type")
    wants_text = wanted == "string" or (type(wanted) is list and set(wanted) <= {"string", "null"})
    with suppress(ValueError):
        value = exact_json.decode(text)
        if not wants_text or type(value) is str:
            return value
    return text
