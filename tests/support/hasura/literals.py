"""The text that Hasura hands PostgreSQL for a value, with the changes that it makes on the way."""

import json
from dataclasses import replace
from decimal import Decimal
from functools import partial

from tests.support.graphs import encode

_BITS = {"int2": 16, "int4": 32, "int8": 64}
_NUMBERS = (*_BITS, "float4", "float8", "numeric")
JSON = ("json", "jsonb")


class RequestError(Exception):
    def __init__(self, code, message):
        super().__init__(message)
        self.code = code


class Number(float):
    """A float for graphql-core, which has not forgotten its digits."""

    def __new__(cls, text):
        number = super().__new__(cls, text)
        number.text = text
        return number


def exact(value):
    if isinstance(value, dict):
        return {name: exact(member) for name, member in value.items()}
    if isinstance(value, list):
        return list(map(exact, value))
    return Decimal(getattr(value, "text", repr(value))) if isinstance(value, float) else value


def literal(column, value, *, has_lists):
    if value is None:
        return None
    if not column.type.endswith("[]"):
        return _scalar(column.base, value)
    if isinstance(value, str):
        return value
    if not has_lists:
        raise RequestError("parse-failed", f"A string is expected for type: _{column.base}")
    return array_literal(replace(column, type=column.base), value, has_lists=has_lists)


def array_literal(column, values, *, has_lists):
    """As `buildArrayLiteral` in Postgres/SQL/Value.hs, which `_in` and lists both go through.

    It quotes text as JSON does, though PostgreSQL knows no `\\n` there, and quotes nothing else.
    """
    items = (literal(column, value, has_lists=has_lists) for value in values)
    is_quoted = column.type not in (*JSON, *_NUMBERS, "bool") and not column.type.endswith("[]")
    quote = partial(json.dumps, ensure_ascii=False) if is_quoted else str
    return "{" + ",".join("null" if item is None else quote(item) for item in items) + "}"


def _scalar(kind, value):
    value = exact(value)
    if kind in (*JSON, "geometry", "geography") and (kind in JSON or isinstance(value, dict)):
        return encode(value).decode()
    if isinstance(value, str):
        return value
    if kind == "bool" and isinstance(value, bool):
        return json.dumps(value)
    if kind not in _NUMBERS or type(value) not in (int, Decimal):
        raise RequestError("parse-failed", f"A string is expected for type: {kind}")
    if kind in _BITS:
        if value != int(value) or not -(1 << _BITS[kind] - 1) <= value < 1 << _BITS[kind] - 1:
            raise RequestError("parse-failed", f"The value {value} lies outside the bounds")
        return str(int(value))
    # Haskell prints a number with no zeros at the end, but with at least one decimal.
    whole, _, fraction = f"{Decimal(value):f}".partition(".")
    return f"{whole}.{fraction.rstrip('0') or 0}"
