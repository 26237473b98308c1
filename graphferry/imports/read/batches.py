"""Groups records into batches, and keeps them in a temporary file until they are sent.

So memory stays flat, and what is sent is exactly what was validated.
"""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import gettempdir
from typing import IO

import msgspec
from yaml import Node

from graph_core import exact_json
from graph_core.config.files import FileError
from graph_core.errors import GraphferryError
from graphferry.imports.mutations.mutation import Mutation
from graphferry.imports.mutations.syntax_tree import literal
from graphferry.imports.read.descriptors import Records
from graphferry.imports.read.typed_values import RecordReader

MAX_REQUEST_BYTES = 256 << 20
_OVER_LIMIT = f"over the limit of {MAX_REQUEST_BYTES >> 20} MiB for a request"
_MAX_FAULTS = 5


class Batch(msgspec.Struct, frozen=True):
    """One request: a JSON list of records, or the path of a file to upload."""

    place: str
    count: int = 0
    records: bytes = b"[]"
    upload: str | None = None
    digest: str = ""
    fault: str | None = None
    """Why it cannot be sent."""


class _BatchBuilder:
    def __init__(self, source: Records, first: int) -> None:
        self._source, self._first = source, first
        self.count, self._lines = 0, (0, 0)
        self._json, self._faults = bytearray(), list[str]()

    def add(self, node: Node, reader: RecordReader, mutation: Mutation) -> None:
        line = node.start_mark.line + 1
        self.count, self._lines = self.count + 1, (self._lines[0] or line, line)
        try:
            record = reader.read(node, mutation.record_type)
            if mutation.inlines_records:
                literal(record)
            self._json += b"," + exact_json.encode(record)
        except (FileError, ValueError) as error:
            if len(self._faults) < _MAX_FAULTS:
                has_line = isinstance(error, FileError)
                self._faults.append(str(error if has_line else reader.error(node, str(error))))
        if len(self._json) > MAX_REQUEST_BYTES:
            raise FileError(f"{self._source.path} is {_OVER_LIMIT}. Set batchSize, or lower it.")

    def batch(self, mutation: Mutation) -> Batch:
        path, _, noun = self._source
        (top, bottom), last = self._lines, self._first + self.count - 1
        place = str(path)
        if self.count == 1:
            place += f", {noun} {last} (line {top})"
        elif self.count:
            place += f", {noun}s {self._first} to {last} (at lines {top} to {bottom})"
        records = b"[" + self._json[1:] + b"]"
        return Batch(
            place,
            self.count if mutation.variable else 0,
            records,
            digest=hashlib.sha256(records).hexdigest()[:32],
            fault=" ".join(self._faults) or None,
        )


def record_batches(source: Records, mutation: Mutation, size: int) -> Iterator[Batch]:
    """Yields batches of `size` records, or one of them all if `size` is 0."""
    reader, builder, count = RecordReader(source.path), _BatchBuilder(source, 1), 0
    for count, node in enumerate(source.nodes, 1):
        builder.add(node, reader, mutation)
        if builder.count == size:
            yield builder.batch(mutation)
            builder = _BatchBuilder(source, count + 1)
    if builder.count or not count:
        yield builder.batch(mutation)


def upload_batch(path: Path) -> Batch:
    try:
        if path.stat().st_size > MAX_REQUEST_BYTES:
            return Batch(str(path), fault=f"It is {_OVER_LIMIT}.")
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except OSError as error:
        return Batch(str(path), fault=f"Cannot read it: {error.strerror}.")
    return Batch(str(path), 1, upload=str(path), digest=digest)


class BatchStore:
    """A temporary file of batches. One thread writes it, and then several read it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.end = file, 0

    def add(self, batch: Batch) -> None:
        packed = msgspec.msgpack.encode(batch)
        try:
            self.end += self._file.write(len(packed).to_bytes(4) + packed)
            self._file.flush()
        except OSError as error:
            raise GraphferryError(
                f"Cannot keep the batches in {gettempdir()}: {error.strerror}. Set TMPDIR to a "
                "larger disk."
            ) from None

    def read(self, start: int, count: int) -> Iterator[Batch]:
        for _ in range(count):
            size = int.from_bytes(os.pread(self._file.fileno(), 4, start))
            yield msgspec.msgpack.decode(os.pread(self._file.fileno(), size, start + 4), type=Batch)
            start += 4 + size
