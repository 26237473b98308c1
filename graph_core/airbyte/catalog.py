"""Parses a configured Airbyte catalog into its streams."""

from collections.abc import Collection
from typing import Any

import msgspec
from msgspec.structs import replace

from graph_core.errors import ConfigError


class StreamSchema(msgspec.Struct, frozen=True):
    """The part of a stream's JSON Schema that we read."""

    properties: dict[str, Any] | None = None


class Stream(msgspec.Struct, frozen=True):
    """A stream as its source describes it."""

    name: str
    json_schema: StreamSchema | None = None


class ConfiguredStream(msgspec.Struct, frozen=True):
    """A stream, and how this run is to read and write it."""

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
    def is_overwritten(self) -> bool:
        return self.destination_sync_mode == "overwrite"

    @property
    def truncates(self) -> bool:
        """Whether Airbyte's platform wants the rows of earlier syncs removed.

        That is how it asks a destination that supports refreshes for an overwrite or a clear.
        PyAirbyte puts 1 in every id, whatever the mode, and a real sync 1 has no earlier one.
        """
        return bool(self.minimum_generation_id) and self.sync_id != 1


class _Catalog(msgspec.Struct, frozen=True):
    streams: list[ConfiguredStream]


def configured_streams(catalog: Any) -> dict[str, ConfiguredStream]:
    """The catalog's streams by name. Streams of one name in several namespaces count as one."""
    try:
        given = msgspec.convert(catalog, _Catalog).streams
    except msgspec.ValidationError as error:
        raise ConfigError(f"The catalog is not a configured Airbyte catalog: {error}.") from None
    streams: dict[str, ConfiguredStream] = {}
    for entry in given:
        this = replace(entry, destination_sync_mode="overwrite") if entry.truncates else entry
        other = streams.setdefault(entry.stream.name, this)
        if this.is_overwritten != other.is_overwritten:
            raise ConfigError(
                f"The catalog has two streams named {entry.stream.name}, and overwrites only one, "
                "which would delete the other's rows. Give both the same sync mode."
            )
    return streams
