"""Translates flags of `docker run` into part of the Docker API's request to create a container."""

import os
import shlex
from collections.abc import Callable
from functools import reduce
from typing import Any

import click

from graphferry import ConfigError, JsonObject, read_text
from graphferry.runner import combined, nano_cpus, size_in_bytes


def _host(**settings: Any) -> JsonObject:
    return {"HostConfig": settings}


def _variables(*settings: str) -> JsonObject:
    """A name alone passes on our own variable, which keeps its value off the command line."""
    known = (s for s in settings if "=" in s or s in os.environ)
    return {"Env": [s if "=" in s else f"{s}={os.environ[s]}" for s in known]}


def _variables_in(path: str) -> JsonObject:
    lines = (line.lstrip() for line in read_text(path).split("\n"))
    return _variables(*(line for line in lines if line and not line.startswith("#")))


def _volume(text: str) -> JsonObject:
    if ":" not in text:
        return {"Volumes": {text: {}}}
    outside, _, inside = text.partition(":")
    is_path = outside.startswith(".") or "/" in outside
    return _host(Binds=[f"{os.path.realpath(outside) if is_path else outside}:{inside}"])


def _pair(text: str, separator: str) -> dict[str, str]:
    name, _, value = text.partition(separator)
    return {name: value}


def _ulimit(text: str) -> JsonObject:
    name, _, limits = text.partition("=")
    soft, _, hard = limits.partition(":")
    return _host(Ulimits=[{"Name": name, "Soft": int(soft), "Hard": int(hard or soft)}])


_WITH_VALUE: dict[str, Callable[[str], JsonObject]] = {
    "--env -e": _variables,
    "--env-file": _variables_in,
    "--volume -v": _volume,
    "--tmpfs": lambda text: _host(Tmpfs=_pair(text, ":")),
    "--network --net": lambda text: _host(NetworkMode=text),
    "--add-host": lambda text: _host(ExtraHosts=[text.replace("=", ":", 1)]),
    "--dns": lambda text: _host(Dns=[text]),
    "--hostname -h": lambda text: {"Hostname": text},
    "--user -u": lambda text: {"User": text},
    "--workdir -w": lambda text: {"WorkingDir": text},
    "--entrypoint": lambda text: {"Entrypoint": [text]},
    "--label -l": lambda text: {"Labels": _pair(text, "=")},
    "--memory -m": lambda text: _host(Memory=size_in_bytes(text)),
    "--cpus": lambda text: _host(NanoCpus=nano_cpus(text)),
    "--shm-size": lambda text: _host(ShmSize=size_in_bytes(text)),
    "--pids-limit": lambda text: _host(PidsLimit=int(text)),
    "--ulimit": _ulimit,
    "--cap-add": lambda text: _host(CapAdd=[text]),
    "--cap-drop": lambda text: _host(CapDrop=[text]),
    "--security-opt": lambda text: _host(SecurityOpt=[text]),
}
_SWITCHES: dict[str, JsonObject] = {
    "--init": _host(Init=True),
    "--read-only": _host(ReadonlyRootfs=True),
    "--rm": {},
    "--interactive -i": {},
}


def parse(text: str, side: str) -> JsonObject:
    """Parses the flags into a request. No error quotes a value, since one may be a key."""
    flag = f"--{side}-docker-options"
    options = [click.Option(names.split(), multiple=True) for names in _WITH_VALUE]
    switches = [click.Option(names.split(), is_flag=True) for names in _SWITCHES]
    command = click.Command(flag, params=[*options, *switches], add_help_option=False)
    command.allow_extra_args = True
    try:
        given = command.make_context(flag, shlex.split(text))
        parts = [
            translate(value)
            for option, translate in zip(options, _WITH_VALUE.values(), strict=True)
            for value in given.params[str(option.name)]
        ]
    except click.NoSuchOption as error:
        known = ", ".join(names.split()[0] for names in (*_WITH_VALUE, *_SWITCHES))
        raise ConfigError(
            f"{flag} does not know {error.option_name}. It knows {known}. For the rest, use "
            "dockerOptions.additionalOptions in a --config-file."
        ) from None
    except (click.UsageError, ValueError) as error:
        raise ConfigError(f"{flag} is invalid: {str(error).rstrip('.')}.") from None
    if given.args:
        raise ConfigError(f"{flag} has a word that follows no flag. Quote a value with spaces.")
    chosen = zip(switches, _SWITCHES.values(), strict=True)
    parts += [part for switch, part in chosen if given.params[str(switch.name)]]
    return reduce(combined, parts, {})
