"""Says, by their origins, which rows a pruning run may delete."""

from collections.abc import Collection
from dataclasses import dataclass

from graph_core.dialects.interface import Condition
from graph_core.exact_json import JsonObject
from graph_core.model.schema import ORIGIN, Model


@dataclass(frozen=True)
class Scope:
    """The rows that may be deleted."""

    origin: str | None = None
    """Without one, rows of any origin, and phantoms."""
    kept_origins: Collection[str] = ()

    @property
    def where(self) -> Condition:
        return {} if self.origin is None else {ORIGIN: {"_eq": self.origin}}

    def has(self, origin: str | None) -> bool:
        return self.origin in (None, origin) and origin not in self.kept_origins

    def guard(self, model: Model, origin: str | None) -> Condition:
        """The condition that a row must still meet to be deleted: that its origin is unchanged.

        Not every dialect can test `_nin`.
        """
        if not (self.kept_origins and _has_origins(model)):
            return self.where
        return {ORIGIN: {"_is_null": True} if origin is None else {"_eq": origin}}


def _has_origins(model: Model) -> bool:
    return ORIGIN in model.fields and not model.is_plain


def origin_of(model: Model, row: JsonObject) -> str | None:
    return row.get(ORIGIN) if _has_origins(model) else None
