"""Rejects old dates and times that Java's libraries and Arrow would read differently."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from graph_core.errors import GraphferryError
from graphferry.migrations.arrow.values import UNITS_PER_SECOND

_FIRST_GREGORIAN_DAY = -141_427
"""1582-10-15. Before it, Hive, ORC's Java library and Spark 2 count in the Julian calendar."""


def check_gregorian(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Raises for a date before 1582-10-15, and otherwise returns the batch."""
    for name, ticks, per_day in _times(batch):
        if pc.less(ticks, max(_FIRST_GREGORIAN_DAY * per_day, -(2**63))).true_count:
            raise GraphferryError(
                f"The column {name} has a day before 1582-10-15, which Spark and Arrow count "
                "differently in this kind of file. Have it written as text."
            )
    return batch


def check_fractions(batch: pa.RecordBatch) -> None:
    """Raises for a time before 1970 that has a fraction of a second.

    Arrow's ORC writer gives it negative nanoseconds, and Java then cannot read the file.
    """
    for name, ticks, per_day in _times(batch):
        early, per_second = ticks.filter(pc.less(ticks, 0)), max(per_day // 86_400, 1)
        if not pc.multiply(pc.divide(early, per_second), per_second).equals(early):
            raise GraphferryError(
                f"The column {name} has a time before 1970 with a fraction of a second, which "
                "Spark and Hive could not read from our ORC. Cast the column to text."
            )


def _times(batch: pa.RecordBatch) -> Iterator[tuple[str, pa.Array, int]]:
    """Yields each date or time array, at any depth: its column, ticks, and ticks per day."""
    arrays = list(zip(batch.schema.names, batch.columns, strict=True))
    while arrays:
        name, array = arrays.pop()
        if types.is_nested(kind := array.type):
            inner = array.flatten() if types.is_struct(kind) else [array.values]
            arrays += [(name, one) for one in inner]
        elif types.is_timestamp(kind):
            yield name, array.view(pa.int64()), 86_400 * UNITS_PER_SECOND[kind.unit]
        elif types.is_date32(kind):
            yield name, array.view(pa.int32()).cast(pa.int64()), 1
