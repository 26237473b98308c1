"""Builds the configured Airbyte catalogs of a run, and the prefix on its stream names."""

import re
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from graph_core.airbyte.catalog import configured_streams
from graph_core.errors import ConfigError, suggestion
from graph_core.exact_json import JsonObject
from graphferry.runner.processes.connector import FAROS_DESTINATION

_FAROS_IMAGE = re.compile(r"farosai/airbyte-(?P<words>[^:@/]+)-source([:@].*)?")
_FULL_REFRESH = {"sync_mode": "full_refresh", "destination_sync_mode": "overwrite"}
_DEFAULTS = {"cursor_field": "default_cursor_field", "primary_key": "source_defined_primary_key"}


class StreamOverride(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A user's settings for one stream, in place of the defaults."""

    disabled: bool = False
    sync_mode: Literal["full_refresh", "incremental"] | None = None
    destination_sync_mode: Literal["append", "overwrite", "append_dedup"] | None = None
    cursor_field: list[str] | None = None
    primary_key: list[list[str]] | None = None


@dataclass(frozen=True)
class CatalogChoice:
    """A connector's catalog as the user gives it: whole, or as overrides of single streams."""

    whole: JsonObject | None = None
    overrides: dict[str, StreamOverride] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.whole is not None:
            configured_streams(self.whole)  # Refuses an invalid one before any connector starts.


def is_faros_destination(image: str) -> bool:
    return re.split("[:@]", image)[0] == FAROS_DESTINATION


def stream_prefix(source: str, destination: str, connection: str | None) -> tuple[str | None, str]:
    """The connection's name and the prefix, from image names, as airbyte-local derives them."""
    is_faros = is_faros_destination(destination)
    if is_faros and (image := _FAROS_IMAGE.fullmatch(source)):
        words = image["words"].split("-")
        connection = connection or f"my{''.join(words)}src"
        return connection, f"{connection}__{'_'.join(words)}__"
    # Faros's destination needs three parts, of which the first is the origin.
    return connection, f"{connection}__source__" if connection and is_faros else ""


def for_source(
    streams: list[JsonObject], choice: CatalogChoice, *, full_refresh: bool
) -> JsonObject:
    if choice.whole is None:
        return _configured(streams, choice.overrides, full_refresh=full_refresh)
    return _as_given(choice.whole, full_refresh=full_refresh)


def for_destination(
    source: JsonObject, choice: CatalogChoice, prefix: str, *, full_refresh: bool
) -> JsonObject:
    """Derives the destination's catalog from `source`, the source's configured catalog."""
    if choice.whole is not None:
        return _as_given(choice.whole, full_refresh=full_refresh)
    if choice.overrides:
        overrides = {name.removeprefix(prefix): o for name, o in choice.overrides.items()}
        rebuilt = _configured(streams_of(source), overrides, full_refresh=full_refresh)
        source = source | rebuilt
    return source | {
        "streams": [
            entry | {"stream": entry["stream"] | {"name": prefix + entry["stream"]["name"]}}
            for entry in source["streams"]
        ]
    }


def streams_of(catalog: JsonObject) -> list[JsonObject]:
    return [entry["stream"] for entry in catalog["streams"]]


def _as_given(catalog: JsonObject, *, full_refresh: bool) -> JsonObject:
    modes = _FULL_REFRESH if full_refresh else {}
    return catalog | {"streams": [entry | modes for entry in catalog["streams"]]}


def _configured(
    streams: list[JsonObject], overrides: dict[str, StreamOverride], *, full_refresh: bool
) -> JsonObject:
    names = [stream["name"] for stream in streams]
    for name in overrides.keys() - names:
        hint = suggestion(name, names) or f" The streams are {', '.join(names)}."
        raise ConfigError(f"The catalog settings name {name}, but there is no such stream.{hint}")
    entries = [
        _entry(stream, override, full_refresh=full_refresh)
        for stream in streams
        if not (override := overrides.get(stream["name"], StreamOverride())).disabled
    ]
    if not entries:
        raise ConfigError("There is no stream to read: the source has none, or all are disabled.")
    return {"streams": entries}


def _entry(stream: JsonObject, override: StreamOverride, *, full_refresh: bool) -> JsonObject:
    modes = _FULL_REFRESH
    can_resume = "incremental" in (stream.get("supported_sync_modes") or ())
    if can_resume and not full_refresh and override.sync_mode != "full_refresh":
        modes = {"sync_mode": "incremental", "destination_sync_mode": "append"}
    defaults = {key: stream[own] for key, own in _DEFAULTS.items() if stream.get(own)}
    chosen: JsonObject = msgspec.to_builtins(override) | {"sync_mode": modes["sync_mode"]}
    return {"stream": stream} | defaults | modes | chosen
