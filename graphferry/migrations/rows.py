"""The rows of a migration between their source and their load, and how one machine moves them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain
from operator import call
from tempfile import TemporaryFile
from typing import IO, Any

import pyarrow as pa

from graph_core.prefetch import Prefetcher
from graphferry.migrations.arrow.casting import with_times_cut
from graphferry.migrations.platform_api import Batches, Destination, Load, Partition, Scan, Source

READERS = 4
"""How many partitions one machine reads at once."""

Step = Callable[[Batches], Batches]
CountRows = Callable[[int], None]
"""Takes the number of rows in each batch. It raises to stop the run."""


class Rows(ABC):
    """Rows that can be read, cached, narrowed to some columns, or written, on any engine."""

    is_distributed = False
    schema: pa.Schema

    @abstractmethod
    def batches(self) -> Batches:
        """Gives the rows to this process."""

    @abstractmethod
    def cached(self, stack: ExitStack, count: CountRows) -> "Rows":
        """Reads all rows now. The result gives the same rows each time, while the stack lasts."""

    @abstractmethod
    def mapped(self, step: Step, schema: pa.Schema) -> "Rows":
        """Passes the batches through `step`, wherever they are read. It gives this schema."""

    def selected(self, columns: Sequence[int], names: Sequence[str]) -> "Rows":
        """Keeps the columns at these indexes, under these names."""
        schema = pa.schema(self.schema[c].with_name(n) for c, n in zip(columns, names, strict=True))
        return self.mapped(partial(_select, columns, schema), schema)

    @abstractmethod
    def write(self, load: Load, destination: Destination, count: CountRows) -> list[Any]:
        """Writes the rows through `load`, and gives its receipts."""


class LocalRows(Rows):
    """Rows that this process reads, a few batches ahead."""

    def __init__(self, scan: Scan) -> None:
        self.schema, self._scan = scan.schema, scan

    def batches(self) -> Iterator[pa.RecordBatch]:
        partitions = iter(self._scan.partitions)
        readers = 1 if self._scan.is_ordered else min(READERS, len(self._scan.partitions))
        streams = [chain.from_iterable(map(call, partitions)) for _ in range(readers)]
        for _, batch in Prefetcher(*streams, items=2):
            if len(batch):
                yield batch

    def cached(self, stack: ExitStack, count: CountRows) -> "LocalRows":
        file = stack.enter_context(TemporaryFile())  # noqa: SIM115
        options = pa.ipc.IpcWriteOptions(compression="lz4")
        with pa.ipc.new_stream(file, self.schema, options=options) as writer:
            for batch in _counted(self.batches(), count):
                writer.write_batch(batch)
        return LocalRows(Scan(self.schema, [partial(_reread, file)]))

    def mapped(self, step: Step, schema: pa.Schema) -> "LocalRows":
        return LocalRows(Scan(schema, [lambda: step(self.batches())]))

    def write(self, load: Load, destination: Destination, count: CountRows) -> list[Any]:
        return [load.write(_counted(self.batches(), count))]


def _select(columns: Sequence[int], schema: pa.Schema, batches: Batches) -> Batches:
    return (pa.record_batch([batch.column(c) for c in columns], schema=schema) for batch in batches)


def scan_of(config: Source | Destination) -> Scan:
    """Scans a source, or reads a destination back. Errors name it, wherever partitions run."""
    with config.explaining_errors():
        scan = config.scan() if isinstance(config, Source) else config.read_back()
    partitions = [partial(_checked, config, scan.schema, read) for read in scan.partitions]
    return replace(scan, partitions=partitions)


def _checked(config: Source | Destination, schema: pa.Schema, partition: Partition) -> Batches:
    unit = config.timeprecision if isinstance(config, Source) else None
    with config.explaining_errors():
        for batch in partition():
            assert batch.schema.equals(schema), "a batch does not have the scan's columns"
            if unit:
                batch = pa.record_batch([with_times_cut(c, unit) for c in batch], schema=schema)
            yield batch


def _counted(batches: Batches, count: CountRows) -> Batches:
    for batch in batches:
        count(len(batch))
        yield batch


def _reread(file: IO[bytes]) -> Batches:
    file.seek(0)
    yield from pa.ipc.open_stream(file)
