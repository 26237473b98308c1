"""The file of `--config-file`, which holds a whole run in the format of airbyte-local."""

from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from graphferry import ConfigError, JsonObject, read_json
from graphferry.runner import Choice, Override

T = TypeVar("T")
Text = Annotated[str, msgspec.Meta(pattern=r"\S")]


class _Strict(msgspec.Struct, frozen=True, forbid_unknown_fields=True, rename="camel"):
    pass


class DockerOptions(_Strict, frozen=True):
    max_memory: Decimal | None = None
    """In megabytes."""
    max_cpus: Decimal | None = None
    max_log_size: str | None = None
    additional_options: JsonObject = {}


class _Named(msgspec.Struct):
    name: str


class _Entry(Override, frozen=True, forbid_unknown_fields=False, kw_only=True):
    stream: _Named


class _Catalog(msgspec.Struct):
    streams: list[_Entry] = []


class Side(_Strict, frozen=True):
    image: Text | None = None
    config: JsonObject = {}
    catalog: _Catalog = msgspec.field(default_factory=_Catalog)
    docker_options: DockerOptions = msgspec.field(default_factory=DockerOptions)

    @property
    def choice(self) -> Choice:
        return Choice(
            overrides={
                entry.stream.name: Override(
                    *(getattr(entry, f) for f in Override.__struct_fields__)
                )
                for entry in self.catalog.streams
            }
        )


class ConfigFile(_Strict, frozen=True):
    src: Side = msgspec.field(default_factory=Side)
    dst: Side = msgspec.field(default_factory=Side)
    connection_name: Text | None = None


def load(path: Path) -> ConfigFile:
    return checked(read_json(path), ConfigFile, str(path))


def checked(value: Any, shape: type[T], name: str) -> T:
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        reason = str(error).replace("`str` matching regex '\\\\S'", "text that is not blank")
        raise ConfigError(f"{name} is invalid: {reason}.") from None
