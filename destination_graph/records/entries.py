"""Splits a record's data into entries: rows, and operations on rows."""

from collections.abc import Container
from typing import Any, Literal

import msgspec

from graph_core import exact_json
from graph_core.airbyte.messages import OPERATIONS
from graph_core.errors import RowError
from graph_core.exact_json import JsonObject
from graph_core.model.schema import IS_PHANTOM, ORIGIN, Schema
from graph_core.model.values import kind_of

WITHHELD = "(withheld by the mask)"
COPY_AGAIN = "Copy the row from its source again."

Effect = Literal["inserted", "updated", "unchanged"]


class Entry(msgspec.Struct, gc=False):
    """One row or operation, as JSON that has not yet been validated against the schema."""

    model: str
    operation: str
    """One of OPERATIONS, or empty for a plain row."""
    body: JsonObject
    stream: str = ""
    place: str = ""
    """Where in the input it came from, for errors."""
    has_foreign_id: bool = False
    """Its `where` holds an id of the source graph, with no key to stand in for it."""
    masked_by: str = ""
    """The fingerprint of the mask that has been applied to it."""
    fault: str = ""
    """Why it is invalid, if masking has hidden the reason."""
    effect: Effect | None = None
    """In a mirror, what writing it does to the destination."""

    @property
    def name(self) -> str:
        return f"{self.model}__{self.operation}" if self.operation else self.model

    @property
    def row(self) -> JsonObject | None:
        """The whole row that this entry writes, if it writes one."""
        if not self.operation:
            return self.body
        data = self.body.get("data")
        return data if self.operation == "Upsert" and type(data) is dict else None

    def describe(self, schema: Schema) -> str:
        """Names the entry for an error: its model, and its key or condition."""
        model, row = schema.models.get(self.model), self.row
        if model and row:
            known_by = {name: row[name] for name in model.key if name in row}
        else:
            known_by = self.body.get("where") or {}
        shown = exact_json.encode(known_by).decode()
        return f"{self.name} {shown[:300]}{'…' * (len(shown) > 300)}" if known_by else self.name


def is_phantom(row: JsonObject) -> bool:
    return row.get(IS_PHANTOM) is True and row.get(ORIGIN) is None


def entries_in(data: Any, models: Container[str] = ()) -> list[Entry]:
    """Finds the entries in `{M: row}` (Flat), `{M: [row, …]}` (Nested) or `{id, record: {M: row}}`.

    `models` are the names that mean a model, even if they look like something else.
    """
    is_wrapped = type(data) is dict and "record" in data and data.keys() <= {"id", "record"}
    if is_wrapped and "record" not in models:
        data = data["record"]
    if type(data) is not dict:
        raise RowError(f"Expected an object with a model's name as its key, found {kind_of(data)}.")
    if len(data) != 1:
        found = ", ".join(list(data)[:5]) or "none"
        raise RowError(f"Expected an object with one key, a model's name; its keys are {found}.")
    [(name, held)] = data.items()
    # Faros's feeds keep their own state among their rows.
    if name == "state" and name not in models:
        return []
    model, has_suffix, operation = name.rpartition("__")
    if not has_suffix or name in models:
        model, operation = name, ""
    elif operation not in OPERATIONS:
        raise RowError(f"{name} is not an operation. The operations are {', '.join(OPERATIONS)}.")
    bodies = held if type(held) is list else [held]
    for body in bodies:
        if type(body) is not dict:
            raise RowError(f"{name} must hold an object, not {kind_of(body)}.")
    return [Entry(model, operation, body) for body in bodies]


def sole_entry(data: Any) -> Entry | None:
    """The entry in data of any shape, or None unless it holds exactly one."""
    try:
        entries = entries_in(data)
    except RowError:
        return None
    return entries[0] if len(entries) == 1 else None
