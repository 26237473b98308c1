"""JSONata's functions on lists and objects."""

from collections import deque
from typing import Any

from jsonata import Functions, JException, Utils

from . import limits
from .engine import NULL, builtin, call, corrects, sequence
from .numbers import shown
from .values import identity, in_js_order, is_number, is_truthy, rank, rebuilt, unwrapped


@builtin("sort")
def _sort(items: list[Any], comes_later: Any) -> list[Any]:
    if len(items) <= 1:
        return items
    if comes_later is not None:
        return _merge_sort(items, comes_later)
    if not (all(map(is_number, items)) or Utils.is_array_of_strings(items)):
        raise JException("D3070", -1)
    return sorted(items, key=_checked_rank)


def _checked_rank(item: Any) -> Any:
    limits.check()
    return rank(item)


def _merge_sort(items: list[Any], comes_later: Any) -> list[Any]:
    """Sorts as jsonata-js does, so that results match even for a comparator such as `>=`."""
    if len(items) <= 1:
        return items
    middle = len(items) // 2
    left = deque(_merge_sort(items[:middle], comes_later))
    right = deque(_merge_sort(items[middle:], comes_later))
    merged = []
    while left and right:
        earlier = right if is_truthy(call(comes_later, left[0], right[0])) else left
        merged.append(earlier.popleft())
    return [*merged, *left, *right]


@builtin("distinct")
def _distinct(items: Any) -> Any:
    if not isinstance(items, list) or len(items) <= 1:
        return items
    firsts: dict[Any, Any] = {}
    for item in items:
        firsts.setdefault(identity(item), item)
    return sequence(firsts.values()) if Utils.is_sequence(items) else list(firsts.values())


@builtin("zip", takes_undefined=True)
def _zip(*lists: list[Any] | None) -> list[Any]:
    zipped = []
    for row in zip(*(items or () for items in lists), strict=False):
        limits.check()
        zipped.append(list(row))
    return zipped


@builtin("merge")
def _merge(objects: list[dict[str, Any]]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for members in objects:
        limits.check()
        merged |= members
    return merged


@builtin("keys")
def _keys(value: Any) -> list[str]:
    return sequence(in_js_order(dict.fromkeys(Functions.keys(value))))


@builtin("each")
def _each(members: dict[str, Any], function: Any) -> Any:
    return Functions.each(in_js_order(members), function)


@corrects(Functions, "spread")
def _spread_in_order(own: Any, value: Any) -> Any:
    limits.check()
    return own(in_js_order(value))


builtin("spread")(lambda value: Functions.spread(value))


@builtin("clone")
def clone(value: Any) -> Any:
    """Copies a value as if through JSON text, so a function becomes empty text."""
    return rebuilt(unwrapped(value), _cloned)


def _cloned(value: Any) -> Any:
    if value is None or value is NULL:
        return NULL
    return shown(value) if isinstance(value, str | int | float) else ""
