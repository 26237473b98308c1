"""Refuses the values that PostgreSQL would change as it reads them into a narrower type."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal
from typing import Any

from graph_core.errors import RowError
from graph_core.exact_json import JsonObject
from graph_core.model.schema import Model
from graph_core.model.values import UNROUNDED


def _has_more_than_a_double(value: Any) -> bool:
    formats = (repr(number := float(value)), f"{number:.17g}")
    return type(value) is not str and value not in map(Decimal, formats)


def _has_more_than_a_date(value: Any) -> bool:
    moment = datetime.fromisoformat(value)
    return bool(moment.utcoffset()) or moment.time() != time()


def _has_more_than_cents(value: Any) -> bool:
    return type(value) is Decimal and int(UNROUNDED.normalize(value).as_tuple().exponent) < -2


_LOSES: dict[str, Callable[[Any], bool]] = {
    "float8": _has_more_than_a_double,
    "money": _has_more_than_cents,
    "date": _has_more_than_a_date,
    "time": lambda value: bool(time.fromisoformat(value).utcoffset()),
    "timestamp": lambda value: bool(datetime.fromisoformat(value).utcoffset()),
}


def check(model: Model, records: Sequence[JsonObject]) -> None:
    """Raises RowError if PostgreSQL would round or cut a value of the records."""
    for field in map(model.fields.__getitem__, records[0]):
        if loses := _LOSES.get(field.type):
            for value in _items([record[field.name] for record in records]):
                # A format that Python cannot parse is left to the database.
                with suppress(ValueError, TypeError, ArithmeticError):
                    if loses(value):
                        raise refusal(model.name, field.name, field.type)


def refusal(model: str, name: str, column_type: str) -> RowError:
    return RowError(
        f"{model}.{name} is {column_type} in the destination, which would change the value. Give "
        "the column the source's type, or round the value with --transform."
    )


def _items(values: list[Any]) -> Iterator[Any]:
    for value in values:
        if type(value) is list:
            yield from _items(value)
        elif value is not None:
            yield value
