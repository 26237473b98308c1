"""Reduces values to a canonical form, so that verification can compare them across stores.

Nothing here uses `casting`, through which a load passes its values: a bug there would otherwise
change both sides of the comparison alike.
"""

import re
from base64 import b64decode
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal
from functools import partial
from math import isfinite
from struct import pack, unpack
from typing import Any
from uuid import UUID

import pyarrow as pa
from pyarrow import types

from graph_core import exact_json
from graphferry.migrations.arrow import values

Meaning = Callable[[Any], Any]
"""Gives a JSON value's canonical form. A value that it cannot parse stays as it is."""

_EXACT = Context(prec=MAX_PREC, Emin=MIN_EMIN, Emax=MAX_EMAX)
_FRACTION = re.compile(r"\.\d+")
_FLAGS = {"true": True, "1": True, "false": False, "0": False}
_FLOAT_FORMATS = {16: "e", 32: "f", 64: "d"}


def of_type(kind: pa.DataType, stored: pa.DataType, *, is_strict: bool = False) -> Meaning:
    """Returns a function that reads values of the type `stored` as canonical values of `kind`.

    If strict, a time's offset matters, and so does a JSON member that is null.
    """
    read = _nested(kind, stored) if types.is_nested(kind) else _plain(kind, is_strict)
    is_json_text = values.is_text(stored) and (values.is_json(kind) or types.is_nested(kind))

    def meaning(value: Any) -> Any:
        try:
            found = exact_json.decode(value) if is_json_text else value
            return None if found is None else read(found)
        except (ValueError, TypeError, ArithmeticError, LookupError, AttributeError):
            return value

    return meaning


def _plain(kind: pa.DataType, is_strict: bool) -> Meaning:
    if types.is_dictionary(kind):
        return _plain(kind.value_type, is_strict)
    if types.is_floating(kind):
        return partial(_float, _FLOAT_FORMATS[kind.bit_width])
    if types.is_timestamp(kind) or types.is_date(kind) or types.is_time(kind):
        day = "1970-01-01T" * types.is_time(kind)
        return lambda text: _moment(day + text, is_strict)
    readers: tuple[tuple[bool, Meaning], ...] = (
        (values.is_number(kind), _number),
        (values.is_json(kind), lambda value: _json(value, is_strict)),
        (types.is_boolean(kind), lambda value: _FLAGS[str(value).lower()]),
        (types.is_temporal(kind), _span),
        (kind == pa.uuid(), _uuid),
    )
    return next((read for fits, read in readers if fits), _text)


def _nested(kind: pa.DataType, stored: pa.DataType) -> Meaning:
    """The canonical form of lists, maps and structs. An absent member equals a null one."""
    if values.is_list(kind):
        item = of_type(kind.value_type, stored.value_type if values.is_list(stored) else pa.null())
        return lambda items: [item(one) for one in items] if type(items) is list else items
    if types.is_map(kind):
        key = of_type(kind.key_type, pa.string())
        item = of_type(kind.item_type, stored.item_type if types.is_map(stored) else pa.null())
        return lambda pairs: {str(key(k)): item(v) for k, v in pairs.items() if v is not None}
    own = {field.name: field.type for field in stored} if types.is_struct(stored) else {}
    members = {field.name: of_type(field.type, own.get(field.name, pa.null())) for field in kind}
    return lambda one: {k: members.get(k, _json)(v) for k, v in one.items() if v is not None}


def _json(value: Any, keeps_nulls: bool = False) -> Any:
    """The canonical form of JSON.

    1.50 equals 1.5, and by default a null member equals an absent one.
    """
    if type(value) is dict:
        return {k: _json(v, keeps_nulls) for k, v in value.items() if keeps_nulls or v is not None}
    if type(value) is list:
        return [_json(item, keeps_nulls) for item in value]
    return _number(value) if type(value) in (int, float, Decimal) else value


def _number(value: Any) -> Decimal:
    """The number as a decimal, without trailing zeros."""
    return _EXACT.normalize(Decimal(repr(value) if type(value) is float else value)) or Decimal(0)


def _float(layout: str, value: Any) -> Any:
    """The nearest float, if the digits are that float's own as far as they go.

    Otherwise the digits.
    """
    (nearest,) = unpack(layout, pack(layout, float(value)))
    if isfinite(nearest) and value in (nearest, repr(nearest)):
        return nearest
    if not (digits := _number(value)).is_finite():
        return str(digits)
    own = Decimal(f"{nearest:.{len(digits.as_tuple().digits) - 1}e}")
    return nearest if digits in (own, Decimal(repr(nearest))) else digits


def _moment(text: str, keeps_offset: bool) -> list[Any]:
    """The canonical form of a time. One with no zone is in UTC, and a date is its midnight."""
    fraction = found[0] if (found := _FRACTION.search(text)) else ""
    moment = datetime.fromisoformat(text.replace(fraction, ""))
    moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return [moment.timestamp(), fraction.rstrip("0."), keeps_offset and moment.utcoffset()]


def _span(text: str) -> list[Any]:
    ((months, days, seconds),) = re.findall(r"^P(?:(-?\d+)M(-?\d+)D)?T(-?[\d.]+)S$", text)
    return [int(months or 0), int(days or 0), _number(seconds)]


def _uuid(text: str) -> UUID:
    with suppress(ValueError):
        return UUID(text)
    return UUID(bytes=b64decode(text))


def _text(value: Any) -> str:
    return value if type(value) is str else exact_json.encode(value).decode()
