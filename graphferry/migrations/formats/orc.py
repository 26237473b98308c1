"""Reads and writes ORC files."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import pyarrow as pa
from pyarrow import orc, types

from graphferry.migrations.arrow import casting, values
from graphferry.migrations.formats import columns, legacy_dates
from graphferry.migrations.formats.base import File, Format, Sink, Write
from graphferry.migrations.platform_api import BATCH_BYTES, BATCH_ROWS, Batches

_SPARKS_LOCAL_TIME = {b"spark.sql.catalyst.type": b"timestamp_ntz"}
"""Spark's mark on an integer column that holds zoneless timestamps, in microseconds."""
_OWN = (pa.bool_(), pa.float32(), pa.float64(), pa.date32())


class Orc(Format):
    """The ORC format. Types that ORC lacks are written as wider types, or as text."""

    CODECS: ClassVar = {n: n for n in ("snappy", "zlib", "zstd", "lz4")} | {"none": "uncompressed"}

    def columns(self, file: File) -> pa.Schema:
        with file.open() as stream:
            return _schema(orc.ORCFile(stream))

    def read(self, file: File, schema: pa.Schema) -> Batches:
        with file.open() as stream:
            yield from columns.conformed(_batches(orc.ORCFile(stream)), schema)

    @contextmanager
    def writing(self, out: Sink, schema: pa.Schema) -> Iterator[Write]:
        # Within another type, the text of JSON could not be told from JSON that is text.
        whole = [f.with_type(pa.string()) if str(values.JSON) in str(f.type) else f for f in schema]
        stored = columns.retyped(pa.schema(whole), _stored)

        def write(batch: pa.RecordBatch) -> None:
            batch = legacy_dates.check_gregorian(casting.conform(batch, stored))
            legacy_dates.check_fractions(batch)
            writer.write(pa.Table.from_batches([batch]))

        with orc.ORCWriter(out, compression=self.codec, stripe_size=BATCH_BYTES) as writer:
            writer.write(stored.empty_table())
            yield write


def _schema(reader: Any) -> pa.Schema:
    return pa.schema(
        (f.name, pa.timestamp("us") if f.metadata == _SPARKS_LOCAL_TIME else f.type)
        for f in reader.schema
    )


def _batches(reader: Any) -> Batches:
    schema = _schema(reader)
    for place in range(reader.nstripes):
        stripe = legacy_dates.check_gregorian(reader.read_stripe(place))
        stripe = pa.record_batch(stripe.columns, schema=schema)
        yield from (stripe.slice(start, BATCH_ROWS) for start in range(0, len(stripe), BATCH_ROWS))


def _stored(kind: pa.DataType) -> pa.DataType:
    if types.is_decimal(kind) and 0 <= kind.scale <= kind.precision <= 38:
        return pa.decimal128(kind.precision, kind.scale)
    if kind in _OWN or types.is_signed_integer(kind) or types.is_timestamp(kind):
        return kind
    return pa.binary() if values.is_bytes(kind) else values.JAVA_TYPES.get(kind, pa.string())


FORMAT = Orc
