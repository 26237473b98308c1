"""The rows of a migration on their way to a load, and how one machine moves them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain
from tempfile import TemporaryFile
from typing import IO, Any

import pyarrow as pa

from graph_core.prefetch import Prefetcher
from graphferry.migrations.arrow.casting import with_times_cut
from graphferry.migrations.platform_api import Batches, Destination, Load, Partition, Scan, Source

READERS = 4
"""How many partitions one machine reads at once."""

Counter = Callable[[int], None]
"""Is told of rows as they pass. It raises to stop the run."""


class Rows(ABC):
    is_spread = False
    schema: pa.Schema

    @abstractmethod
    def batches(self) -> Batches:
        """Brings them to this process."""

    @abstractmethod
    def held(self, stack: ExitStack, count: Counter) -> "Rows":
        """Reads them all now. The result gives the same rows each time, while the stack lasts."""

    @abstractmethod
    def picked(self, columns: Sequence[int], names: Sequence[str]) -> "Rows": ...

    @abstractmethod
    def write(self, load: Load, destination: Destination, count: Counter) -> list[Any]:
        """Gives the receipts."""


class LocalRows(Rows):
    def __init__(self, scan: Scan) -> None:
        self.schema, self._scan = scan.schema, scan

    def batches(self) -> Iterator[pa.RecordBatch]:
        partitions = iter(self._scan.partitions)
        readers = 1 if self._scan.is_ordered else min(READERS, len(self._scan.partitions))
        lanes = [chain.from_iterable(map(_run, partitions)) for _ in range(readers)]
        for _, batch in Prefetcher(*lanes, items=2):
            if len(batch):
                yield batch

    def held(self, stack: ExitStack, count: Counter) -> "LocalRows":
        file = stack.enter_context(TemporaryFile())  # noqa: SIM115
        options = pa.ipc.IpcWriteOptions(compression="lz4")
        with pa.ipc.new_stream(file, self.schema, options=options) as writer:
            for batch in _counted(self.batches(), count):
                writer.write_batch(batch)
        return LocalRows(Scan(self.schema, [partial(_reread, file)]))

    def picked(self, columns: Sequence[int], names: Sequence[str]) -> "LocalRows":
        schema = picked_schema(self.schema, columns, names)
        return LocalRows(Scan(schema, [lambda: (pick(b, columns, schema) for b in self.batches())]))

    def write(self, load: Load, destination: Destination, count: Counter) -> list[Any]:
        return [load.write(_counted(self.batches(), count))]


def picked_schema(schema: pa.Schema, columns: Sequence[int], names: Sequence[str]) -> pa.Schema:
    return pa.schema([schema[c].with_name(name) for c, name in zip(columns, names, strict=True)])


def pick(batch: pa.RecordBatch, columns: Sequence[int], schema: pa.Schema) -> pa.RecordBatch:
    return pa.record_batch([batch.column(column) for column in columns], schema=schema)


def scan_of(end: Source | Destination) -> Scan:
    """Its errors name the end, wherever the partitions run."""
    with end.explaining_errors():
        scan = end.scan() if isinstance(end, Source) else end.read_back()
    partitions = [partial(_blamed, end, scan.schema, partition) for partition in scan.partitions]
    return replace(scan, partitions=partitions)


def _blamed(end: Source | Destination, schema: pa.Schema, partition: Partition) -> Batches:
    unit = end.timeprecision if isinstance(end, Source) else None
    with end.explaining_errors():
        for batch in partition():
            assert batch.schema.equals(schema), "a batch does not have the scan's columns"
            if unit:
                batch = pa.record_batch([with_times_cut(c, unit) for c in batch], schema=schema)
            yield batch


def _run(partition: Partition) -> Batches:
    return partition()


def _counted(batches: Batches, count: Counter) -> Batches:
    for batch in batches:
        count(len(batch))
        yield batch


def _reread(file: IO[bytes]) -> Batches:
    file.seek(0)
    yield from pa.ipc.open_stream(file)
