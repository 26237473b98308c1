"""The streams that a configured Airbyte catalog asks for."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from graph_core.errors import ConfigError


@dataclass(frozen=True)
class StreamSchema:
    properties: dict[str, Any] | None = None


@dataclass(frozen=True)
class Stream:
    name: str
    json_schema: StreamSchema | None = None


@dataclass(frozen=True)
class ConfiguredStream:
    stream: Stream
    sync_mode: str = "full_refresh"
    destination_sync_mode: str = "append"
    minimum_generation_id: int | None = None
    sync_id: int | None = None

    @property
    def fields(self) -> Collection[str] | None:
        """The top-level fields that the stream declares, if its schema has such a list."""
        return self.stream.json_schema.properties if self.stream.json_schema else None

    @property
    def truncates(self) -> bool:
        """Whether Airbyte's platform wants the rows of earlier syncs removed.

        That is how it asks a destination that supports refreshes for an overwrite or a clear.
        PyAirbyte puts 1 in every id, whatever the mode, and a real sync 1 has no earlier one.
        """
        return bool(self.minimum_generation_id) and self.sync_id != 1


@dataclass(frozen=True)
class _Catalog:
    streams: list[ConfiguredStream]


def configured_streams(catalog: Any) -> dict[str, ConfiguredStream]:
    """By name. Streams of one name in several namespaces count as one."""
    try:
        given = msgspec.convert(catalog, _Catalog).streams
    except msgspec.ValidationError as error:
        raise ConfigError(f"The catalog is not a configured Airbyte catalog: {error}.") from None
    streams: dict[str, ConfiguredStream] = {}
    for entry in given:
        this = replace(entry, destination_sync_mode="overwrite") if entry.truncates else entry
        other = streams.setdefault(entry.stream.name, this)
        if _is_overwritten(this) != _is_overwritten(other):
            raise ConfigError(
                f"The catalog has two streams named {entry.stream.name}, and overwrites only one, "
                "which would delete the other's rows. Give both the same sync mode."
            )
    return streams


def _is_overwritten(stream: ConfiguredStream) -> bool:
    return stream.destination_sync_mode == "overwrite"
