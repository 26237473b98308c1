"""Reads, builds and writes Airbyte messages, as lines of JSON.

The CDK's own serializer and parser are not used for these: they remove nulls, round long numbers
and pass over a broken line.
"""

import codecs
import time
from collections.abc import Iterator, Mapping
from decimal import Decimal
from functools import partial
from threading import Lock
from typing import IO, Any

import msgspec

from graph_core import exact_json, secrets
from graph_core.airbyte.progress import OnProgress, Progress
from graph_core.errors import ConfigError, GraphferryError, RowError, ServerError
from graph_core.exact_json import JsonObject

GRAPH_STREAM = "faros_graph"
OPERATIONS = ("Upsert", "Update", "Deletion", "Flush")
"""What a record of the graph stream may ask for, after `MODEL__`."""
MAX_LINE_BYTES = 64 << 20
EXIT_SKIPPED = 3
_ERROR_CLASSES = {kind.__name__: kind for kind in (ConfigError, ServerError, RowError)}
_NO_REASON = "no reason given"
_SHORTEST_DEEP_OBJECT, _BRACKET = len('{"":}') * exact_json.MAX_DEPTH, ord("[")
_LEVELS_AROUND_A_VALUE = 5  # The message, its record, its data, a list of rows and a row.
_ONE_WORD = ("RECORD", "STATE", "LOG", "TRACE", "CONTROL", "SPEC", "CATALOG")
_BODIES = {kind: kind.lower() for kind in _ONE_WORD} | {"CONNECTION_STATUS": "connectionStatus"}
"""For each type of message, the member that holds its body."""


class ReadSummary(msgspec.Struct, frozen=True):
    """What our source says of its run, under `read`, beside the state in a STATE message.

    It is no part of the state, so a later run cannot mistake it for its own.
    """

    graph: str
    """The source graph's instance."""
    finished: bool = False
    whole: tuple[str, ...] = ()
    """The models of which this run emitted every row."""
    every_model: bool = False
    records: int = 0
    """How many it has emitted so far, which shows whether some were taken out on the way."""
    is_subset: bool = False
    """If so, `whole` speaks of the subset's rows alone."""


def lines(stream: IO[bytes], name: str) -> Iterator[tuple[int, bytes]]:
    """Numbered lines that are not blank. They end at `\\n` alone: U+2028 is part of a value."""
    read_line = partial(stream.readline, MAX_LINE_BYTES + 1)
    for number, line in enumerate(iter(read_line, b""), start=1):
        if len(line) > MAX_LINE_BYTES:
            raise GraphferryError(
                f"Line {number} of {name} is over the limit of {MAX_LINE_BYTES >> 20} MiB."
            )
        if line := line.removeprefix(codecs.BOM_UTF8).strip():
            yield number, line


def parse(line: bytes) -> JsonObject:
    """Parses a line. Raises ValueError unless it is an Airbyte message."""
    message = exact_json.decode(line)
    lists = line.count(b"[") if _BRACKET in line else 0  # Finding is quicker than counting.
    may_be_deep = lists or len(line) >= _SHORTEST_DEEP_OBJECT
    if may_be_deep and lists + line.count(b"{") > exact_json.MAX_DEPTH:
        exact_json.check_depth(message, spare=_LEVELS_AROUND_A_VALUE)
    if type(message) is not dict or type(kind := message.get("type")) is not str:
        raise ValueError("it has no `type`")
    if not (body := _BODIES.get(kind)):
        raise ValueError(f"its `type` is none of {', '.join(_BODIES)}")
    if type(message.get(body)) is not dict:
        raise ValueError(f"it has no `{body}` object")
    return message


def is_checkpoint(message: JsonObject) -> bool:
    """Whether the message is a state to resume from.

    Faros's sources also send their config and logs as STATE, with a state that is not theirs.
    """
    return message["type"] == "STATE" and not message.keys() & {"redactedConfig", "logs"}


def reported_error(message: JsonObject) -> str | None:
    """The failure that a message reports, in Airbyte's format or in Faros's."""
    match message:
        case {"type": "TRACE", "trace": {"type": "ERROR", "error": dict(error)}}:
            return str(error.get("message") or error.get("internal_message") or _NO_REASON)
        case {"type": "TRACE", "trace": {"stream_status": {"status": "INCOMPLETE"}}}:
            return "a stream is incomplete"
        case (
            {"sourceStatus": {"message": {"type": "ERROR", "summary": summary}}}
            | {"sourceStatus": {"status": "ERRORED", "message": {"summary": summary}}}
            | {"sourceStatus": {"error": {"summary": summary}}}
        ):
            return str(summary or _NO_REASON)
        case (
            {"type": "TRACE", "trace": {"type": "ERROR"}}
            | {"sourceStatus": {"status": "ERRORED"} | {"message": {"type": "ERROR"}}}
            | {"streamStatus": {"status": "ERROR"}}
        ):
            return _NO_REASON
    return None


def subject_of(record: JsonObject) -> str:
    """The name to count a record under: its model if it names one, or else its stream."""
    data = record.get("data")
    return str(next(iter(data)) if type(data) is dict and len(data) == 1 else record.get("stream"))


def now_millis() -> int:
    return time.time_ns() // 1_000_000


def record(stream: str, data: Any, emitted_at: int) -> JsonObject:
    return {"type": "RECORD", "record": {"stream": stream, "emitted_at": emitted_at, "data": data}}


def log(level: str, message: str) -> JsonObject:
    return {"type": "LOG", "log": {"level": level, "message": secrets.scrub(message)}}


def progress(made: Progress) -> JsonObject:
    """Wraps progress in a log message, whose text gives the counts for other hosts to show."""
    told = (f"{name}: {n} {what}" for what, by in made.counts.items() for name, n in by.items())
    members: JsonObject = msgspec.to_builtins(made, builtin_types=[Decimal])
    return log("DEBUG", ", ".join(told)) | members


def counts(more: Mapping[str, Mapping[str, int]]) -> JsonObject:
    return progress(Progress(more))


def trace(kind: str, **body: Any) -> JsonObject:
    return {"type": "TRACE", "trace": {"type": kind, "emitted_at": now_millis(), **body}}


def error_trace(error: Exception, stack_trace: str | None = None) -> JsonObject:
    body = {
        "message": secrets.scrub(str(error)),
        "failure_type": "config_error" if isinstance(error, ConfigError) else "system_error",
    }
    if stack_trace:
        body["stack_trace"] = secrets.scrub(stack_trace)
    return trace("ERROR", error=body) | {"error_class": public_class(error).__name__}


def public_class(error: Exception) -> type[GraphferryError]:
    """The class that an error keeps when it passes from one process to another."""
    return next((c for c in _ERROR_CLASSES.values() if isinstance(error, c)), GraphferryError)


def error_class(message: JsonObject) -> type[GraphferryError]:
    """The class of the error that an `error_trace` was made from."""
    return _ERROR_CLASSES.get(str(message.get("error_class")), GraphferryError)


class Output:
    """Writes messages as whole lines, from any thread.

    A caller in the same process can give `on_progress`, and get progress without parsing it.
    """

    def __init__(self, stream: IO[bytes], on_progress: OnProgress | None = None) -> None:
        self._stream, self._on_progress, self._lock = stream, on_progress, Lock()

    def report(self, made: Progress) -> None:
        if self._on_progress:
            with self._lock:
                self._on_progress(made)
        else:
            self.send(progress(made))

    def send(self, *messages: JsonObject) -> None:
        data = exact_json.encode_lines(messages)
        with self._lock:
            self._stream.write(data)
            self._stream.flush()
