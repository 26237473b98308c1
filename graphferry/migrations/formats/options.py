"""The options of Spark's file readers and writers, and four of our own."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field, model_validator

from graphferry.migrations.syntax.section import Options, any_case


def _character(given: str) -> str:
    text = {"\\t": "\t", "\0": ""}.get(given, given)
    if len(text) > 1 or not text.isascii() or text.isalnum() or text in ("\r", "\n"):
        raise ValueError("expected one ASCII character that is no letter, digit or line break")
    return text


Character = Annotated[str, AfterValidator(_character)]


class FormatOptions(Options):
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
    """A malformed row is always an error."""
    time_zone: Annotated[str, any_case("UTC")] = Field("UTC", alias="timeZone")
    encoding: str = ""
    """The same as `charset`."""
    sep: Character = ""
    """The same as `delimiter`."""
    header: bool = True
    quote: Character = '"'
    """Empty if no field is quoted."""
    escape: Character = ""
    """Goes before a quote in quotes. By default another quote, or in Spark's files a backslash."""
    quote_all: bool = Field(False, alias="quoteAll")
    null_value: str = Field("", alias="nullValue")
    """Stands for null, unless it is quoted. Two quotes make empty text null too."""
    line_sep: Literal["\n", "\r\n", "\r"] = Field("\n", alias="lineSep")
    """Ends the CSV rows that are written. Any of the three is read."""
    skips_spaces: bool | None = Field(None, alias="ignoreLeadingWhiteSpace")
    """Whether spaces before a CSV field are left out. By default, if the header has them."""
    infer_schema: bool = Field(False, alias="inferSchema")
    """A CSV column gets a type if no value would change by it."""
    date_format: str = Field("", alias="dateFormat")
    """How the dates of `schema` are spelt, such as dd/MM/yyyy."""
    timestamp_format: str = Field("", alias="timestampFormat")
    decimal_separator: Literal["", ".", ","] = Field("", alias="decimalSeparator")
    """If it is given, the numbers of `schema` may also have their thousands apart."""
    skip_rows: int | None = Field(None, alias="skipRows", ge=0)
    """How many lines are above the header. By default, those that are plainly a title."""
    skip_empty_rows: bool | None = Field(None, alias="skipEmptyRows")
    """Whether a CSV row with no values is left out, or is a row of nulls."""
    spreadsheet: bool = False
    """CSV has a byte order mark, and an apostrophe before text that looks like a formula."""

    @model_validator(mode="before")
    @classmethod
    def _has_no_comment_mark(cls, given: Any) -> Any:
        """A longer `comment` is a remark in the job, as anywhere else."""
        if isinstance(given, dict) and len(str(given.get("comment"))) == 1:
            raise ValueError("comment is not supported. skipRows skips lines above the header")
        return given
