"""Files of Airbyte messages: capturing a source's output, and replaying it in a source's place."""

import io
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from graph_core import exact_json, secrets
from graph_core.airbyte import messages
from graph_core.errors import ConfigError, GraphferryError
from graph_core.exact_json import JsonObject
from graphferry.runner.processes.connector import Child, describe_exit
from graphferry.runner.taps import Chunks, Tapped, lines_of, stream_of


class Replay:
    stdin = stderr = None

    def __init__(self, path: Path) -> None:
        self.stdout = _opened(path)

    def wait(self) -> int:
        return 0

    def kill(self) -> None:
        pass


def streams_in(capture: Path, prefix: str) -> list[JsonObject]:
    """Also reads every line before anything is written, so a broken file is refused whole."""
    if capture.exists() and not capture.is_file():
        raise ConfigError(f"{capture} must be a regular file, since it is read twice.")
    names = set()
    try:
        with _opened(capture) as file:
            for number, line in messages.lines(file, str(capture)):
                try:
                    message = messages.parse(line)
                except ValueError as error:
                    raise GraphferryError(
                        f"Line {number} of {capture} is not an Airbyte message: {error}."
                    ) from None
                if message["type"] == "RECORD" and not message.get("converted"):
                    names.add(str(message["record"].get("stream")).removeprefix(prefix))
    except OSError as error:
        raise ConfigError(f"Cannot read {capture}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{capture} is not Unicode text. Save it as UTF-8.") from None
    return [described(name) for name in sorted(names) or [messages.GRAPH_STREAM]]


def described(stream: str) -> JsonObject:
    modes = ["full_refresh", "incremental"]
    return {"name": stream, "json_schema": {}, "supported_sync_modes": modes}


def _opened(path: Path) -> IO[bytes]:
    """As UTF-8, though Windows PowerShell's `>` writes UTF-16."""
    file = path.open("rb")
    if (encoding := json.detect_encoding(file.peek(4))).startswith("utf-8"):
        return file

    def recoded() -> Chunks:
        with io.TextIOWrapper(file, encoding, newline="") as text:
            while part := text.read(1 << 16):
                yield part.encode()

    return stream_of(recoded())


@contextmanager
def created(path: Path) -> Iterator[IO[bytes]]:
    try:
        file = os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb")
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}.") from None
    try:
        yield file
    finally:
        with suppress(OSError):  # Whatever mattered has been flushed, or has failed the run.
            file.close()


def captured(source: Child, file: IO[bytes]) -> Child:
    """Stream names are kept without the prefix, so that a replay adds it once."""
    return Tapped(source, _copied(source, file))


def _copied(source: Child, file: IO[bytes]) -> Chunks:
    failure: str | None = "The capture was stopped before the source had finished."
    try:
        for line in lines_of(source):
            file.write(_kept(line))
            yield line
        failure = f"The source {describe_exit(code)}." if (code := source.wait()) else None
        file.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise GraphferryError(f"Cannot write the source's output: {error.strerror}.") from None
    finally:
        if failure:  # The replay of a failed read must fail too.
            with suppress(OSError, ValueError):
                messages.Output(file).send(messages.error_trace(GraphferryError(failure)))


def _kept(line: bytes) -> bytes:
    """What a replay needs: records, states, and whatever tells of success or failure."""
    if line.startswith(b'{"type":"RECORD",') and line.endswith(b"\n"):
        return line
    with suppress(ValueError):
        match messages.parse(line := line.strip()):
            case {"type": "RECORD" | "STATE"}:
                return line + b"\n"
            case {"type": "TRACE"} | {"log": {"level": "FATAL"}} as told:
                return secrets.scrub(exact_json.encode(told).decode()).encode() + b"\n"
    return b""
