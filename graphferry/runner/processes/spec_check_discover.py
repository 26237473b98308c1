"""Runs a connector's short commands: `spec`, `check` and `discover`."""

import logging
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import IO, Any

import destination_graph
import source_graphql
from graph_core import exact_json
from graph_core.airbyte import messages
from graph_core.errors import ConfigError, GraphferryError
from graph_core.exact_json import JsonObject
from graphferry.runner.processes.connector import Connector, Side, describe_exit, show_stderr
from graphferry.runner.processes.workspace import Workspace

log = logging.getLogger(__name__)

_LEVELS = {
    "FATAL": logging.ERROR,
    "ERROR": logging.ERROR,
    "WARN": logging.WARNING,
    "INFO": logging.INFO,
}


@lru_cache(maxsize=2)
def connector_spec(connector: Connector, workspace: Workspace, side: Side) -> JsonObject:
    """The JSON Schema of the connector's config."""
    if connector.is_ours:
        return own_spec(side)
    return _ask(connector, workspace, "spec", {}, "spec").get("connectionSpecification") or {}


def own_spec(side: Side) -> JsonObject:
    """The JSON Schema of the config of our source or our destination."""
    whole = source_graphql.spec() if side == "source" else destination_graph.spec()
    return dict(whole["connectionSpecification"])


def discover(
    connector: Connector, workspace: Workspace, config: JsonObject, *, needs_fields: bool
) -> list[JsonObject]:
    """Lists the source's streams. `needs_fields` is for destinations that drop other fields."""
    if connector.is_ours:
        parsed = source_graphql.SourceConfig.parse(config) if needs_fields else None
        return list(source_graphql.discover(parsed)["streams"])
    return list(_ask(connector, workspace, "discover", {"config": config}, "catalog")["streams"])


def check(connector: Connector, workspace: Workspace, config: JsonObject) -> None:
    status = _ask(connector, workspace, "check", {"config": config}, "connectionStatus")
    if status.get("status") != "SUCCEEDED":
        reason = status.get("message") or "it gave no reason"
        raise ConfigError(f"The connection check of {connector.name} failed: {reason}")


def messages_in(output: IO[bytes], name: str, tag: str) -> Iterator[tuple[JsonObject, bytes]]:
    """Yields each of a connector's messages with its line, and logs any other line."""
    for _, line in messages.lines(output, name):
        try:
            yield messages.parse(line), line
        except ValueError:
            log.info("[%s] %s", tag, line.decode(errors="replace"))


def show_log(message: JsonObject, tag: str) -> None:
    """Passes a connector's LOG message on to our logger."""
    said = message["log"]
    if log.isEnabledFor(level := _LEVELS.get(said.get("level"), logging.DEBUG)):
        raw = exact_json.encode({"type": "LOG", "log": said}).decode()
        extra = {"raw": raw, "tag": tag, "pause": message.get("pause")}
        log.log(level, "[%s] %s", tag, said.get("message"), extra=extra)


def _ask(
    connector: Connector, workspace: Workspace, command: str, files: Mapping[str, Any], answer: str
) -> JsonObject:
    """Runs a command, and returns the member `answer` of the message that has one."""
    child = connector.start(workspace, command, files)
    assert child.stdout
    stderr = show_stderr(child, command)
    found: JsonObject | None = None
    error = None
    with child.stdout:
        for message, _ in messages_in(child.stdout, f"the output of {connector.name}", command):
            found = message.get(answer, found)
            error = error or messages.reported_error(message)
            if message["type"] == "LOG":
                show_log(message, command)
    code = child.wait()
    stderr.join(1)
    if found is None or (code and found.get("status") != "FAILED"):
        reason = error or (f"it {describe_exit(code)}" if code else f"it gave no {answer}")
        raise GraphferryError(f"`{command}` failed in {connector.name}: {reason.rstrip('.')}.")
    return found
