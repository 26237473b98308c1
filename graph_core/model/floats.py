"""Checks that a number survives being stored as a 32-bit float."""

import math
import struct
from dataclasses import replace
from decimal import Decimal
from typing import Any

from graph_core.model import values
from graph_core.model.schema import Field, Model

_number = values.converter(Field("", "Float"))


def single(number: int | Decimal) -> float:
    """Converts to a 32-bit float. Raises ValueError unless that equals or prints as the number."""
    try:
        held: float = struct.unpack("f", struct.pack("f", float(number)))[0]
    except OverflowError:
        held = math.inf
    if held != float(number) and all(number != Decimal(f"{held:.{n}g}") for n in range(1, 10)):
        raise ValueError("the server keeps a 32-bit float, and would round the number")
    return held


def with_single_floats(model: Model) -> Model:
    """Makes a model's Float fields refuse numbers that PostgreSQL's `real` would silently round."""
    floats = (field for field in model.fields.values() if field.type == "Float")
    checked = {field.name: replace(field, normalize=_unrounded) for field in floats}
    return model if model.is_plain else replace(model, fields=model.fields | checked)


def _unrounded(value: Any) -> Any:
    if type(number := _number(value)) is not str:
        single(number)
    return number
