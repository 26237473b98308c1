"""The limits and other Docker options of a connector's containers."""

import re
from dataclasses import dataclass, field
from typing import Any

from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject

_SIZE = re.compile(r"(?i)(?P<number>\d+(\.\d+)?) ?((?P<unit>[kmgt])i?)?b?")
_CPUS = re.compile(r"(?P<number>\d*\.?\d+)(?P<thousandths>m)?")


@dataclass(frozen=True, kw_only=True)
class ContainerOptions:
    """What the user has asked of one connector's containers."""

    pull: bool = True
    host_network: bool = False
    max_memory: str | None = None
    max_cpus: str | None = None
    max_log_size: str | None = None
    more: JsonObject = field(default_factory=dict, repr=False)
    """Part of the Docker API's request to create a container. It wins over the rest."""

    def request(self) -> JsonObject:
        log_size = str(size_in_bytes(self.max_log_size or "10m"))
        host: JsonObject = {"LogConfig": {"Type": "json-file", "Config": {"max-size": log_size}}}
        if self.max_memory:
            host["Memory"] = size_in_bytes(self.max_memory)
        if self.max_cpus:
            host["NanoCpus"] = nano_cpus(self.max_cpus)
        if self.host_network:
            host["NetworkMode"] = "host"
        return combined({"HostConfig": host}, self.more)


def combined(base: JsonObject, over: JsonObject) -> JsonObject:
    """Merges two requests to create a container. Lists, such as those of mounts, add up."""

    def both(name: str, old: Any, new: Any) -> Any:
        if type(old) is type(new) is dict and name != "LogConfig":
            return combined(old, new)
        return old + new if type(old) is type(new) is list else new

    return base | {name: both(name, base.get(name), value) for name, value in over.items()}


def size_in_bytes(text: str) -> int:
    if not (size := _SIZE.fullmatch(text.strip())):
        raise ConfigError(f"{text} is not a size. Write one as 512m or 2g.")
    return int(float(size["number"]) * 1024 ** " kmgt".index((size["unit"] or " ").lower()))


def nano_cpus(text: str) -> int:
    if not (cpus := _CPUS.fullmatch(text.strip())):
        raise ConfigError(f"{text} is not a number of CPUs. Write one as 2 or 0.5.")
    return round(float(cpus["number"]) * (1e6 if cpus["thousandths"] else 1e9))
