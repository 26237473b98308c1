"""Loads and dumps the source's state. It also loads the state of Faros's source."""

import base64
import gzip
import io
import zlib
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

import msgspec

from graph_core import exact_json
from graph_core.airbyte.messages import GRAPH_STREAM
from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject
from graph_core.model.values import EPOCH
from source_graphql.state.position import Progress

VERSION = 1
MAX_STATE_BYTES = 16 << 20
_COMPRESSED = "base64/gzip"
_ADVICE = "Delete the state to read everything again."


@dataclass
class State:
    """The progress of every model, and the identity of the graph that it belongs to."""

    version: int = VERSION
    graph: str | None = None
    models: dict[str, Progress] = field(default_factory=dict)

    def dump(self, *, compress: bool) -> JsonObject:
        """Builds a STATE message's `state`: per stream for Airbyte, and `data` for Faros."""
        data = msgspec.to_builtins(self)
        if compress:
            packed = gzip.compress(exact_json.encode(data), compresslevel=1, mtime=0)
            data = {"format": _COMPRESSED, "data": base64.b64encode(packed).decode()}
        stream = {"stream_descriptor": {"name": GRAPH_STREAM}, "stream_state": data}
        return {"type": "STREAM", "stream": stream, "data": data}


def load_state(stored: Any, graph: str, lookback: timedelta = timedelta()) -> State:
    """Parses a stored state, or None. Raises ConfigError if it is invalid or another graph's.

    `graph` is the graph's identity. `lookback` is subtracted from the cursors of Faros's source.
    """
    try:
        state = _parse(_decompressed(_unwrapped(stored)), lookback)
    except (ValueError, TypeError, OverflowError, OSError, EOFError, zlib.error) as error:
        raise ConfigError(f"The state cannot be read: {error}. {_ADVICE}") from None
    if state.graph not in (None, graph):
        raise ConfigError(f"The state belongs to another graph, {state.graph}. {_ADVICE}")
    state.graph = graph
    return state


def _unwrapped(stored: Any) -> Any:
    """Takes the state out of Airbyte's list of state messages. Older runners pass it bare."""
    match stored:
        case [*_, {"stream": {"stream_state": state}}] | [*_, {"data": state}]:
            return state
        case [*_, {"stream": dict()}]:
            return None
    return stored


def _decompressed(state: Any) -> Any:
    match state:
        case {"format": form, "data": data}:
            if form != _COMPRESSED:
                raise ValueError(f"its format is {form}, not {_COMPRESSED}")
            with gzip.open(io.BytesIO(base64.b64decode(data))) as packed:
                text = packed.read(MAX_STATE_BYTES + 1)
            if len(text) > MAX_STATE_BYTES:
                raise ValueError(f"it expands to over {MAX_STATE_BYTES >> 20} MiB")
            return exact_json.decode(text)
    return state


def _parse(state: Any, lookback: timedelta) -> State:
    match state:
        case _ if not state:
            return State()
        case {"version": version} if version != VERSION:
            raise ValueError(f"its version is {version}, and this graphferry reads {VERSION}")
        case {"version": _, "models": _}:
            parsed = msgspec.convert(state, State)
            if any(bool(p.ranges) != bool(p.started) for p in parsed.models.values()):
                raise ValueError("an unfinished scan lacks its start or its ranges")
            return parsed
        case {"faros_graph": cursors}:
            return State(models=_from_faros(cursors, lookback))
    raise ValueError("it is not the state of a graph source")


def _from_faros(cursors: Any, lookback: timedelta) -> dict[str, Progress]:
    """Converts the cursors of Faros's source, which are in epoch milliseconds."""
    return {
        name: Progress(cursor=EPOCH + timedelta(milliseconds=millis) - lookback)
        for name, cursor in msgspec.convert(cursors, dict[str, dict[str, int]]).items()
        if (millis := cursor.get("refreshedAtMillis"))
    }
