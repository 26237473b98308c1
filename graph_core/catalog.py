"""The streams that a configured Airbyte catalog asks for."""

from dataclasses import dataclass
from typing import Any

import msgspec

from graph_core.errors import ConfigError


@dataclass(frozen=True)
class Stream:
    name: str


@dataclass(frozen=True)
class ConfiguredStream:
    stream: Stream
    sync_mode: str = "full_refresh"
    destination_sync_mode: str = "append"


@dataclass(frozen=True)
class _Catalog:
    streams: list[ConfiguredStream]


def configured_streams(catalog: Any) -> dict[str, ConfiguredStream]:
    try:
        streams = msgspec.convert(catalog, _Catalog).streams
    except msgspec.ValidationError as error:
        raise ConfigError(f"The catalog is not a configured Airbyte catalog: {error}.") from None
    return {configured.stream.name: configured for configured in streams}
