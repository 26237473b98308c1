"""Finds and pulls the images of connectors that run as containers."""

import logging
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from ipaddress import ip_address
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from graph_core.dialects.endpoint import url_of
from graph_core.errors import ConfigError, GraphferryError
from graph_core.exact_json import JsonObject
from graphferry.runner.containers import rejects
from graphferry.runner.containers.options import ContainerOptions, combined
from graphferry.runner.processes import connector
from graphferry.runner.processes.connector import OURS, Child, Connector, Program, Side
from graphferry.runner.processes.workspace import Workspace

if TYPE_CHECKING:
    from graphferry.runner.containers.docker import DockerEngine

log = logging.getLogger(__name__)

_NAME = re.compile(r"[A-Za-z0-9][\w.:/@-]*", re.ASCII)
_FAROS_NAMES = {"source": connector.FAROS_SOURCE, "destination": connector.FAROS_DESTINATION}
_UNPUBLISHED = "localhost/"  # Podman's prefix for an image that is in no registry.


@dataclass(frozen=True, eq=False)
class Image:
    """A connector that runs as a container."""

    name: str
    is_ours: bool
    engine: "DockerEngine"
    request: JsonObject = field(repr=False)

    def start(self, workspace: Workspace, command: str, files: Mapping[str, Any]) -> Child:
        config = files.get("config", {})
        variables = [f"{name}={value}" for name, value in workspace.variables.items()]
        ours: JsonObject = {"Env": variables}
        if self.is_ours and _is_on_loopback(config.get("edition_configs", config)):
            ours["HostConfig"] = {"NetworkMode": "host"}
        request = combined(ours, self.request)
        skips = config.get("invalid_record_strategy") == "SKIP"
        if not (self.is_ours and command == "write" and skips):
            return self.engine.start(self.name, command, files, request)
        relay = rejects.RejectsRelay(workspace.folder, config.get("rejects_file"))
        files = {**files, "config": config | {"rejects_file": rejects.INSIDE}}
        request = combined(request, {"HostConfig": {"Binds": [relay.bind]}})
        return relay.around(self.engine.start(self.name, command, files, request))


class Images:
    """Finds the connectors of one run. It connects to an engine only when one needs an image."""

    def __init__(self, workspace: Workspace, *, keep_containers: bool = False) -> None:
        self._workspace, self._keeps = workspace, keep_containers

    @cached_property
    def _engine(self) -> "DockerEngine":
        from graphferry.runner.containers.docker import DockerEngine

        return DockerEngine(self._workspace, keep_containers=self._keeps)

    def connector_named(
        self, name: str, side: Side, options: ContainerOptions, *, contained: bool = False
    ) -> Connector:
        """Finds an image, or a program after `exec:`. Faros's names without a tag select ours.

        `contained` asks for our own connector in a container.
        """
        ours = OURS[side]
        if name == _FAROS_NAMES[side]:
            log.info("%s without a tag selects graphferry's own %s.", name, ours.name)
            if contained:
                return self.ours(ours, options)
            program, hint = ours, " To use them, add --containers."
        elif name.startswith("exec:"):
            program, hint = connector.local_program(name), ""
        else:
            return self.named(name, ours, options)
        if options.max_memory or options.max_cpus or options.more:
            log.warning(
                "The %s is no container, so it gets no limits or Docker options.%s", side, hint
            )
        return program

    def ours(self, program: Program, options: ContainerOptions) -> Image:
        home = os.environ.get("GRAPHFERRY_IMAGES") or f"{_UNPUBLISHED}graphferry"
        name = f"{home.rstrip('/')}/{program.name}:{version('graphferry')}"
        if self._engine.labels_of(name) is not None:
            options = replace(options, pull=False)
        elif name.startswith(_UNPUBLISHED):
            raise ConfigError(
                f"The engine has no image {name}. Build it with `make images`, or set "
                "GRAPHFERRY_IMAGES to where you have pushed it."
            )
        image = self.named(name, program, options)
        if not image.is_ours:
            raise ConfigError(
                f"{name} is not graphferry's {program.name}. Check GRAPHFERRY_IMAGES."
            )
        return image

    def named(self, name: str, ours: Program, options: ContainerOptions) -> Image:
        """Finds or pulls an image, and tells from its labels if it holds the program `ours`."""
        if not _NAME.fullmatch(name):
            raise ConfigError(
                f"{name} is not the name of an image. For a local connector, write exec:COMMAND."
            )
        request = options.request()
        labels = self._fetch(name, pull=options.pull and not name.startswith(_UNPUBLISHED))
        is_ours = labels.get("io.airbyte.name") == f"graphferry/{ours.name}"
        if is_ours and (built := labels.get("io.airbyte.version")) != version("graphferry"):
            raise ConfigError(
                f"{name} holds graphferry {built}, and this is {version('graphferry')}. "
                "Use the image of the same version."
            )
        return Image(name, is_ours, self._engine, request)

    def _fetch(self, name: str, *, pull: bool) -> dict[str, str]:
        engine = self._engine
        if pull:
            log.info("Pulling %s.", name)
            try:
                engine.pull(name)
            except GraphferryError as error:
                if engine.labels_of(name) is None:
                    raise
                log.warning("%s Using the copy that the engine has.", error)
        if (labels := engine.labels_of(name)) is None:
            raise ConfigError(f"The engine has no image {name}. Build it or pull it first.")
        return labels


def _is_on_loopback(endpoint: JsonObject) -> bool:
    url = url_of(endpoint)
    host = urlsplit(str(endpoint.get("proxy_url") or url).strip()).hostname
    with suppress(ValueError):
        return ip_address(host or "").is_loopback or ip_address(host or "").is_unspecified
    return f".{host}".endswith(".localhost")
