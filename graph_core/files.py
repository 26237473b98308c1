"""Reads the small files that people write: configs, states, queries and expressions."""

import json
from decimal import Decimal
from pathlib import Path
from typing import Any

from graph_core.errors import ConfigError

MAX_FILE_BYTES = 32 << 20


def read_text(path: Path | str) -> str:
    """Takes UTF-8 and UTF-16, with or without a byte order mark."""
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise ConfigError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MiB.")
        return data.decode(json.detect_encoding(data)).replace("\r\n", "\n")
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not Unicode text. Save it as UTF-8.") from None


def read_json(path: Path | str) -> Any:
    """An empty file gives None."""
    try:
        text = read_text(path).rstrip() or "null"
        return json.loads(text, parse_float=Decimal, parse_constant=_refuse)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid JSON: {error}.") from None


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not a number")  # A connector would be given null.
