"""Intercepts a connector's output, saves a source's to a file, and replays such a file."""

import io
import os
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from graph_core import exact_json, secrets
from graph_core.airbyte import messages
from graph_core.config.files import open_text
from graph_core.errors import ConfigError, GraphferryError
from graph_core.exact_json import JsonObject
from graphferry.runner.processes.connector import Child, describe_exit

Chunks = Generator[bytes, None, None]


class Replay:
    """Stands in for a source process, with a saved file as its output."""

    stdin = stderr = None

    def __init__(self, path: Path) -> None:
        self.stdout = _open_as_utf8(path)

    def wait(self) -> int:
        return 0

    def kill(self) -> None:
        pass


def streams_in(capture: Path, prefix: str) -> list[JsonObject]:
    """Lists the streams of a saved file.

    It parses every line before anything is written, so that a broken file is refused whole.
    """
    if capture.exists() and not capture.is_file():
        raise ConfigError(f"{capture} must be a regular file, since it is read twice.")
    names = set[str]()
    try:
        with _open_as_utf8(capture) as file:
            for number, line in messages.lines(file, str(capture)):
                try:
                    message = messages.parse(line)
                except ValueError as error:
                    hint = " For a file of plain rows, use `graphferry load`." * (not names)
                    raise GraphferryError(
                        f"Line {number} of {capture} is not an Airbyte message: {error}.{hint}"
                    ) from None
                if message["type"] == "RECORD" and not message.get("converted"):
                    names.add(str(message["record"].get("stream")).removeprefix(prefix))
    except OSError as error:
        raise ConfigError(f"Cannot read {capture}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{capture} is not Unicode text. Save it as UTF-8.") from None
    return [described(name) for name in sorted(names) or [messages.GRAPH_STREAM]]


def pages_in(capture: Path) -> Iterator[list[JsonObject]]:
    """Yields the messages of a file that `streams_in` has accepted, a megabyte at a time."""
    with _open_as_utf8(capture) as file:
        while lines := file.readlines(1 << 20):
            yield list(map(messages.parse, lines))


def described(stream: str) -> JsonObject:
    """The catalog entry of a stream whose schema is not known."""
    modes = ["full_refresh", "incremental"]
    return {"name": stream, "json_schema": {}, "supported_sync_modes": modes}


def _open_as_utf8(path: Path) -> IO[bytes]:
    """Opens a file as UTF-8 bytes, converting the UTF-16 that Windows PowerShell's `>` writes."""
    text = open_text(file := path.open("rb"))
    if text.encoding.startswith("utf-8"):
        text.detach()
        return file

    def recoded() -> Chunks:
        with text:
            while part := text.read(1 << 16):
                yield part.encode()

    return _stream_of(recoded())


@contextmanager
def created(path: Path) -> Iterator[IO[bytes]]:
    """Opens a capture file to write, which only its owner can read."""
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
    """Wraps a source so that its output is also saved to `file`.

    Stream names are saved without the prefix, so that a replay adds it once.
    """
    return Tapped(source, _copy_lines(source, file))


def _copy_lines(source: Child, file: IO[bytes]) -> Chunks:
    failure: str | None = "The capture was stopped before the source had finished."
    try:
        for line in lines_of(source):
            file.write(_for_replay(line))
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


def _for_replay(line: bytes) -> bytes:
    """The line if a replay needs it: a record, a state, or news of success or failure."""
    if line.startswith(b'{"type":"RECORD",') and line.endswith(b"\n"):
        return line
    with suppress(ValueError):
        match messages.parse(line := line.strip()):
            case {"type": "RECORD" | "STATE"}:
                return line + b"\n"
            case {"type": "TRACE"} | {"log": {"level": "FATAL"}} as told:
                return secrets.scrub(exact_json.encode(told).decode()).encode() + b"\n"
    return b""


class Tapped:
    """A child process whose standard output is replaced by what a generator yields."""

    def __init__(self, child: Child, output: Chunks) -> None:
        self.stdin, self.stdout, self.stderr = child.stdin, _stream_of(output), child.stderr
        self.wait, self.kill = child.wait, child.kill


def lines_of(child: Child) -> Iterator[bytes]:
    """Yields a child's lines as written. One over the limit comes in parts, to be refused."""
    assert child.stdout
    with child.stdout:
        while line := child.stdout.readline(messages.MAX_LINE_BYTES + 1):
            yield line


def _stream_of(chunks: Chunks) -> IO[bytes]:
    return io.BufferedReader(_ChunkReader(chunks), 1 << 16)


class _ChunkReader(io.RawIOBase):
    """A binary file that reads from a generator."""

    def __init__(self, chunks: Chunks) -> None:
        self._chunks, self._rest = chunks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size

    def close(self) -> None:
        super().close()
        self._chunks.close()
