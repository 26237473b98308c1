"""The `--resume` file: a line before each request and one after it, so a kill hides nothing."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Literal

import msgspec

from graph_copy.state_lock import locked
from graph_core.errors import ConfigError

FORMAT, VERSION = "graphferry-import", 1
START_OVER = "Delete it to send everything again."

State = Literal["sent", "confirmed", "refused"]
Key = tuple[int, str, int]
"""The task's number, its file, and the batch's number in that."""


class _Header(msgspec.Struct):
    format: str
    version: int
    url: str = ""


class Entry(msgspec.Struct, array_like=True, frozen=True, gc=False):
    key: Key
    state: State
    digest: str


class Journal:
    """Without a file, it notes nothing."""

    def __init__(self, file: IO[bytes] | None = None) -> None:
        self._file = file
        self.earlier: dict[Key, Entry] = {}

    def note(self, entry: Entry) -> None:
        if self._file:
            self._file.write(msgspec.json.encode(entry) + b"\n")
            self._file.flush()
            if entry.state == "sent":  # Losing any other line only makes a fate unknown.
                os.fsync(self._file.fileno())

    def _load(self, file: IO[bytes], path: Path, url: str) -> None:
        file.seek(0)
        if not (first := file.readline(1 << 16)):
            file.write(msgspec.json.encode(_Header(FORMAT, VERSION, url)) + b"\n")
            return
        _check_header(first, path, url)
        end = len(first)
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


def _check_header(line: bytes, path: Path, url: str) -> None:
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


@contextmanager
def open_journal(path: Path | None, url: str) -> Iterator[Journal]:
    if path is None:
        yield Journal()
        return
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(path, flag="--resume"))
            file = stack.enter_context(path.open("a+b"))
        except OSError as error:
            raise ConfigError(f"Cannot write {path}: {error.strerror}.") from None
        journal = Journal(file)
        journal._load(file, path, url)
        yield journal
