"""Reads and writes Avro container files."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import fastavro
import pyarrow as pa
from fastavro.write import Writer

from graphferry.migrations.arrow.avro import Converter, avro_schema, with_raw_durations
from graphferry.migrations.arrow.batching import grouped
from graphferry.migrations.formats import columns
from graphferry.migrations.formats.base import READ_BYTES, File, Format, Write
from graphferry.migrations.platform_api import BATCH_BYTES, BATCH_ROWS, Batches


class Avro(Format):
    """The Avro format. A file of values that are not records has one column, `value`."""

    CODECS: ClassVar = {name: name for name in ("snappy", "deflate", "bzip2", "xz", "zstandard")}
    CODECS |= {"none": "null"}

    def columns(self, file: File) -> pa.Schema:
        with _opened(file) as (_, converter):
            kind = converter.type
            return pa.schema(kind if pa.types.is_struct(kind) else [("value", kind)])

    def read(self, file: File, schema: pa.Schema) -> Batches:
        with _opened(file) as (blocks, converter):
            chunks = grouped(blocks, _size, BATCH_BYTES)
            yield from columns.conformed((_batch(chunk, converter) for chunk in chunks), schema)

    @contextmanager
    def writing(self, out: Any, schema: pa.Schema) -> Iterator[Write]:
        converter = Converter(avro_schema(schema))
        writer = Writer(out, converter.parsed, self.codec)

        def write(batch: pa.RecordBatch) -> None:
            for record in converter.from_batch(batch):
                writer.write(record)

        yield write
        writer.flush()


@contextmanager
def _opened(file: File) -> Iterator[tuple[Any, Converter]]:
    with file.open() as raw:
        blocks = fastavro.block_reader(io.BufferedReader(pa.PythonFile(raw, "r"), READ_BYTES))
        with_raw_durations(blocks.writer_schema)
        yield blocks, Converter(json.loads(blocks.metadata["avro.schema"]))


def _size(block: Any) -> int:
    """A block's size in bytes, raised for short records so that a batch has at most BATCH_ROWS."""
    return int(max(block.bytes_.getbuffer().nbytes, block.num_records * BATCH_BYTES // BATCH_ROWS))


def _batch(blocks: list[Any], converter: Converter) -> pa.RecordBatch:
    records = [record for block in blocks for record in block]
    if pa.types.is_struct(converter.type):
        return converter.to_batch(records)
    return pa.record_batch({"value": converter.to_array(records, "value")})


FORMAT = Avro
