"""Groups rows by partition folder in a temporary file, so that one part is open at a time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from tempfile import TemporaryFile
from typing import IO

import pyarrow as pa

from graph_core.errors import GraphferryError
from graphferry.migrations import bad_rows
from graphferry.migrations.arrow import values
from graphferry.migrations.arrow.batching import grouped
from graphferry.migrations.platform_api import BATCH_BYTES, BATCH_ROWS, Batches
from graphferry.migrations.platforms.shared.files import partitions

PLACE = pa.field("graphferry_place", pa.int64())
"""An extra column with each row's position, for error messages."""


def parts(
    batches: Batches, columns: Sequence[str], count: int, schema: pa.Schema
) -> Iterator[tuple[str, Batches]]:
    """Yields each folder's rows, in `count` even parts. Read each part before taking the next.

    The rows have the columns of `schema`, and then PLACE.
    """
    schema = schema.append(PLACE)
    offsets, totals = defaultdict[str, list[int]](list), defaultdict[str, int](int)
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with TemporaryFile() as file:
        for table in _tables(_placed(batches)):
            for folder, rows in _by_folder(_flat(table), columns):
                offsets[folder].append(file.tell())
                totals[folder] += len(rows)
                with pa.ipc.new_stream(file, rows.schema, options=options) as writer:
                    writer.write_table(rows, BATCH_ROWS)
        for folder, total in totals.items():
            numbered = _numbered(_reread(file, offsets[folder]), total, min(count, total))
            for _, part in groupby(numbered, itemgetter(0)):
                yield folder, (batch.cast(schema) for _, batch in part)


def _placed(batches: Batches) -> Batches:
    before = 0
    for batch in batches:
        yield batch.append_column(PLACE, pa.arange(before, before := before + len(batch)))


def _tables(batches: Batches) -> Iterator[pa.Table]:
    return map(pa.Table.from_batches, grouped(batches, lambda b: b.nbytes, 2 * BATCH_BYTES))


def _flat(table: pa.Table) -> pa.Table:
    """Converts views and dictionaries to plain arrays. A slice of one would carry all its text."""
    for place, field in enumerate(table.schema):
        kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        is_view = kind in (pa.string_view(), pa.binary_view())
        if is_view or (kind != field.type and values.is_text(kind)):
            flat = pa.large_string() if values.is_text(kind) else pa.large_binary()
            table = table.set_column(place, field.with_type(flat), table[place].cast(flat))
    return table


def _by_folder(table: pa.Table, columns: Sequence[str]) -> Iterator[tuple[str, pa.Table]]:
    if not columns:
        yield "", table
        return
    texts = {
        str(place): pa.chunked_array(map(values.as_text, table[name].chunks), pa.string())
        for place, name in enumerate(columns)
    }
    keyed = pa.table(texts | {"row": pa.arange(0, len(table))})
    groups = keyed.group_by(list(texts), use_threads=False).aggregate([("row", "list")])
    rows = groups["row_list"].combine_chunks()
    ordered, start = table.drop_columns(list(columns)).take(rows.flatten()), 0
    keys = (groups[place].to_pylist() for place in texts)
    for length, *key in zip(rows.value_lengths().to_pylist(), *keys, strict=True):
        try:
            folder = partitions.folder_of(columns, key)
        except GraphferryError as error:
            raise bad_rows.at_rows(error, ordered[PLACE.name][start].as_py()) from error
        yield folder, ordered.slice(start, length)
        start += length


def _reread(file: IO[bytes], offsets: list[int]) -> Batches:
    """Reads one folder's rows back, and joins the small pieces into full batches."""

    def scraps() -> Batches:
        for offset in offsets:
            file.seek(offset)
            yield from pa.ipc.open_stream(file)

    for table in _tables(scraps()):
        yield from table.combine_chunks().to_batches(BATCH_ROWS)


def _numbered(batches: Batches, total: int, count: int) -> Iterator[tuple[int, pa.RecordBatch]]:
    done = 0
    for batch in batches:
        while len(batch):
            number = done * count // total
            room = -(-(number + 1) * total // count) - done
            yield number, (piece := batch.slice(0, room))
            batch, done = batch.slice(len(piece)), done + len(piece)
