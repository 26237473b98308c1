"""Spark's four save modes, for the destinations that support them all, and Upsert for SQL."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from typing import Annotated, Literal, Self, get_args

import pyarrow as pa
from pydantic import model_validator

from graph_core.errors import GraphferryError, suggestion
from graphferry.migrations.arrow.casting import same_name
from graphferry.migrations.platform_api import Destination, SaveMode
from graphferry.migrations.syntax.section import Names, any_case

_SqlMode = Literal["Append", "Overwrite", "Upsert", "ErrorIfExists", "Ignore"]
NO_KEY = (
    "Upsert needs a key, and the table has none. Add a primary key to it, or give the "
    "destination a primarykey in a migration of this table alone."
)


class SaveModeDestination(Destination):
    """A destination whose `savemode` is Append, Overwrite, ErrorIfExists or Ignore."""

    savemode: SaveMode = "Append"

    @property
    def effect(self) -> Literal["append", "replace", "upsert"]:
        return "replace" if self.savemode == "Overwrite" else "append"

    def skips_existing(self, what: str) -> bool:
        """Whether to write nothing, given that the table, path or collection already exists."""
        if self.savemode == "ErrorIfExists":
            raise GraphferryError(
                f"The {what} exists, and savemode is ErrorIfExists. To write to it, give --mode, "
                "or another savemode."
            )
        return self.savemode == "Ignore"


class UpsertDestination(SaveModeDestination):
    """An SQL table, which can also take rows by their key, and new columns."""

    savemode: Annotated[_SqlMode, any_case(*get_args(_SqlMode))] = "Append"  # type: ignore[assignment]
    primarykey: Names = ()
    """The columns by which Upsert matches rows. By default the table's key, or the source's."""
    addcolumns: bool = False
    """Add the columns that the rows have and the table lacks."""
    _source_key: Sequence[str] = ()

    @model_validator(mode="after")
    def _uses_its_key(self) -> Self:
        if self.primarykey and self.savemode != "Upsert":
            raise ValueError(
                "primarykey belongs in the source, or in a destination whose savemode is Upsert"
            )
        return self

    @property
    def effect(self) -> Literal["append", "replace", "upsert"]:
        return "upsert" if self.savemode == "Upsert" else super().effect

    @abstractmethod
    def holdings(self) -> tuple[list[str], int]:
        """Gives the table's columns and its number of rows. A missing table has neither."""

    def key_among(self, names: Collection[str], own_key: Sequence[str] = ()) -> list[str]:
        """Gives the key to upsert by, spelt as in the names of the columns that are written."""
        if not (key := self.primarykey or own_key or self._source_key):
            raise GraphferryError(NO_KEY)
        found = {name: same_name(name, names) or "" for name in key}
        if lacking := [name for name in key if not found[name]]:
            hint = suggestion(lacking[0], names) or " Give a primarykey that they have."
            raise GraphferryError(f"The rows lack the key's column {lacking[0]}.{hint}")
        return list(dict.fromkeys(found.values()))

    def new_fields(self, schema: pa.Schema, present: Collection[str]) -> list[pa.Field]:
        """Gives the columns to add to a table that has these. Raises without `addcolumns`."""
        new = [field for field in schema if same_name(field.name, present) is None]
        if new and not self.addcolumns:
            raise GraphferryError(
                f"The table has no column {new[0].name}.{suggestion(new[0].name, present)} To add "
                "new columns, set addcolumns in the destination, or give --add-columns."
            )
        return new
