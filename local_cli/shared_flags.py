"""Declares the library's options as click's flags, so that each is described in one place."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

import click

from graphferry import DiffOptions, JsonObject
from graphferry.runner import from_dotted, own_spec

Command = TypeVar("Command", bound=Callable[..., Any])

FILE = click.Path(dir_okay=False, path_type=Path)
_METAVARS = {"models": "A,B", "exclude_models": "A,B", "map_origin": "A=B", "master": "URL"}
_METAVARS |= dict.fromkeys(("delimiter", "decimal_separator"), "CHARACTER") | {"null_value": "TEXT"}
_METAVARS |= dict.fromkeys(("date_format", "timestamp_format"), "PATTERN")
_ALIASES = {"state": ["--state-file"]}
# Dotted flags give the configs, and keys come from variables, since anyone can list a command line.
_NO_FLAG = ("src_config", "dst_config", "src_api_key", "dst_api_key", "mask_key")


def flags_of(options: type[DiffOptions], *names: str) -> Callable[[Command], Command]:
    """Gives a command a flag for each of these options, or for all."""

    def declare(command: Command) -> Command:
        for name in reversed([n for n in names or options.model_fields if n not in _NO_FLAG]):
            field = options.model_fields[name]
            spellings = f"--{name.replace('_', '-')}", *_ALIASES.get(name, ())
            settings = _settings(name, field.annotation) | {"multiple": field.default == ()}
            command = click.option(*spellings, help=field.description, **settings)(command)
        return command

    return declare


def as_options(flags: JsonObject) -> JsonObject:
    """Gives a command's flags as the library's keywords, with the dotted ones made into configs."""
    options = {k: v for k, v in flags.items() if v != () and not k.endswith("_values")}
    if flags["src_values"]:
        options["src_config"] = partial(from_dotted, flags["src_values"], own_spec("source"))
    if flags["dst_values"]:
        options["dst_config"] = partial(from_dotted, flags["dst_values"], own_spec("destination"))
    return options


def _settings(name: str, kind: Any) -> dict[str, Any]:
    if kind is bool:
        return {"is_flag": True}
    if get_origin(kind) is Literal:
        return {"type": click.Choice(get_args(kind))}
    # Within a tuple or an optional, and then an Annotated.
    inner = () if kind is str else get_args(get_args(kind)[0])
    if Path in inner:
        return {"type": FILE}
    if int in inner:
        return {"type": int, "metavar": "N"}
    return {"metavar": _METAVARS.get(name, "NAME")}
