"""What CSV and JSON share: a charset, and compression that the file's extension names."""

import codecs
import io
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import ClassVar

import pyarrow as pa

from graph_core.errors import GraphferryError
from graphferry.migrations.formats.base import READ_BYTES, File, Format, Sink

PIECE_CHARACTERS = 4 << 20
MAX_ROW_CHARACTERS = 64 << 20
ROW_LIMIT = f"the limit of {MAX_ROW_CHARACTERS:,} characters"
BYTE_ORDER_MARK = "\ufeff"

_MARKED_CHARSETS = ("utf-8-sig", "utf-16", "utf-32")
"""Those that a byte order mark names. Any other would be a guess."""
_EXTENSIONS = {"gzip": "gz", "bz2": "bz2", "zstd": "zst", "lz4": "lz4", "brotli": "br"}
_BY_EXTENSION = {short: codec for codec, short in _EXTENSIONS.items()} | {
    "deflate": "gzip",
    "gzip": "gzip",
    "zstd": "zstd",
}


class TextFormat(Format):
    # Hadoop's .lz4 is not the lz4 program's, which is the one that Arrow reads and writes.
    CODECS: ClassVar = {"none": "", "bzip2": "bz2"} | {
        n: n for n in ("gzip", "zstd", "lz4", "brotli")
    }

    @property
    def suffix(self) -> str:
        return super().suffix + (self.codec and f".{_EXTENSIONS[self.codec]}")

    @contextmanager
    def text_of(self, file: File) -> Iterator[io.TextIOWrapper]:
        extension, charset = file.name.rpartition(".")[2].lower(), self.keys.text_encoding
        if extension in ("snappy", "zip", "xz", "xlsx", "xls"):
            raise GraphferryError(f"Text in a .{extension} file cannot be read. Unpack it first.")
        with file.open() as raw:
            unpacked = pa.input_stream(pa.PythonFile(raw, "r"), _BY_EXTENSION.get(extension))
            stream = io.BufferedReader(unpacked, READ_BYTES)
            if (marked := json.detect_encoding(stream.peek(4)[:4])) in _MARKED_CHARSETS:
                charset = marked
            try:
                with io.TextIOWrapper(stream, charset, newline="") as text:
                    yield text
            except UnicodeError:
                raise GraphferryError(
                    f"The text is not {charset}. Set charset, such as windows-1252 or utf-16-le."
                ) from None

    @contextmanager
    def text_to(self, out: Sink) -> Iterator[Callable[[bytes], object]]:
        """What it gives takes UTF-8."""
        charset = self.keys.text_encoding
        encode = codecs.getincrementalencoder(charset)().encode

        def recoded(data: bytes) -> None:
            try:
                stream.write(encode(str(data, "utf-8")))
            except UnicodeEncodeError:
                raise GraphferryError(f"A row has text that the charset {charset} lacks.") from None

        with pa.output_stream(pa.PythonFile(out, "w"), self.codec or None) as stream:
            yield stream.write if charset == "utf-8" else recoded


def check_start(text: str) -> None:
    """UTF-16 with no byte order mark also decodes as UTF-8."""
    if 0 < len(start := text[:16]) <= 2 * start.count("\0"):
        raise UnicodeError


def line_breaks(text: str) -> int:
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)
