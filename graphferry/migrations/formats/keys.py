"""Picks the reader and writer for a job's `fileformat`, and validates the keys against it."""

from collections.abc import Sequence
from importlib import import_module
from posixpath import basename
from typing import Self

import pyarrow as pa
from pydantic import model_validator

from graph_core.errors import GraphferryError, suggestion
from graphferry.migrations.formats import parse_text
from graphferry.migrations.formats.base import File, Format, naming
from graphferry.migrations.formats.csv import detect
from graphferry.migrations.formats.options import SEQUENCE_FILES, FormatSettings


class FormatKeys(FormatSettings):
    """The format keys of a file platform, with the format that they select."""

    @model_validator(mode="after")
    def _suit_the_format(self) -> Self:
        for pattern in (self.sparkoptions.date_format, self.sparkoptions.timestamp_format):
            parse_text.directives(pattern)
        self.listed_columns  # noqa: B018
        self.format.check_keys()
        return self

    @property
    def format(self) -> Format:
        """The reader and writer of `fileformat`. Only that format's libraries are imported."""
        name = "sequencefile" if self.fileformat in SEQUENCE_FILES else self.fileformat
        found: Format = import_module(f"{__package__}.{name}").FORMAT(self)
        return found

    def schema_of(self, files: Sequence[File]) -> pa.Schema:
        """The columns to read: those that `schema` lists, or else all columns of all the files."""
        return self.listed_columns if self.ddl else self.format.schema_of(files)

    def check_ddl(self, files: Sequence[File], in_folders: Sequence[str]) -> bool:
        """Raises if `schema` lists a column that no file has.

        Returns whether the files have any.
        """
        listed, seen = self.listed_columns.names, set[str]()
        absent = {name.lower() for name in listed}.difference(map(str.lower, in_folders))
        is_lenient = self.mergeschema or (self.fileformat == "csv" and not self.sparkoptions.header)
        for file in files:
            with naming(file):
                for name in self.format.names_in(file):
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

    def for_appending(self, parts: Sequence[File], schema: pa.Schema) -> Self:
        """Returns the keys for writing files that can be read together with these parts."""
        if parts:
            self.as_read_back().format.check_appendable(parts[-1], schema)
        is_sparks = any(detect.has_backslashes(basename(part.name)) for part in parts)
        if is_sparks and not self.sparkoptions.escape:
            options = self.sparkoptions.model_copy(update={"escape": "\\"})
            return self.model_copy(update={"sparkoptions": options})
        return self
