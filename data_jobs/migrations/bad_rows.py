"""Says which row of a load holds a value that is refused."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import pyarrow as pa

from data_jobs.migrations.ends import Batches
from graph_core.errors import GraphferryError

T = TypeVar("T")


def at_rows(reason: object, before: int, count: int = 1) -> GraphferryError:
    """Rows count from 1, in the order in which the load got them."""
    where = f"One of rows {before + 1:,} to" if count > 1 else "Row"
    return GraphferryError(f"{where} {before + count:,}: {reason}")


def converted(batches: Batches, convert: Callable[[pa.RecordBatch], T]) -> Iterator[T]:
    """Converts each batch. One that is refused is halved until the row at fault is left."""
    before = 0
    for batch in batches:
        try:
            result = convert(batch)
        except GraphferryError as error:
            raise _located(error, batch, before, convert) from error
        yield result
        before += len(batch)


def _located(
    error: GraphferryError, batch: pa.RecordBatch, before: int, convert: Callable[..., object]
) -> GraphferryError:
    half = len(batch) // 2
    for start, part in ((0, batch[:half]), (half, batch[half:])) if half else ():
        try:
            convert(part)
        except GraphferryError as closer:
            return _located(closer, part, before + start, convert)
    return at_rows(error, before, len(batch))
