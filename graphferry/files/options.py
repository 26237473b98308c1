"""The options of an export and a load: those of `copy` that apply, and a few for the files."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from graphferry.runner.copy_options import CopyOptions

FileFormat = Literal["csv", "jsonl", "parquet"]

_CHOOSING = ("models", "exclude_models")
_SHAPING = ("transform", "mask", "mask_strict", "mask_key", "origin", "map_origin", "dst_config")
_RUNNING = ("drop_unknown", "skip_invalid", "jobs", "dry_run", "report")


class _FileOptions(CopyOptions):
    OF_COPY: ClassVar[tuple[str, ...]]

    @classmethod
    def names(cls) -> list[str]:
        """The options that apply: the command's own, and then those that it shares with `copy`."""
        own = [name for name in cls.model_fields if name not in CopyOptions.model_fields]
        return [*own, *(name for name in cls.OF_COPY if name in cls.model_fields)]

    @model_validator(mode="after")
    def _apply(self) -> Self:
        for name in sorted(self.model_fields_set.difference(self.names())):
            if getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f"{name} is an option of copy alone")
        return self


class ExportOptions(_FileOptions):
    """All options of an export."""

    OF_COPY: ClassVar = (
        *_CHOOSING,
        *("query", "variables", "subset", "with_referrers", "src_config", "src_api_key"),
        *_SHAPING,
        *_RUNNING,
    )

    format: FileFormat = "csv"
    """The format of the files. CSV by default."""
    raw_csv: bool = False
    """Write no byte order mark, and no apostrophe before text that looks like a formula."""

    if TYPE_CHECKING:

        def __init__(self, **options: Any) -> None: ...


class LoadOptions(_FileOptions):
    """All options of a load."""

    OF_COPY: ClassVar = (
        *_CHOOSING,
        *_SHAPING,
        *_RUNNING,
        *("verify", "allow_empty", "create", "fire_triggers", "dst_api_key"),
    )

    model: str = ""
    """The model of the file's rows, where its name does not give it."""
    sheet: str = ""
    """The sheet of an .xlsx file. By default, the only visible one that has cells."""
    delimiter: str = ""
    """The character between a CSV's fields. By default it is detected."""
    charset: str = ""
    """The encoding, such as windows-1252. By default UTF-8, or what a byte order mark says."""
    skip_rows: Annotated[int, Field(ge=0)] | None = None
    """How many lines to skip above the header. By default, those that are clearly a title."""
    null_value: str = ""
    """Text that means null in a CSV, such as NULL."""
    decimal_separator: Literal[".", ","] | None = None
    """The decimal point of a CSV's numbers. Giving it also allows thousands separators."""
    date_format: str = ""
    """The pattern of a CSV's dates that are not in ISO 8601, such as dd/MM/yyyy."""
    timestamp_format: str = ""
    """The same for its times, such as 'dd/MM/yyyy HH:mm'. With no zone, they are in UTC."""
    raw_csv: bool = False
    """Take a CSV as it is, without looking for what a spreadsheet may have done to it."""

    if TYPE_CHECKING:

        def __init__(self, **options: Any) -> None: ...
