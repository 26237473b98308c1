"""Spark's four save modes, for the destinations that support them all."""

from typing import Literal

from graph_core.errors import GraphferryError
from graphferry.migrations.platform_api import Destination, SaveMode


class SaveModeDestination(Destination):
    """A destination whose `savemode` is Append, Overwrite, ErrorIfExists or Ignore."""

    savemode: SaveMode = "Append"

    @property
    def effect(self) -> Literal["append", "replace", "upsert"]:
        return "replace" if self.savemode == "Overwrite" else "append"

    def skips_existing(self, what: str) -> bool:
        """Whether to write nothing, given that the table, path or collection already exists."""
        if self.savemode == "ErrorIfExists":
            raise GraphferryError(f"The {what} exists, and savemode is ErrorIfExists.")
        return self.savemode == "Ignore"
