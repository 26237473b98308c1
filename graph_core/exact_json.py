"""JSON that keeps every digit: whole numbers are `int`, all others `Decimal`."""

import json
from decimal import Decimal
from pathlib import Path
from typing import Any

import msgspec

from graph_core.errors import ConfigError

Object = dict[str, Any]

MAX_DEPTH = 200
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"

_decode = msgspec.json.Decoder(float_hook=Decimal).decode
encode = msgspec.json.Encoder(decimal_format="number").encode
encode_sorted = msgspec.json.Encoder(decimal_format="number", order="sorted").encode


def decode(data: bytes | str) -> Any:
    """Raises ValueError, with a reason that quotes none of the data."""
    try:
        return _decode(data)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except (msgspec.DecodeError, ArithmeticError) as error:
        raise ValueError(str(error)) from None


def check_depth(value: Any) -> None:
    """Raises ValueError past MAX_DEPTH, so that code which recurses over values is safe."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nested = [v.values() if type(v) is dict else v for v in level if type(v) in (dict, list)]
        if not nested:
            return
        level = [member for members in nested for member in members]
    raise ValueError(_TOO_DEEP)


def read_file(path: Path | str) -> Any:
    """Reads a JSON file in whichever Unicode encoding it was saved."""
    try:
        return json.loads(Path(path).read_bytes(), parse_float=Decimal)
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid JSON: {error}.") from None
