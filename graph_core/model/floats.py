"""Numbers that a server keeps in 32 bits."""

import math
import struct
from dataclasses import replace
from decimal import Decimal
from typing import Any

from graph_core.model import values
from graph_core.model.schema import Field, Model

_number = values.converter(Field("", "Float"))


def single(number: int | Decimal) -> float:
    """The 32-bit float that is the number, or that prints as it. Raises ValueError if none does."""
    try:
        held: float = struct.unpack("f", struct.pack("f", float(number)))[0]
    except OverflowError:
        held = math.inf
    spellings = [Decimal(f"{held:.{digits}g}") for digits in range(1, 10)]
    if held != float(number) and number not in spellings:
        raise ValueError("the server keeps a 32-bit float, and would round the number")
    return held


def with_single_floats(model: Model) -> Model:
    """The model of a server whose Float is PostgreSQL's `real`, which rounds without a word."""
    floats = (field for field in model.fields.values() if field.type == "Float")
    checked = {field.name: replace(field, respell=_unrounded) for field in floats}
    return model if model.is_plain else replace(model, fields=model.fields | checked)


def _unrounded(value: Any) -> Any:
    if type(number := _number(value)) is not str:
        single(number)
    return number
