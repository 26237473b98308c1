"""Asks for a connector's config, key by key, as its spec describes it."""

import sys
from typing import Any

import click

from graphferry import ConfigError, JsonObject, to_json
from graphferry.runner import is_secret, typed, types_of
from local_cli.terminal import printable, say

_KINDS: dict[str, tuple[str, ...]] = {
    "integer": ("int",),
    "number": ("int", "Decimal"),
    "boolean": ("bool",),
    "array": ("list",),
    "object": ("dict",),
    "string": ("str",),
}


def ask(spec: JsonObject, side: str) -> JsonObject:
    say(f"The {side}'s config. An empty answer leaves an optional key out.", "bold")
    try:
        return _object(spec, "")
    except click.Abort as stop:
        if isinstance(stop.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        raise ConfigError("The input ended before the wizard had all its answers.") from None


def properties_of(schema: JsonObject) -> dict[str, JsonObject]:
    """In the order of Airbyte's forms."""
    members = (schema.get("properties") or {}).items()
    return dict(sorted(members, key=lambda member: member[1].get("order", sys.maxsize)))


def _object(schema: JsonObject, path: str) -> JsonObject:
    if choices := schema.get("oneOf"):
        for number, choice in enumerate(choices, 1):
            say(f"  {number}. {choice.get('title', 'Untitled')}")
        numbers = click.IntRange(1, len(choices))
        schema = choices[click.prompt(printable(path[:-1]), 1, type=numbers, err=True) - 1]
    answers = {
        name: _member(member, path + name, is_required=name in schema.get("required", ()))
        for name, member in properties_of(schema).items()
    }
    return {name: answer for name, answer in answers.items() if answer is not None}


def _member(schema: JsonObject, key: str, *, is_required: bool) -> Any:
    if "const" in schema:
        return schema["const"]
    if schema.get("airbyte_hidden") and not is_required:
        return None
    if description := schema.get("description"):
        say(description, "dim")
    if types_of(schema) <= {"object"} and (schema.get("properties") or schema.get("oneOf")):
        is_wanted = is_required or click.confirm(printable(f"Set {key}?"), err=True)
        return _object(schema, f"{key}.") if is_wanted else None

    def convert(text: str) -> Any:
        if text:
            return _value(text, schema)
        if is_required and "default" not in schema:
            raise click.UsageError("This key is required.")
        return schema["default"] if is_required else None

    hint = " or ".join(map(str, schema.get("enum") or sorted(types_of(schema)))) or "JSON"
    if "default" in schema:
        hint += f"; default {to_json(schema['default'])}"
    return click.prompt(
        printable(f"{key} ({'required, ' if is_required else ''}{hint})"),
        default="",
        show_default=False,
        hide_input=is_secret(key, schema) and sys.stdin.isatty(),
        value_proc=convert,
        err=True,
    )


def _value(text: str, schema: JsonObject) -> Any:
    value, types = typed(text, schema), types_of(schema)
    if types and not any(type(value).__name__ in _KINDS.get(kind, ()) for kind in types):
        raise click.UsageError(f"Expected a JSON {' or '.join(sorted(types))}.")
    if value not in schema.get("enum", [value]):
        raise click.UsageError(f"Expected {' or '.join(map(str, schema['enum']))}.")
    return value
