"""Reads and writes Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import types

from graph_core.errors import GraphferryError
from graphferry.migrations.arrow import casting, values
from graphferry.migrations.formats import columns, legacy_dates
from graphferry.migrations.formats.base import READ_BYTES, File, Format, Sink, Write
from graphferry.migrations.platform_api import BATCH_BYTES, BATCH_ROWS, Batches

_PLAINER = {
    pa.float16(): pa.float32(),
    pa.string_view(): pa.string(),
    pa.binary_view(): pa.binary(),
}


class Parquet(Format):
    """The Parquet format."""

    CODECS: ClassVar = {name: name for name in ("snappy", "none", "gzip", "zstd", "lz4", "brotli")}

    def columns(self, file: File) -> pa.Schema:
        with file.open() as stream:
            return _schema(_reader(pa.PythonFile(stream, "r"), "us"))

    def read(self, file: File, schema: pa.Schema) -> Batches:
        with file.open() as stream:
            # A small file takes one request, where its columns would each take one.
            is_small = file.size <= BATCH_BYTES
            source = pa.BufferReader(stream.read()) if is_small else pa.PythonFile(stream, "r")
            yield from columns.conformed(batches(source), schema)

    @contextmanager
    def writing(self, out: Sink, schema: pa.Schema) -> Iterator[Write]:
        stored, group, size = columns.retyped(schema, _stored), list[pa.RecordBatch](), 0

        def write(batch: pa.RecordBatch) -> None:
            nonlocal size
            group.append(casting.conform(batch, stored))
            if (size := size + batch.nbytes) >= BATCH_BYTES // 2:
                writer.write_table(pa.Table.from_batches(group))
                group[:], size = [], 0

        with pq.ParquetWriter(out, stored, compression=self.codec) as writer:
            yield write
            if group:
                writer.write_table(pa.Table.from_batches(group))


def _stored(kind: pa.DataType) -> pa.DataType:
    if types.is_struct(kind):
        return values.JSON
    is_odd_decimal = types.is_decimal(kind) and not 0 <= kind.scale <= kind.precision
    is_extension = isinstance(kind, pa.BaseExtensionType) and not values.is_json(kind)
    is_stored_as_text = is_odd_decimal or is_extension or types.is_interval(kind)
    return pa.string() if is_stored_as_text else _PLAINER.get(kind, kind)


def _reader(source: pa.NativeFile, int96_unit: str) -> Any:
    return pq.ParquetFile(
        source,
        buffer_size=READ_BYTES,
        pre_buffer=False,
        coerce_int96_timestamp_unit=int96_unit,
        page_checksum_verification=True,
    )


def _int96_columns(reader: Any) -> list[str]:
    """Lists Spark's INT96 timestamps.

    In Arrow's default nanoseconds, the year 9999 would overflow.
    """
    return [column.path for column in reader.schema if column.physical_type == "INT96"]


def _schema(reader: Any) -> pa.Schema:
    instants, utc = _int96_columns(reader), pa.timestamp("us", "UTC")
    return pa.schema([f.with_type(utc) if f.name in instants else f for f in reader.schema_arrow])


def batches(source: pa.NativeFile) -> Batches:
    """Reads a Parquet file.

    Raises for a time that would be rounded, or read in the wrong calendar.
    """
    reader = _reader(source, "us")
    instants, is_julian = _int96_columns(reader), _is_julian(reader.metadata.metadata or {})
    finer = _reader(source, "ns") if instants else reader
    for place in range(reader.num_row_groups):
        for path in instants:
            micros, nanos = (_ticks(r.reader, place, path) for r in (reader, finer))
            if not pc.multiply(micros, 1000).equals(nanos):  # Both wrap around alike.
                raise GraphferryError(f"The INT96 column {path} is finer than microseconds.")
        group = reader.metadata.row_group(place)
        rows = min(BATCH_ROWS, BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1) + 1)
        found = reader.iter_batches(rows, [place])
        yield from map(legacy_dates.check_gregorian, found) if is_julian else found


def _is_julian(footer: dict[bytes, bytes]) -> bool:
    is_spark_2 = footer.get(b"org.apache.spark.version", b"2.").startswith(b"2.")
    is_sparks = b"org.apache.spark.sql.parquet.row.metadata" in footer
    return is_sparks and (is_spark_2 or any(b"spark.legacy" in key for key in footer))


def _ticks(reader: Any, group: int, path: str) -> pa.Array:
    array = reader.read_row_group(group, [reader.column_name_idx(path)])[0].combine_chunks()
    while types.is_nested(array.type):
        array = array.field(0) if types.is_struct(array.type) else array.values
    return array.cast(pa.int64())


FORMAT = Parquet
