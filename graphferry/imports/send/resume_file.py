"""Reads and writes the `--resume` file.

It gets a line before each request and one after it, so even a killed run shows what was in flight.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Literal

import msgspec

from graph_core.errors import ConfigError
from graphferry.imports.send.client import Service
from graphferry.runner.state.lock import locked

FORMAT, VERSION = "graphferry-import", 1
START_OVER = "Delete the --resume file to send everything again."

State = Literal["sent", "confirmed", "refused"]
"""A batch that may have run is "sent". The user's answer makes it one of the other two."""
Key = tuple[int, str, int]
"""The task's number, its file, and the batch's number in that file."""


class _Header(msgspec.Struct):
    format: str
    version: int
    url: str = ""
    settings: Mapping[str, str] | None = None
    """`Service.settings`. Older files have none."""


class Entry(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """One line of the file: the state of a batch, and a digest of its records and mutation."""

    key: Key
    state: State
    digest: str


class ResumeFile:
    """Records the state of each batch. Without a file, it records nothing."""

    def __init__(self, path: Path | None = None, file: IO[bytes] | None = None) -> None:
        self.path, self._file = path, file
        self.earlier: dict[Key, Entry] = {}
        """The last entry of each batch, as earlier runs left it."""

    def append(self, entry: Entry) -> None:
        if self._file:
            self._file.write(msgspec.json.encode(entry) + b"\n")
            self._file.flush()
            if entry.state == "sent":  # Losing any other line only leaves a batch in doubt.
                os.fsync(self._file.fileno())

    def _load(self, file: IO[bytes], path: Path, header: _Header) -> None:
        file.seek(0)
        if first := file.readline(1 << 16):
            found = _checked_header(first, path, header.url)
            self._read_entries(file, path, len(first))
            if any(entry.state != "refused" for entry in self.earlier.values()):
                _check_settings(found, header, path)
                return
        file.truncate(0)  # Nothing has arrived, so the user may have corrected the settings.
        file.write(msgspec.json.encode(header) + b"\n")

    def _read_entries(self, file: IO[bytes], path: Path, end: int) -> None:
        for number, line in enumerate(file, 2):
            if not line.endswith(b"\n"):  # Cut short, so its request was never begun.
                break
            try:
                entry = msgspec.json.decode(line, type=Entry)
            except ValueError:
                raise ConfigError(f"{path} is damaged at line {number}. {START_OVER}") from None
            self.earlier[entry.key] = entry
            end += len(line)
        file.truncate(end)


def _checked_header(line: bytes, path: Path, url: str) -> _Header:
    try:
        header = msgspec.json.decode(line, type=_Header)
    except ValueError:
        header = None
    if not header or header.format != FORMAT:
        raise ConfigError(f"{path} is not the --resume file of an import. Name another file.")
    if header.version != VERSION:
        raise ConfigError(
            f"{path} has format version {header.version}, and this graphferry reads {VERSION}. "
            "Upgrade graphferry."
        )
    if header.url != url:
        raise ConfigError(f"{path} belongs to an import into {header.url}. Name another file.")
    return header


def _check_settings(was: _Header, now: _Header, path: Path) -> None:
    if was.settings is None or now.settings is None:
        return
    if changed := {name for name, _ in was.settings.items() ^ now.settings.items()}:
        raise ConfigError(
            f"{path} lists batches that were sent with another value for the header or URL "
            f"parameter {min(changed)}, so they may have gone elsewhere. Give the same value as "
            "before, or name another file."
        )


@contextmanager
def open_resume_file(path: Path | None, service: Service) -> Iterator[ResumeFile]:
    """Locks and loads the file. Refuses one that belongs to another URL or other headers."""
    if path is None:
        yield ResumeFile()
        return
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(path, flag="--resume"))
            file = stack.enter_context(path.open("a+b"))
        except OSError as error:
            raise ConfigError(f"Cannot write {path}: {error.strerror}.") from None
        resume_file = ResumeFile(path, file)
        resume_file._load(file, path, _Header(FORMAT, VERSION, service.url, service.settings))
        yield resume_file
