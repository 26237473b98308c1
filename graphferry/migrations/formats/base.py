"""The interface that each file format implements."""

import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any, BinaryIO, ClassVar, NamedTuple

import pyarrow as pa

from graph_core.errors import GraphferryError
from graphferry.migrations.formats import columns
from graphferry.migrations.formats.options import FormatSettings
from graphferry.migrations.platform_api import Batches

READ_BYTES = 1 << 20
Write = Callable[[pa.RecordBatch], None]


class File(NamedTuple):
    """A file to read, local or remote. It can be pickled."""

    name: str
    """For messages. Its extension says how text is compressed."""
    size: int
    open: Callable[[], AbstractContextManager[BinaryIO]]
    """Gives a seekable stream."""


class Sink(io.RawIOBase):
    """Wraps a stream for the libraries' writers, which need `tell`.

    Closing it leaves `out` open.
    """

    def __init__(self, out: BinaryIO) -> None:
        self._out, self._position = out, 0

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def write(self, data: Any) -> int:
        self._out.write(data := bytes(data))
        self._position += len(data)
        return len(data)


class Format(ABC):
    """Reads and writes files of one format. Each format's module names its class as `FORMAT`."""

    CODECS: ClassVar[dict[str, str]]
    """The library's codec for each of Spark's `compression` names. The first is the default."""

    def __init__(self, keys: FormatSettings) -> None:
        self.keys, self.options = keys, keys.sparkoptions

    def check_keys(self) -> None:
        """Raises ValueError if the settings do not suit this format."""
        self.codec  # noqa: B018

    @property
    def codec(self) -> str:
        name = self.options.compression or next(iter(self.CODECS))
        if (codec := self.CODECS.get("none" if name == "uncompressed" else name)) is None:
            raise ValueError(
                f"the compression of {self.keys.fileformat} is one of {', '.join(self.CODECS)}"
            )
        return codec

    @property
    def suffix(self) -> str:
        return f".{self.keys.fileformat}"

    def schema_of(self, files: Sequence[File]) -> pa.Schema:
        """Merges the columns of all the files."""
        return columns.merged(self._schemas(files))

    def _schemas(self, files: Sequence[File]) -> Iterator[tuple[str, pa.Schema]]:
        for file in files:
            with naming(file):
                yield file.name, self.columns(file)

    def columns(self, file: File) -> pa.Schema:
        """The columns of one file."""
        raise NotImplementedError

    def names_in(self, file: File) -> Iterable[str]:
        """Yields the file's column names, perhaps with repeats. It reads only as far as needed."""
        return self.columns(file).names  # type: ignore[no-any-return]

    @abstractmethod
    def read(self, file: File, schema: pa.Schema) -> Batches: ...

    def batches(self, file: File, schema: pa.Schema) -> Batches:
        """Reads the file into batches of exactly that schema. Errors name the file."""
        with naming(file):
            yield from self.read(file, schema)

    def check_writable(self, schema: pa.Schema) -> None:
        """Raises if rows of this schema cannot be written with these settings."""
        options = self.options
        if options.date_format or options.timestamp_format or options.decimal_separator == ",":
            raise GraphferryError(
                "dateFormat, timestampFormat and decimalSeparator are for reading. To write "
                "another format, convert the column to text in sql."
            )

    def check_appendable(self, part: File, schema: pa.Schema) -> None:
        """Raises if rows of this schema could not be read together with an existing file."""
        with self.writing(Sink(out := io.BytesIO()), schema):
            pass
        new = File("the new rows", out.tell(), partial(io.BytesIO, out.getvalue()))
        try:
            self.schema_of([part, new])
        except columns.ClashError as error:
            raise GraphferryError(
                f"{error.clash}, so the folder could not be read. Cast it in sql."
            ) from None

    @abstractmethod
    def writing(self, out: Sink, schema: pa.Schema) -> AbstractContextManager[Write]:
        """Starts a file, and gives a function that writes a batch to it."""


@contextmanager
def naming(file: File) -> Iterator[None]:
    """Adds the file's name to an error about its content. Errors of access pass unchanged."""
    try:
        yield
    except Exception as error:
        is_arrows = type(error) is OSError and error.errno is None
        if type(error) is GraphferryError or is_arrows or isinstance(error, ValueError | EOFError):
            raise GraphferryError(f"{file.name}: {error}") from error
        raise
