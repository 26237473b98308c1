"""The settings of file formats: `fileformat`, `delimiter`, `schema`, `sparkoptions` and others."""

import codecs
from typing import Annotated, Any, ClassVar, Literal, Self

import pyarrow as pa
from pydantic import AfterValidator, Field, model_validator

from graphferry.migrations.formats.ddl import parse_ddl
from graphferry.migrations.syntax.section import JobSection, Options, any_case

FORMATS = ("csv", "json", "parquet", "avro", "orc", "xlsx")
SEQUENCE_FILES = ("sequencefile", "sequencefiledeflate", "sequencefilesnappy")


def _character(given: str) -> str:
    text = {"\\t": "\t", "\0": ""}.get(given, given)
    if len(text) > 1 or not text.isascii() or text.isalnum() or text in ("\r", "\n"):
        raise ValueError("expected one ASCII character that is not a letter, digit or line break")
    return text


Character = Annotated[str, AfterValidator(_character)]


class FormatOptions(Options):
    """The options of Spark's file readers and writers, and a few of graphferry's own."""

    IGNORED = frozenset({"multiLine", "mergeSchema", "maxColumns", "maxCharsPerColumn"})
    ALIASES: ClassVar = {"delimiter": "sep", "charset": "encoding", "codec": "compression"}
    REFUSED: ClassVar = {
        "ignoreTrailingWhiteSpace": "trim text in sql",
        "ignoreNullFields": "a column of nulls would vanish",
        "enforceSchema": "for columns by position, set header to false and skipRows to 1",
    }
    IGNORES_CASE = True

    compression: Annotated[str, AfterValidator(str.lower)] = ""
    """The codec to write with."""
    mode: Annotated[str, any_case("FAILFAST")] = "FAILFAST"
    """Must be FAILFAST: a malformed row is always an error."""
    time_zone: Annotated[str, any_case("UTC")] = Field("UTC", alias="timeZone")
    encoding: str = ""
    """The same as `charset`."""
    sep: Character = ""
    """The same as `delimiter`."""
    header: bool = True
    quote: Character = '"'
    """The quote character. Empty if no field is quoted."""
    escape: Character = ""
    """The character before a quote inside quotes.

    By default a quote; in Spark's files, a backslash.
    """
    quote_all: bool = Field(False, alias="quoteAll")
    null_value: str = Field("", alias="nullValue")
    """The unquoted text that means null. Set it to two quotes to read empty text as null too."""
    line_sep: Literal["\n", "\r\n", "\r"] = Field("\n", alias="lineSep")
    """The line ending of written CSV. All three kinds are read."""
    skips_spaces: bool | None = Field(None, alias="ignoreLeadingWhiteSpace")
    """Whether to drop spaces before a CSV field. By default, only if the header has them."""
    infer_schema: bool = Field(False, alias="inferSchema")
    """Give each CSV column a type, where that changes no value."""
    date_format: str = Field("", alias="dateFormat")
    """The format of the dates in `schema`, such as dd/MM/yyyy."""
    timestamp_format: str = Field("", alias="timestampFormat")
    decimal_separator: Literal["", ".", ","] = Field("", alias="decimalSeparator")
    """The decimal point of the numbers in `schema`. Setting it also allows thousands separators."""
    skip_rows: int | None = Field(None, alias="skipRows", ge=0)
    """How many lines to skip above the header. By default, those that are clearly a title."""
    skip_empty_rows: bool | None = Field(None, alias="skipEmptyRows")
    """Whether a CSV row with no values is left out, or is a row of nulls."""
    spreadsheet: bool | Literal["auto"] = False
    """Write CSV for spreadsheets: with a byte order mark, and an apostrophe before any formula.

    Reading removes the apostrophe; with `auto`, only from a file that has that mark.
    """

    @model_validator(mode="before")
    @classmethod
    def _has_no_comment_mark(cls, given: Any) -> Any:
        """Rejects Spark's one-character `comment` option.

        A longer one is just a comment in the job.
        """
        if isinstance(given, dict) and len(str(given.get("comment"))) == 1:
            raise ValueError("comment is not supported. skipRows skips lines above the header")
        return given


class FormatSettings(JobSection):
    """The keys that say how files are formatted."""

    fileformat: Annotated[str, any_case(*FORMATS, *SEQUENCE_FILES)]
    """csv, json, parquet, avro, orc, xlsx, sequencefile, or that with deflate or snappy added."""
    sheet: str = ""
    """The sheet of an xlsx file to read. By default, the only visible one that has cells."""
    delimiter: Character = ""
    """The character between CSV fields. By default it is detected, and a comma is written."""
    charset: str = ""
    """The encoding of CSV and JSON. The default is UTF-8, and a byte order mark overrides it."""
    mergeschema: bool = False
    """Allow `schema` to list a column that no file has.

    The files' own columns are always merged.
    """
    ddl: str = Field("", alias="schema")
    """The columns to read, in Spark's DDL: `id INT, name STRING`."""
    sparkoptions: FormatOptions = Field(default_factory=FormatOptions)
    rowfromjsonstring: bool = False
    """Treat each JSON row as one text column, without parsing it into fields."""

    @model_validator(mode="after")
    def _agree(self) -> Self:
        options, fileformat = self.sparkoptions, self.fileformat
        if len({self.delimiter, options.sep} - {""}) > 1:
            raise ValueError("delimiter and sparkoptions.sep differ")
        if len({_codec(name) for name in (self.charset, options.encoding) if name}) > 1:
            raise ValueError("charset and sparkoptions.encoding differ")
        if self.sheet and fileformat != "xlsx":
            raise ValueError("sheet goes with the fileformat xlsx")
        if self.rowfromjsonstring and (self.ddl or fileformat not in ("json", *SEQUENCE_FILES)):
            raise ValueError("rowfromjsonstring goes with the fileformat json, and with no schema")
        return self

    @property
    def text_encoding(self) -> str:
        return _codec(self.charset or self.sparkoptions.encoding or "utf-8")

    @property
    def has_json_values(self) -> bool:
        return self.fileformat in ("json", *SEQUENCE_FILES) and not self.rowfromjsonstring

    def as_read_back(self) -> Self:
        """The keys that read back exactly what these keys wrote."""
        literal = {"infer_schema": False, "skip_rows": 0, "skip_empty_rows": False}
        options = self.sparkoptions.model_copy(update=literal)
        delimiter = self.delimiter or options.sep or ","
        return self.model_copy(update={"ddl": "", "delimiter": delimiter, "sparkoptions": options})

    @property
    def listed_columns(self) -> pa.Schema:
        """The columns that `schema` lists, if any. Raises ValueError if it is malformed."""
        return parse_ddl(self.ddl) if self.ddl else pa.schema([])


def _codec(charset: str) -> str:
    try:
        "a".encode(charset)
    except LookupError:
        raise ValueError(f"there is no charset {charset}") from None
    return codecs.lookup(charset).name
