"""File formats, for every platform that keeps files. Each is a module with a `FORMAT` class."""

import codecs
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from posixpath import basename
from typing import Annotated, BinaryIO, Self

import pyarrow as pa
from pydantic import Field, model_validator

from graph_core.errors import GraphferryError, suggestion
from graphferry.migrations.formats import columns, parse_text
from graphferry.migrations.formats.base import File, Format, Sink, Write, naming
from graphferry.migrations.formats.csv import detect
from graphferry.migrations.formats.options import Character, FormatOptions
from graphferry.migrations.platform_api import Batches
from graphferry.migrations.syntax.section import JobSection, any_case

__all__ = ["File", "FormatKeys", "FormatOptions", "Write"]

_SEQUENCE_FILES = ("sequencefile", "sequencefiledeflate", "sequencefilesnappy")


class FormatKeys(JobSection):
    fileformat: Annotated[str, any_case("csv", "json", "parquet", "avro", "orc", *_SEQUENCE_FILES)]
    """csv, json, parquet, avro, orc, sequencefile, sequencefiledeflate or sequencefilesnappy."""
    delimiter: Character = ""
    """Between CSV fields. By default a comma is written, and the header shows which to read."""
    charset: str = ""
    """Of CSV and JSON. The default is UTF-8, and a byte order mark wins."""
    mergeschema: bool = False
    """`schema` may list a column that no file has. The files' own columns are always merged."""
    ddl: str = Field("", alias="schema")
    """The columns to read, in Spark's DDL: `id INT, name STRING`."""
    sparkoptions: FormatOptions = Field(default_factory=FormatOptions)
    rowfromjsonstring: bool = False
    """The rows have one column, which holds each line of JSON."""

    @model_validator(mode="after")
    def _agree(self) -> Self:
        options, fileformat = self.sparkoptions, self.fileformat
        if len({self.delimiter, options.sep} - {""}) > 1:
            raise ValueError("delimiter and sparkoptions.sep differ")
        if len({_codec(name) for name in (self.charset, options.encoding) if name}) > 1:
            raise ValueError("charset and sparkoptions.encoding differ")
        if self.rowfromjsonstring and (self.ddl or fileformat not in ("json", *_SEQUENCE_FILES)):
            raise ValueError("rowfromjsonstring goes with the fileformat json, and with no schema")
        for pattern in (options.date_format, options.timestamp_format):
            parse_text.directives(pattern)
        if self.ddl:
            columns.parse_ddl(self.ddl)
        self._format.check_keys()
        return self

    @property
    def _format(self) -> Format:
        name = "sequencefile" if self.fileformat in _SEQUENCE_FILES else self.fileformat
        found: Format = import_module(f"{__name__}.{name}").FORMAT(self)
        return found

    @property
    def text_encoding(self) -> str:
        return _codec(self.charset or self.sparkoptions.encoding or "utf-8")

    @property
    def has_json_values(self) -> bool:
        return self.fileformat in ("json", *_SEQUENCE_FILES) and not self.rowfromjsonstring

    @property
    def suffix(self) -> str:
        return self._format.suffix

    def schema_of(self, files: Sequence[File]) -> pa.Schema:
        """Holds every column of every file."""
        return columns.parse_ddl(self.ddl) if self.ddl else self._format.schema_of(files)

    def check_ddl(self, files: Sequence[File], in_folders: Sequence[str]) -> bool:
        """Refuses a column of `schema` that no file has. False if the files show no column."""
        listed, seen = columns.parse_ddl(self.ddl).names, set[str]()
        absent = {name.lower() for name in listed}.difference(map(str.lower, in_folders))
        is_lenient = self.mergeschema or (self.fileformat == "csv" and not self.sparkoptions.header)
        for file in files:
            with naming(file):
                for name in self._format.names_in(file):
                    seen.add(name)
                    absent.discard(name.lower())
                    if is_lenient or not absent:
                        return True
        if seen:
            name = next(name for name in listed if name.lower() in absent)
            others = sorted(seen.difference(listed))[:10]
            hint = suggestion(name, others) or f" They have {', '.join(others)}." * bool(others)
            raise GraphferryError(
                f"schema has the column {name}, and no file has it.{hint} Take it out of schema, "
                "or set mergeschema to true to read it as null."
            )
        return False

    def read(self, file: File, schema: pa.Schema) -> Batches:
        """Gives batches of just that schema."""
        with naming(file):
            yield from self._format.read(file, schema)

    def check_writable(self, schema: pa.Schema) -> None:
        self._format.check_writable(schema)

    @contextmanager
    def writing(self, out: BinaryIO, schema: pa.Schema) -> Iterator[Write]:
        """`out` is only written to: it is not sought in, flushed or closed."""
        with self._format.writing(Sink(out), schema) as write:
            yield write

    def beside(self, parts: Sequence[File], schema: pa.Schema) -> Self:
        """Keys to write files that will be read together with these."""
        if parts:
            self.as_read_back()._format.check_beside(parts[-1], schema)
        is_sparks = any(detect.has_backslashes(basename(part.name)) for part in parts)
        if is_sparks and not self.sparkoptions.escape:
            options = self.sparkoptions.model_copy(update={"escape": "\\"})
            return self.model_copy(update={"sparkoptions": options})
        return self

    def as_read_back(self) -> Self:
        """Keys that read what these keys wrote."""
        literal = {"infer_schema": False, "skip_rows": 0, "skip_empty_rows": False}
        options = self.sparkoptions.model_copy(update=literal)
        delimiter = self.delimiter or options.sep or ","
        return self.model_copy(update={"ddl": "", "delimiter": delimiter, "sparkoptions": options})


def _codec(charset: str) -> str:
    try:
        "a".encode(charset)
    except LookupError:
        raise ValueError(f"there is no charset {charset}") from None
    return codecs.lookup(charset).name
