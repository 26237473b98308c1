"""The base of the text formats, CSV and JSON: charsets and compression."""

import codecs
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import ClassVar, TextIO

import pyarrow as pa

from graph_core.config.files import open_text
from graph_core.errors import GraphferryError
from graphferry.migrations.formats.base import READ_BYTES, File, Format, Sink

PIECE_CHARACTERS = 4 << 20
MAX_ROW_CHARACTERS = 64 << 20
ROW_LIMIT = f"the limit of {MAX_ROW_CHARACTERS:,} characters"
BYTE_ORDER_MARK = "\ufeff"

_EXTENSIONS = {"gzip": "gz", "bz2": "bz2", "zstd": "zst", "lz4": "lz4", "brotli": "br"}
_BY_EXTENSION = {short: codec for codec, short in _EXTENSIONS.items()}
_BY_EXTENSION |= {"deflate": "gzip", "gzip": "gzip", "zstd": "zstd"}


class TextFormat(Format):
    """A format whose files are text, compressed as their extension says."""

    # Hadoop's .lz4 is not the lz4 program's, which is the one that Arrow reads and writes.
    CODECS: ClassVar = {"none": "", "bzip2": "bz2"}
    CODECS |= {name: name for name in ("gzip", "zstd", "lz4", "brotli")}

    @property
    def suffix(self) -> str:
        return super().suffix + (self.codec and f".{_EXTENSIONS[self.codec]}")

    @contextmanager
    def text_of(self, file: File) -> Iterator[io.TextIOWrapper]:
        """Opens a file to read. A byte order mark wins over the job's charset."""
        extension, charset = file.name.rpartition(".")[2].lower(), self.keys.text_encoding
        if extension == "xlsx":
            raise GraphferryError("A workbook needs the fileformat xlsx.")
        if extension in ("snappy", "zip", "xz", "xls"):
            raise GraphferryError(f"Text in a .{extension} file cannot be read. Unpack it first.")
        with file.open() as raw:
            unpacked = pa.input_stream(pa.PythonFile(raw, "r"), _BY_EXTENSION.get(extension))
            stream = open_text(io.BufferedReader(unpacked, READ_BYTES), charset=charset)
            try:
                with stream:
                    yield stream
            except UnicodeError:
                raise GraphferryError(
                    f"The text is not {stream.encoding}. Set charset, such as windows-1252 or "
                    "utf-16-le."
                ) from None

    @contextmanager
    def text_to(self, out: Sink) -> Iterator[Callable[[bytes], object]]:
        """Gives a function that takes UTF-8, and writes it in the job's charset and compression."""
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
    """Raises UnicodeError for UTF-16 with no byte order mark, which also decodes as UTF-8."""
    if 0 < len(start := text[:16]) <= 2 * start.count("\0"):
        raise UnicodeError


def read_lines(stream: TextIO, characters: int) -> str:
    """Reads that many characters, and then on to the end of the line."""
    text, rest = stream.read(characters), stream.readline(MAX_ROW_CHARACTERS)
    if len(rest) == MAX_ROW_CHARACTERS:
        raise GraphferryError(f"A line is over {ROW_LIMIT}.")
    return text + rest


def line_breaks(text: str) -> int:
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)
