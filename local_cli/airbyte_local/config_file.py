"""Reads the file of `--config-file`, which holds a whole run in airbyte-local's format."""

from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from graphferry import ConfigError, JsonObject, read_json
from graphferry.runner import StreamOverride

T = TypeVar("T")
Text = Annotated[str, msgspec.Meta(pattern=r"\S")]


class _Strict(msgspec.Struct, frozen=True, forbid_unknown_fields=True, rename="camel"):
    pass


class DockerOptions(_Strict, frozen=True):
    """The limits and options of one connector's container."""

    max_memory: Decimal | None = None
    """In megabytes."""
    max_cpus: Decimal | None = None
    max_log_size: str | None = None
    additional_options: JsonObject = {}


class _Named(msgspec.Struct):
    name: str


class _Entry(StreamOverride, frozen=True, forbid_unknown_fields=False, kw_only=True):
    stream: _Named


class _Catalog(msgspec.Struct):
    streams: list[_Entry] = []


class ConnectorSection(_Strict, frozen=True):
    """The file's `src` or `dst`."""

    image: Text | None = None
    config: JsonObject = {}
    catalog: _Catalog = msgspec.field(default_factory=_Catalog)
    docker_options: DockerOptions = msgspec.field(default_factory=DockerOptions)

    @property
    def overrides(self) -> dict[str, StreamOverride]:
        return {
            entry.stream.name: msgspec.convert(entry, StreamOverride, from_attributes=True)
            for entry in self.catalog.streams
        }


class ConfigFile(_Strict, frozen=True):
    """The whole file."""

    src: ConnectorSection = msgspec.field(default_factory=ConnectorSection)
    dst: ConnectorSection = msgspec.field(default_factory=ConnectorSection)
    connection_name: Text | None = None


def load(path: Path) -> ConfigFile:
    return checked(read_json(path), ConfigFile, str(path))


def checked(value: Any, shape: type[T], name: str) -> T:
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        reason = str(error).replace("`str` matching regex '\\\\S'", "text that is not blank")
        raise ConfigError(f"{name} is invalid: {reason}.") from None
