"""Writes and reads files in memory, with no platform."""

import io
import pickle
from typing import NamedTuple

import pyarrow as pa

from graphferry.migrations.formats.base import Sink
from graphferry.migrations.formats.keys import FormatKeys


class HeldFile(NamedTuple):
    name: str
    data: bytes

    @property
    def size(self):
        return len(self.data)

    def open(self):
        return io.BytesIO(self.data)


class _Pipe:
    def __init__(self):
        self.data = b""

    def write(self, data):
        self.data += data


def keys_of(fileformat, **given):
    """What is no key of the end goes into `sparkoptions`."""
    own = {
        key: given.pop(key)
        for key in ("delimiter", "charset", "schema", "rowfromjsonstring")
        if key in given
    }
    keys = FormatKeys.parse({"fileformat": fileformat, "sparkoptions": given, **own}, "end")
    return pickle.loads(pickle.dumps(keys))


def written(keys, table, name="part-0"):
    keys.format.check_writable(table.schema)
    with keys.format.writing(Sink(out := _Pipe()), table.schema) as write:
        for batch in table.to_batches():
            write(batch)
    return HeldFile(name + keys.format.suffix, out.data)


def read(keys, *files):
    """A file may also be given as its text or its bytes."""
    files = [
        f
        if isinstance(f, HeldFile)
        else HeldFile(f"{n}.{keys.fileformat}", f.encode() if isinstance(f, str) else f)
        for n, f in zip("abcdefgh", files, strict=False)
    ]
    schema = keys.schema_of(files)
    batches = [batch for file in files for batch in keys.format.batches(file, schema)]
    for batch in batches:
        batch.validate(full=True)
    return pa.Table.from_batches(batches, schema)
