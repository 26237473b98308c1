"""Opens text files, and reads the small ones that people write: configs, states and queries."""

import io
import json
import os
from decimal import Decimal
from pathlib import Path
from typing import Any

from graph_core.errors import ConfigError

MAX_FILE_BYTES = 32 << 20


class FileError(ConfigError):
    """A file cannot be read, or what it holds is invalid."""


def local_path(path: str | os.PathLike[str]) -> Path:
    """Expands a leading `~`, as a shell does for the commands."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own raises for an unknown user)


def open_text(
    file: io.BufferedReader, *, charset: str | None = None, newline: str | None = ""
) -> io.TextIOWrapper:
    """Reads a binary file as UTF-8, UTF-16 or UTF-32, whichever its first bytes show.

    `charset` is for a file with no byte order mark. With `newline=None`, every line ends in LF.
    """
    found = json.detect_encoding(file.peek(4)[:4])
    is_marked = found in ("utf-8-sig", "utf-16", "utf-32")
    return io.TextIOWrapper(file, found if is_marked else charset or found, newline=newline)


def read_text(path: Path | str) -> str:
    try:
        with local_path(path).open("rb") as file:
            return decode(file.read(MAX_FILE_BYTES + 1), path)
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from None


def decode(data: bytes, name: Path | str) -> str:
    """The text of a whole file, with LF for CRLF. `name` is what errors call it."""
    if len(data) > MAX_FILE_BYTES:
        raise FileError(f"{name} is over the limit of {MAX_FILE_BYTES >> 20} MiB.")
    try:
        return open_text(io.BufferedReader(io.BytesIO(data))).read().replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise FileError(f"{name} is not Unicode text. Save it as UTF-8.") from None


def read_json(path: Path | str) -> Any:
    return parse_json(read_text(path), path)


def parse_json(text: str, name: Path | str) -> Any:
    """Parses JSON, keeping every digit. Empty text gives None."""
    try:
        return json.loads(
            text.rstrip() or "null",
            parse_float=Decimal,
            parse_constant=_refuse,
            object_pairs_hook=_unambiguous,
        )
    except (ValueError, RecursionError) as error:
        raise FileError(f"{name} is not valid JSON: {error}.") from None


def _unambiguous(members: list[tuple[str, Any]]) -> dict[str, Any]:
    """Builds an object, refusing a key that has two values, unless it is a job's comment."""
    found = dict(members)
    for key, value in members:
        if value != found[key] and not key.lower().startswith("comment"):
            raise ValueError(f"one object has the key {key} twice, with different values")
    return found


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not a number")  # A connector would be given null.
