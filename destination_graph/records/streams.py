"""Works out from the catalog's streams the connection's origin, and which are transformed."""

from collections.abc import Collection

from destination_graph.config import DestinationConfig
from graph_core.airbyte.catalog import ConfiguredStream
from graph_core.airbyte.messages import GRAPH_STREAM
from graph_core.errors import ConfigError

DEFAULT_ORIGIN = "graphferry"

Streams = dict[str, ConfiguredStream]


def is_graph_stream(name: str) -> bool:
    return name.endswith(GRAPH_STREAM)


def connection_origin(config: DestinationConfig, streams: Collection[str]) -> str:
    """The `origin` setting, or else the prefix of names such as `<origin>__<source>__<stream>`."""
    if config.origin:
        return config.origin
    origins = {name.split("__")[0] if _has_origin(name) else "" for name in streams}
    if len(origins) > 1:
        raise ConfigError("The streams' names start with different origins. Set origin.")
    return (origins.pop() if origins else "") or DEFAULT_ORIGIN


def _has_origin(stream: str) -> bool:
    """Whether a name has a prefix. A source's own name may have two parts, as `Account__c` does."""
    return stream.count("__") >= (1 if is_graph_stream(stream) else 2)


def transformed_streams(config: DestinationConfig, streams: Collection[str]) -> set[str]:
    """The streams that the expression applies to. Raises if the settings do not fit them."""
    others = {name for name in streams if not is_graph_stream(name)}
    if config.jsonata_expression is None:
        if others:
            raise ConfigError(
                f"The stream {min(others)} does not hold graph rows. Give a jsonata_expression "
                "that makes rows of its records, or leave it out of the catalog."
            )
        return set()
    if config.jsonata_mode == "OVERRIDE":
        return set(streams)
    if not others:
        raise ConfigError(
            "jsonata_expression would never apply: with jsonata_mode FALLBACK it leaves the graph "
            "stream alone. Set jsonata_mode to OVERRIDE."
        )
    return others
