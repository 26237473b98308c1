"""What every API dialect offers. Nothing outside a dialect asks which one it has."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Protocol, runtime_checkable

from graphql import DocumentNode, GraphQLSchema

from graph_core.errors import RowError
from graph_core.exact_json import JsonObject
from graph_core.model.rows import Row
from graph_core.model.schema import Model, Schema

Condition = JsonObject
"""A test on a model's rows, in Hasura's `where` syntax."""
Ids = dict[str, list[str]]
"""The ids of some rows, by model."""


@dataclass(frozen=True)
class Span:
    """A stretch of a scan, between positions that only the server can order."""

    after: str | None = None
    through: str | None = None


class Stamp(NamedTuple):
    """One version of one row."""

    id: str
    changed_at: str | None


class Page(NamedTuple):
    rows: list[JsonObject]
    stamps: list[Stamp]
    position: str
    forecast: int = 0
    """Roughly how many rows the span has left, where the dialect can tell."""
    cuts: Sequence[str] = ()
    """Positions that divide those rows evenly, so that the parts can be read side by side."""


class Scan(Protocol):
    """A planned read of one model."""

    @property
    def model(self) -> str: ...

    @property
    def signature(self) -> str:
        """Changes whenever the scan would give other rows or other fields."""

    @property
    def is_limited(self) -> bool:
        """Stops after a number of rows, so it can neither resume nor keep a cursor."""

    def nested(self, row: JsonObject) -> JsonObject:
        """The row where the query's own reply has it."""

    def pages(
        self, span: Span, since: datetime | None = None, *, stamps_only: bool = False
    ) -> Iterator[Page]: ...


def signature_of(description: str) -> str:
    """Makes a `Scan.signature` from a text that says which rows and fields the scan gives."""
    return hashlib.sha256(description.encode()).hexdigest()[:12]


class Graph(Protocol):
    @property
    def identity(self) -> str:
        """Tells this graph from every other. Holds no secret."""

    @property
    def instance(self) -> str:
        """Also tells a local graph from a duplicate of its file, but may not outlast the run."""

    @property
    def schema(self) -> Schema: ...

    def check(self) -> None:
        """Raises unless the server answers, takes the key and has the graph."""

    def create(self) -> None: ...

    def now(self) -> datetime:
        """The server's time, never ahead of it."""

    def exists(self, probes: Sequence[tuple[str, Condition]]) -> list[bool]:
        """For each model and condition, whether any row meets it."""

    def scan(
        self, model: Model, *, where: Condition | None = None, keys_only: bool = False
    ) -> Scan:
        """All that it takes to recreate the rows, phantoms included."""

    def scan_query(self, query: str) -> Scan:
        """A user's query. Raises ConfigError if it is invalid or cannot be paginated."""

    def typed_query(self, query: str) -> tuple[DocumentNode, GraphQLSchema]:
        """A valid query, under the names that its rows have, and the types of its fields."""

    def check_writable(self, models: Collection[str], *, deletes: bool = False) -> None:
        """Raises ConfigError if these models could not be written exactly, as far as is known."""

    def write(self, model: Model, rows: Sequence[Row]) -> str | None:
        """Upserts the rows, creating what they refer to, and returns a time stamped on them.

        Raises RowError if one is at fault; others may then have been written.
        """

    def delete(self, model: Model, where: Condition, *, most: int) -> int:
        """Deletes the matching rows and counts them.

        Raises RowError, and deletes nothing, if over `most` match or others refer to one.
        """

    def delete_unreferenced(self, model: Model, ids: Sequence[str], where: Condition) -> list[str]:
        """Deletes those that still meet `where` and that nothing refers to; returns the rest."""

    def commit(self) -> None:
        """Called once, after a read that is known to have ended well."""


@runtime_checkable
class Relational(Protocol):
    """A graph that can have plain models."""

    def write_together(self, rows: Sequence[Row]) -> None:
        """Like `write`, for rows of any plain models. They may refer to one another in circles.

        Parents are never made up: the rows that lack one are left out, and named in an EarlyError.
        Raises BlockedError, and writes nothing, if a stored row is in the way of one.
        """

    def delete_together(self, rows: Ids) -> Ids:
        """Like `delete_unreferenced`, for rows of any plain models."""

    def has_written(self, key: bytes) -> bool:
        """Whether a write has gone to the row with this key's token, under another spelling."""


@runtime_checkable
class Constrained(Protocol):
    """A graph that enforces unique values, and so may raise BlockedError."""

    def replace_together(self, rows: Sequence[Row], stale: Ids) -> None:
        """Deletes the stale rows and writes the others, all or nothing, in a single step.

        So the rows may take one another's unique values, or those of the stale rows.
        """


class Refusal(NamedTuple):
    model: str
    row: JsonObject
    error: RowError


@runtime_checkable
class Staged(Protocol):
    """A graph that only notes writes and deletions, and stores none of them before `commit`."""

    def refusals(self) -> Iterator[Refusal]:
        """The rows that `write` took, but that turn out to have no place now that all are known."""
