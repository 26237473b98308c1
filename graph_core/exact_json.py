"""JSON that keeps every digit: whole numbers are `int`, all others `Decimal`."""

from decimal import Decimal
from typing import Any

import msgspec

JsonObject = dict[str, Any]

MAX_DEPTH = 200
_NESTING = {dict, list}


class TooDeepError(ValueError):
    """A value is nested more than MAX_DEPTH levels deep."""

    def __init__(self) -> None:
        super().__init__(f"it is nested more than {MAX_DEPTH} levels deep")


_decode = msgspec.json.Decoder(float_hook=Decimal).decode
_encoder = msgspec.json.Encoder(decimal_format="number")
encode, encode_lines = _encoder.encode, _encoder.encode_lines
encode_sorted = msgspec.json.Encoder(decimal_format="number", order="sorted").encode


def decode(data: bytes | bytearray | str) -> Any:
    """Parses JSON. Raises ValueError, with a reason that quotes none of the data."""
    try:
        return _decode(data)
    except RecursionError:
        raise TooDeepError from None
    except (msgspec.DecodeError, ArithmeticError) as error:
        raise ValueError(str(error)) from None


def check_depth(value: Any, *, spare: int = 0) -> None:
    """Raises TooDeepError past MAX_DEPTH and `spare` levels, so that recursion over it is safe."""
    level: list[Any] = [[value]]
    for _ in range(MAX_DEPTH + spare + 1):
        level = [
            member.values() if type(member) is dict else member
            for members in level
            for member in members
            if type(member) in _NESTING
        ]
        if not level:
            return
    raise TooDeepError
