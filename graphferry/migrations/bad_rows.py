"""Finds which row of a read or a load holds a value that is refused, for the error."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from graph_core.errors import GraphferryError

T = TypeVar("T")
Batch = Any
"""An Arrow batch, or a list of rows."""


def at_rows(reason: object, before: int, count: int = 1) -> GraphferryError:
    """Makes an error that names rows. They count from 1, in the order of reading or writing."""
    where = f"One of rows {before + 1:,} to" if count > 1 else "Row"
    return GraphferryError(f"{where} {before + count:,}: {reason}")


def converted(batches: Iterable[Batch], convert: Callable[[Batch], T]) -> Iterator[T]:
    """Converts each batch. If one is refused, the error names the row."""
    before = 0
    for batch in batches:
        try:
            result = convert(batch)
        except GraphferryError as error:
            raise at_rows(*located(error, batch, before, convert)) from error
        yield result
        before += len(batch)


def located(
    error: GraphferryError, batch: Batch, before: int, convert: Callable[[Batch], object]
) -> tuple[GraphferryError, int, int]:
    """Halves a refused batch until the row at fault is left. Gives the arguments of `at_rows`."""
    half = len(batch) // 2
    for start, part in ((0, batch[:half]), (half, batch[half:])) if half else ():
        try:
            convert(part)
        except GraphferryError as closer:
            return located(closer, part, before + start, convert)
    return error, before, len(batch)
