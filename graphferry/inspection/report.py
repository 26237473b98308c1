"""What `inspect` has found. Its members are those of the command's JSON."""

from dataclasses import asdict, dataclass, field

from graph_core.exact_json import JsonObject
from graphferry.json_text import to_json


@dataclass(frozen=True)
class Link:
    """A reference or a foreign key."""

    fields: list[str]
    model: str
    """The model at the other end. In `referrers`, that is the one with these fields."""


@dataclass(frozen=True)
class FieldReport:
    """A field's type, such as `String` or `[Int]`. A reference has that of its model."""

    type: str
    required: bool = False
    generated: bool = False


@dataclass(frozen=True)
class ModelReport:
    """One model's size and shape."""

    rows: int | None
    """With phantoms. None if it has rows, and the server does not count them."""
    key: list[str]
    fields: dict[str, FieldReport]
    references: list[Link]
    referrers: list[Link]
    first_rows: list[JsonObject]
    """As a copy reads them, with references as keys. A model with no key has none."""


@dataclass(frozen=True, kw_only=True)
class InspectReport:
    """The models that have rows, or the one that was asked for."""

    version: int = 1
    models: dict[str, ModelReport]
    empty: list[str]
    """The models that were looked at, and have no rows."""
    views: list[str]
    unreadable: dict[str, str] = field(default_factory=dict)
    """What an API lists in a way that only a query can read, each with the reason."""
    left_out: list[str] = field(default_factory=list)
    """The types and fields of an API that none of its lists gives."""
    restriction: str | None = None
    """Why the key may see only a part of the graph."""

    def to_json(self) -> str:
        return to_json(asdict(self), indent=True)
