"""The configured catalogs of a run, and the prefix on its stream names."""

import re
from pathlib import Path

from graph_copy.connectors import FAROS_DESTINATION
from graph_core import airbyte
from graph_core.errors import ConfigError, GraphferryError
from graph_core.exact_json import Object

_FAROS_IMAGE = re.compile(r"farosai/airbyte-(?P<words>[^:@/]+)-source([:@].*)?")


def stream_prefix(source: str, destination: str, connection: str | None) -> tuple[str | None, str]:
    """The connection's name and the prefix, from image names, as airbyte-local derives them."""
    is_faros = re.split("[:@]", destination)[0] == FAROS_DESTINATION
    if is_faros and (image := _FAROS_IMAGE.fullmatch(source)):
        words = image["words"].split("-")
        connection = connection or f"my{''.join(words)}src"
        return connection, f"{connection}__{'_'.join(words)}__"
    # Faros's destination needs three parts, of which the first is the origin.
    return connection, f"{connection}__source__" if connection and is_faros else ""


def configured(streams: list[Object], *, full_refresh: bool) -> Object:
    def configure(stream: Object) -> Object:
        modes = stream.get("supported_sync_modes") or ()
        is_incremental = "incremental" in modes and not full_refresh
        return {
            "stream": stream,
            "sync_mode": "incremental" if is_incremental else "full_refresh",
            "destination_sync_mode": "append" if is_incremental else "overwrite",
        }

    return {"streams": [configure(stream) for stream in streams]}


def prefixed(catalog: Object, prefix: str) -> Object:
    return catalog | {
        "streams": [
            entry | {"stream": entry["stream"] | {"name": prefix + entry["stream"]["name"]}}
            for entry in catalog["streams"]
        ]
    }


def streams_in(capture: Path, prefix: str) -> list[Object]:
    """Also reads every line before anything is written, so a broken file is refused whole."""
    names = set()
    try:
        with capture.open("rb") as file:
            for number, line in airbyte.lines(file, str(capture)):
                try:
                    message = airbyte.parse(line)
                except ValueError as error:
                    raise GraphferryError(
                        f"Line {number} of {capture} is not an Airbyte message: {error}."
                    ) from None
                if message["type"] == "RECORD" and not message.get("converted"):
                    names.add(str(message["record"].get("stream")).removeprefix(prefix))
    except OSError as error:
        raise ConfigError(f"Cannot read {capture}: {error.strerror}.") from None
    return [
        {"name": name, "json_schema": {}, "supported_sync_modes": ["full_refresh", "incremental"]}
        for name in sorted(names) or [airbyte.GRAPH_STREAM]
    ]
