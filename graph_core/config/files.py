"""Reads the small files that people write: configs, states, queries and expressions."""

import json
from decimal import Decimal
from pathlib import Path
from typing import Any

from graph_core.errors import ConfigError

MAX_FILE_BYTES = 32 << 20


def read_text(path: Path | str) -> str:
    try:
        with Path(path).open("rb") as file:
            return decode(file.read(MAX_FILE_BYTES + 1), path)
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None


def decode(data: bytes, name: Path | str) -> str:
    """Takes UTF-8 and UTF-16, with or without a byte order mark."""
    if len(data) > MAX_FILE_BYTES:
        raise ConfigError(f"{name} is over the limit of {MAX_FILE_BYTES >> 20} MiB.")
    try:
        return data.decode(json.detect_encoding(data)).replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise ConfigError(f"{name} is not Unicode text. Save it as UTF-8.") from None


def read_json(path: Path | str) -> Any:
    return parse_json(read_text(path), path)


def parse_json(text: str, name: Path | str) -> Any:
    """Empty text gives None."""
    try:
        return json.loads(
            text.rstrip() or "null",
            parse_float=Decimal,
            parse_constant=_refuse,
            object_pairs_hook=_unambiguous,
        )
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{name} is not valid JSON: {error}.") from None


def _unambiguous(members: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON's readers keep the last of two values. That is harmless only for a job's comments."""
    found = dict(members)
    for key, value in members:
        if value != found[key] and not key.lower().startswith("comment"):
            raise ValueError(f"one object has the key {key} twice, with different values")
    return found


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not a number")  # A connector would be given null.
