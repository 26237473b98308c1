"""Groups records into batches, and keeps them in a temporary file until they are sent.

So memory stays flat, and what is sent is exactly what was validated.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from tempfile import gettempdir
from typing import IO

import msgspec
from yaml import Node

from graph_core import exact_json
from graph_core.config.files import FileError
from graph_core.errors import GraphferryError
from graphferry.imports.mutation import Mutation
from graphferry.imports.placeholders import literal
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


def record_batches(source: Records, mutation: Mutation, size: int) -> Iterator[Batch]:
    """Yields batches of `size` records, or one of them all if `size` is 0.

    A mutation that takes a list gets a batch even if there is no record.
    """
    reader, numbered = RecordReader(source.path), enumerate(source.nodes, 1)
    if mutation.takes_one:
        size = 1
    else:
        yield _batch(islice(numbered, size or None), source, reader, mutation)
    for first in numbered:
        yield _batch(chain([first], islice(numbered, size - 1)), source, reader, mutation)


def _batch(
    numbered: Iterable[tuple[int, Node]], source: Records, reader: RecordReader, mutation: Mutation
) -> Batch:
    json, faults, count, top = bytearray(), list[str](), 0, 0
    for last, node in numbered:  # noqa: B007 (the place names it)
        count, line = count + 1, node.start_mark.line + 1
        top = top or line
        try:
            record = reader.read(node, mutation.slot and mutation.slot.record_type)
            if mutation.takes_one and type(record) is not dict:
                raise reader.error(node, "the record must be a mapping.")
            if mutation.inlines_records:
                literal(record)
            json += b"," + exact_json.encode(record)
        except (FileError, ValueError) as error:
            if len(faults) < _MAX_FAULTS:
                has_line = isinstance(error, FileError)
                faults.append(str(error if has_line else reader.error(node, str(error))))
        if len(json) > MAX_REQUEST_BYTES:
            raise FileError(f"{source.path} is {_OVER_LIMIT}. Set batchSize, or lower it.")
    place = str(source.path)
    if count == 1:
        place += f", {source.noun} {last} (line {top})"
    elif count:
        place += f", {source.noun}s {last - count + 1} to {last} (at lines {top} to {line})"
    records, fault = b"[" + json[1:] + b"]", " ".join(faults) or None
    digest = hashlib.sha256(records).hexdigest()[:32]
    return Batch(place, count if mutation.slot else 0, records, digest=digest, fault=fault)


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
