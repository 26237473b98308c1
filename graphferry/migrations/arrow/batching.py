"""Groups rows, messages or batches by their size, so that memory and requests stay bounded."""

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def grouped(
    items: Iterable[Item], size: Callable[[Item], int], enough: int, most: int = sys.maxsize
) -> Iterator[list[Item]]:
    """Ends a group once its sizes add up to `enough`, or it has `most` items."""
    group, total = [], 0
    for item in items:
        group.append(item)
        if (total := total + size(item)) >= enough or len(group) >= most:
            yield group
            group, total = [], 0
    if group:
        yield group
