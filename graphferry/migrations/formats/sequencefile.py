"""Reads and writes Hadoop SequenceFiles (version 6, block-compressed) of JSON rows."""

import io
import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, ClassVar

import cramjam
import pyarrow as pa

from graph_core.errors import GraphferryError
from graphferry.migrations.formats.base import READ_BYTES, File, Sink, Write
from graphferry.migrations.formats.json import JsonRows, Row, Scanner

_CODECS = {
    "sequencefile": b"DefaultCodec",
    "sequencefiledeflate": b"DeflateCodec",
    "sequencefilesnappy": b"SnappyCodec",
}
_SYNC_ESCAPE, _SYNC_BYTES = b"\xff" * 4, 16
_SNAPPY_BYTES = 128 << 10
"""The size of each compressed piece. Hadoop decompresses into a buffer of twice this."""


class SequenceFile(JsonRows):
    """The SequenceFile format. Each key is a row number, and each value is a JSON object."""

    CODECS: ClassVar = {}

    def check_keys(self) -> None:
        if self.options.compression:
            raise ValueError(f"a SequenceFile's codec goes by its fileformat: {', '.join(_CODECS)}")

    @property
    def suffix(self) -> str:
        return ".seq"

    @property
    def _header(self) -> bytes:
        key, value = (_sized(b"org.apache.hadoop.io." + n) for n in (b"LongWritable", b"Text"))
        codec = _sized(b"org.apache.hadoop.io.compress." + _CODECS[self.keys.fileformat])
        in_compressed_blocks, no_metadata = b"\1\1", bytes(4)
        return b"SEQ\6" + key + value + in_compressed_blocks + codec + no_metadata

    @contextmanager
    def writing(self, out: Sink, schema: pa.Schema) -> Iterator[Write]:
        sync, count = os.urandom(_SYNC_BYTES), 0
        compress = _snappy if self.keys.fileformat.endswith("snappy") else zlib.compress

        def write(batch: pa.RecordBatch) -> None:
            nonlocal count
            if texts := [_sized(line) for line in self.lines(batch)]:
                keys = struct.pack(f">{len(texts)}q", *range(count, count := count + len(texts)))
                lengths = b"".join(_vint(len(text)) for text in texts)
                parts = _vint(8) * len(texts), keys, lengths, b"".join(texts)
                block = b"".join(_sized(compress(part)) for part in parts)
                out.write(_SYNC_ESCAPE + sync + _vint(len(texts)) + block)

        out.write(self._header + sync)
        yield write

    def rows(self, file: File) -> Iterator[Row]:
        expand = _unsnappy if self.keys.fileformat.endswith("snappy") else zlib.decompress
        with file.open() as raw:
            stream = pa.input_stream(pa.PythonFile(raw, "r"), None, READ_BYTES)
            if stream.read(len(self._header)) != self._header:
                raise GraphferryError(f"The file is not a {self.keys.fileformat} of JSON rows.")
            start, count = _SYNC_ESCAPE + _take(stream, _SYNC_BYTES), 0
            while found := stream.read(len(start)):
                if found != start:
                    raise GraphferryError("A block is damaged.")
                size = _read_vint(stream)
                *_, packed = (_read_sized(stream) for _ in range(4))
                texts = io.BytesIO(expand(packed))
                lines = b"\n".join(_read_sized(texts) for _ in range(size))
                yield from Scanner(io.StringIO(lines.decode()), count + 1).rows()
                count += size


def _vint(number: int) -> bytes:
    """Encodes a number that is not negative as Hadoop's variable-length integer."""
    size = (number.bit_length() + 7) // 8
    return bytes([number]) if number < 128 else bytes([144 - size]) + number.to_bytes(size)


def _read_vint(stream: BinaryIO) -> int:
    (first,) = _take(stream, 1)
    return first if first < 128 else int.from_bytes(_take(stream, max(144 - first, 0)))


def _sized(data: bytes) -> bytes:
    return _vint(len(data)) + data


def _read_sized(stream: BinaryIO) -> bytes:
    return _take(stream, _read_vint(stream))


def _take(stream: BinaryIO, size: int) -> bytes:
    if len(data := stream.read(size)) < size:
        raise GraphferryError("The file is cut short.")
    return data


def _snappy(data: bytes) -> bytes:
    pieces = (data[start : start + _SNAPPY_BYTES] for start in range(0, len(data), _SNAPPY_BYTES))
    packed = ((len(piece), pa.compress(piece, "snappy", asbytes=True)) for piece in pieces)
    return b"".join(struct.pack(">ii", size, len(piece)) + piece for size, piece in packed)


def _unsnappy(data: bytes) -> bytes:
    stream, found = io.BytesIO(data), bytearray()
    while size := stream.read(4):
        end = len(found) + int.from_bytes(size)
        while len(found) < end:
            found += cramjam.snappy.decompress_raw(_take(stream, int.from_bytes(_take(stream, 4))))
    return bytes(found)


FORMAT = SequenceFile
