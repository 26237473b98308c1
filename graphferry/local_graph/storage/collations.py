"""SQLite collations that order JSON text by its value.

Only queries use them, never a table or an index, so any SQLite tool can open the file.
"""

from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

from graph_core import exact_json
from graph_core.model.key_folding import FOLDS

BY_NUMBER = "by_number"
BY_JSON = "by_json"


def _number_rank(text: str) -> tuple[bool, Decimal]:
    """The sort key of a number. As in PostgreSQL, NaN equals itself and comes last."""
    number = Decimal(text.strip('"'))
    return (True, Decimal(0)) if number.is_nan() else (False, number)


def _value_rank(value: Any) -> tuple[Any, ...]:
    """The sort key of a JSON value. Types are in the order that jsonb gives them."""
    match value:
        case None:
            return (0,)
        case str():
            return (1, value)
        case bool():
            return (3, value)
        case list():
            return (4, len(value), [_value_rank(item) for item in value])
        case dict():
            return (5, len(value), [(name, _value_rank(value[name])) for name in sorted(value)])
    return (2, value)


def _json_rank(text: str, fold: Callable[[str], str] | None = None) -> tuple[Any, ...]:
    value = exact_json.decode(text)
    return _value_rank(fold(value) if fold and type(value) is str else value)


def _compare(rank: Callable[[str], tuple[Any, ...]], left: str, right: str) -> int:
    first, second = rank(left), rank(right)
    return (first > second) - (first < second)


def by_folding(folding: str) -> str:
    return f"by_folded_{folding}"


COLLATIONS = {
    BY_NUMBER: partial(_compare, _number_rank),
    BY_JSON: partial(_compare, _json_rank),
    **{by_folding(n): partial(_compare, partial(_json_rank, fold=f)) for n, f in FOLDS.items()},
}
