"""Declares the library's options as click's flags, so that each is described in one place."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

import click

from graphferry import DiffOptions, JsonObject, runner

Command = TypeVar("Command", bound=Callable[..., Any])


class _File(click.Path):
    """A shell leaves the `~` of `--state=~/file` as it is."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(os.path.expanduser(value), param, ctx)  # noqa: PTH111


FILE = _File(dir_okay=False, path_type=Path)
_METAVARS = {"models": "A,B", "exclude_models": "A,B", "map_origin": "A=B", "master": "URL"}
_METAVARS |= dict.fromkeys(("delimiter", "decimal_separator"), "CHARACTER") | {"null_value": "TEXT"}
_METAVARS |= dict.fromkeys(("date_format", "timestamp_format"), "PATTERN")
_METAVARS |= {"variables": "JSON", "watch": "TIME"}
_SIDES: dict[str, "runner.Side"] = {"src": "source", "dst": "destination"}
_ALIASES = {"state": ["--state-file"]}
# Dotted flags give the configs, and keys come from variables, since anyone can list a command line.
_NO_FLAG = ("src_config", "dst_config", "src_api_key", "dst_api_key", "mask_key")


def flags_of(
    options: type[DiffOptions], *names: str, overriding: bool = False
) -> Callable[[Command], Command]:
    """Gives a command a flag for each of these options, or for all.

    With `overriding`, a switch is None unless it is given, and has a `--no-` form.
    """

    def declare(command: Command) -> Command:
        for name in reversed([n for n in names or options.model_fields if n not in _NO_FLAG]):
            field = options.model_fields[name]
            spellings = f"--{name.replace('_', '-')}", *_ALIASES.get(name, ())
            settings = _settings(name, field.annotation) | {"multiple": field.default == ()}
            if overriding and field.annotation is bool:
                spellings = (f"{spellings[0]}/--no-{spellings[0][2:]}",)
                settings["default"] = None
            command = click.option(*spellings, help=field.description, **settings)(command)
        return command

    return declare


def as_options(flags: JsonObject) -> JsonObject:
    """Gives a command's flags as the library's keywords, with the dotted ones made into configs."""
    options = {k: v for k, v in flags.items() if v != () and not k.endswith("_values")}
    for end, side in _SIDES.items():
        if values := flags[f"{end}_values"]:
            options[f"{end}_config"] = partial(runner.from_dotted, values, runner.own_spec(side))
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
