"""Builds connector configs from dotted keys, `@FILE` values and `${NAME}` variables."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from graph_core import exact_json, secrets
from graph_core.config import files, variables
from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject

CONNECTION_KEYS = frozenset({"headers", "ca_file"})
"""The keys that a destination takes as a source does, as well as under `edition_configs`."""
_SECRET_NAME = re.compile(r"(?i)(api|access|private|secret)_?key$|secret$|token$|password$")
with_environment = variables.fill_all


def from_dotted(values: Iterable[tuple[str, str]], spec: JsonObject) -> JsonObject:
    """Makes a config of dotted keys and their texts.

    Objects and deeper keys merge in either order. Two values for one key are an error.
    """
    config: JsonObject = {}
    for key, text in values:
        path = key.split(".")
        if not all(path):
            raise ConfigError(f"The config key `{key}` has an empty part.")
        if path[0] in CONNECTION_KEYS and _schema_at(spec, nested := ["edition_configs", *path]):
            path = nested
        schema = _schema_at(spec, path)
        value = typed(_text_of(text, key, schema), schema)
        # A schema is someone else's text, and GitHub's has `${…}` in its descriptions.
        value = value if path[-1] == "graphql_schema" else variables.fill_all(value)
        # A deeper key would replace it, and what it says, such as the graph, would go by default.
        if types_of(schema) == {"object"} and type(value) is not dict:
            raise ConfigError(
                f"The value of {key} is not a JSON object. Put it in single quotes, with double "
                f"""quotes inside, as in '{{"name": "value"}}'."""
            )
        for name in reversed(path):
            value = {name: value}
        if merge(config, value) != merge(value, config):
            raise ConfigError(f"{key} is given two values, by itself or in an object. Give one.")
        config = merge(config, value)
    return config


def with_connection_nested(config: JsonObject) -> JsonObject:
    """Moves a destination's `headers` and `ca_file` under `edition_configs`."""
    moved = {"edition_configs": {key: config[key] for key in CONNECTION_KEYS & config.keys()}}
    rest = {key: value for key, value in config.items() if key not in CONNECTION_KEYS}
    if rest != config and merge(rest, moved) != merge(moved, rest):
        raise ConfigError("edition_configs contradicts headers or ca_file. Give each once.")
    return config if rest == config else merge(rest, moved)


def with_files_read(values: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Replaces each `@FILE` with its text, so that a pipe is read only once."""
    for key, given in values:
        try:
            text = _text_of(given, key, {})
        except ConfigError:
            yield key, given  # `from_dotted` knows whether the error may name the file.
        else:
            yield key, "@" * text.startswith("@") + text


def variables_in(value: Any) -> set[str]:
    """The names of the `${NAME}`s in a JSON value."""
    return variables.names_in(exact_json.encode(value).decode())


def merge(base: JsonObject, over: JsonObject) -> JsonObject:
    return base | {
        name: merge(base[name], value)
        if type(value) is dict and type(base.get(name)) is dict
        else value
        for name, value in over.items()
    }


def with_defaults(config: JsonObject, spec: JsonObject) -> JsonObject:
    keys = spec.get("properties", {})
    return {name: key["default"] for name, key in keys.items() if "default" in key} | config


def without_secrets(config: Any, spec: JsonObject) -> Any:
    """Returns the config without its secrets, and hides those in all later output."""
    if type(config) is list:
        return [without_secrets(item, spec.get("items") or {}) for item in config]
    if type(config) is not dict:
        return config
    public = {}
    for name, value in config.items():
        schema = _schema_at(spec, [name])
        if type(value) is str and is_secret(name, schema):
            secrets.hide(value.strip())
        else:
            public[name] = without_secrets(value, schema)
    return public


def is_secret(name: str, schema: JsonObject) -> bool:
    return bool(schema.get("airbyte_secret") or _SECRET_NAME.search(name))


def _text_of(given: str, key: str, schema: JsonObject) -> str:
    if not given.startswith("@") or given.startswith("@@"):
        return given.removeprefix("@")
    try:
        return files.read_text(given[1:]).removesuffix("\n")
    except ConfigError as error:
        # The file's name may be a password that happens to start with @.
        reason = f"Cannot read the file for {key}." if is_secret(key, schema) else error
        raise ConfigError(f"{reason} For a value that starts with @, write @@.") from None


def _schema_at(spec: JsonObject, path: list[str]) -> JsonObject:
    for name in path:
        choices = (spec, *spec.get("oneOf", ()), *spec.get("anyOf", ()))
        found = (c["properties"][name] for c in choices if name in c.get("properties", ()))
        others = spec.get("additionalProperties")
        spec = next(found, others if type(others) is dict else {})
    return spec


def types_of(schema: JsonObject) -> set[str]:
    """The JSON types that the schema allows, other than null. Empty if it does not say."""
    stated = schema.get("type", [])
    types = {stated} if type(stated) is str else set(stated)
    if any(type(value) is str for value in (*schema.get("enum", ()), schema.get("const"))):
        types.add("string")
    choices = (*schema.get("oneOf", ()), *schema.get("anyOf", ()))
    return types.union(*map(types_of, choices)) - {"null"}


def typed(text: str, schema: JsonObject) -> Any:
    """Parses a value as JSON, unless the spec wants text: a graph named 123 is not a number."""
    with suppress(ValueError):
        value = exact_json.decode(text)
        is_object = type(value) is dict and "additionalProperties" in schema
        if types_of(schema) != {"string"} or type(value) is str or is_object:
            return value
    return text
