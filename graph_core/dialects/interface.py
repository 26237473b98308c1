"""What every API dialect offers. Nothing outside a dialect asks which one it has."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

import msgspec

from graph_core.errors import RowError
from graph_core.exact_json import JsonObject
from graph_core.model.rows import Row
from graph_core.model.schema import Model, Schema

if TYPE_CHECKING:
    from graphql import DocumentNode, GraphQLSchema

Condition = JsonObject
"""A test on a model's rows, in Hasura's `where` syntax."""
Ids = dict[str, list[str]]
"""The ids of some rows, by model."""


@dataclass(frozen=True)
class Span:
    """A range of a scan, between two opaque positions that only the server can order."""

    after: str | None = None
    through: str | None = None


class Stamp(msgspec.Struct, frozen=True, gc=False):
    """One version of one row."""

    id: str
    changed_at: str | None


class Page(NamedTuple):
    """One page of a scan: its rows, their versions, and the position to resume from."""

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
        """Wraps a row in the structure of the query's reply, for a Nested record."""

    def pages(
        self, span: Span, since: datetime | None = None, *, stamps_only: bool = False
    ) -> Iterator[Page]: ...


@runtime_checkable
class Countable(Protocol):
    """A scan of which a part can be counted."""

    def condition(self, span: Span, since: datetime | None) -> Condition:
        """The condition, for `Graph.count`, that the rows of these pages meet."""


@runtime_checkable
class Trimmable(Protocol):
    """A scan that can do less work for a caller that only encodes its rows."""

    def trimmed(self, unused: Collection[str]) -> Scan:
        """A scan with the same signature, but no `unused` fields. A reference may be `Raw` JSON."""


@runtime_checkable
class Resumable(Protocol):
    """A scan of an API that cannot be asked what has changed, unless the user's query does so."""

    @property
    def resumes_unaided(self) -> bool:
        """An interrupted scan goes on from its position, even in a model with no cursor field."""


def signature_of(description: str) -> str:
    """Makes a `Scan.signature` from a text that says which rows and fields the scan gives."""
    return hashlib.sha256(description.encode()).hexdigest()[:12]


class Graph(Protocol):
    """A graph on a server: its schema, and how to read, write and delete its rows."""

    @property
    def identity(self) -> str:
        """A name that no other graph has. It holds no secret."""

    @property
    def instance(self) -> str:
        """Like `identity`, but differs between copies of a local file. Valid for one run only."""

    @property
    def schema(self) -> Schema: ...

    def check(self) -> None:
        """Raises unless the server answers, takes the key and has the graph."""

    def create(self) -> None: ...

    def close(self) -> None:
        """Makes every request fail, also those that other threads are waiting for."""

    def now(self) -> datetime:
        """The server's time, never ahead of it."""

    def exists(self, probes: Sequence[tuple[str, Condition]]) -> list[bool]:
        """For each model and condition, whether any row meets it."""

    def count(self, probes: Sequence[tuple[str, Condition]]) -> list[int | None]:
        """For each model and condition, how many rows a scan would give, in few requests.

        A count is None where the server or the role cannot count, refuses to, or times out.
        """

    def scan(
        self, model: Model, *, where: Condition | None = None, keys_only: bool = False
    ) -> Scan:
        """Plans a read of all that is needed to recreate the model's rows, phantoms included."""

    def scan_query(self, query: str) -> Scan:
        """Plans a user's query. Raises ConfigError if it is invalid or cannot be paginated."""

    def typed_query(self, query: str) -> "tuple[DocumentNode, GraphQLSchema]":
        """Returns a valid query, aliased as its rows are, and the GraphQL schema that types it."""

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
        """Deletes the rows that still meet `where` and are unreferenced. Returns the ids kept."""

    def commit(self) -> None:
        """Stores any staged changes. Called once, after a read that is known to have succeeded."""


@runtime_checkable
class Relational(Protocol):
    """A graph that can have plain models."""

    def write_together(self, rows: Sequence[Row]) -> None:
        """Like `write`, for rows of any plain models. They may refer to one another in cycles.

        Parents are never created: orphan rows are left out, and named in an OrphanRowsError.
        Raises RowConflictError, and writes nothing, if one conflicts with a stored row.
        """

    def delete_together(self, rows: Ids) -> Ids:
        """Like `delete_unreferenced`, for rows of any plain models."""

    def has_written(self, key: bytes) -> bool:
        """Whether this run wrote the row with this key token, under a key that is equal to it."""


@runtime_checkable
class Indexed(Protocol):
    """A graph that finds rows by the ids that its scans give, without reading the others."""

    def among(self, model: Model, ids: Sequence[str]) -> Condition:
        """The condition for the rows that have these ids."""

    def between(self, model: Model, after: str | None, through: str | None) -> Condition:
        """The condition for the ids past one and up to another, in the server's order."""

    def referring_to(self, model: Model, ids: Sequence[str]) -> list[tuple[str, Condition]]:
        """Models and conditions that, between them, match every row that refers to these."""


class Glimpse(NamedTuple):
    """A little of one model, to compare with an earlier glimpse."""

    rows: list[JsonObject]
    """The newest versions since a time. With no time or no cursor, one stub if it has any row."""
    counts: list[Any]
    """Of the rows since that time, and of all. Empty if the model cannot be counted."""


@runtime_checkable
class Watchable(Protocol):
    """A graph that shows in two requests whether it has changed."""

    def outline(self) -> object:
        """Asks the server for something that changes with its models and their fields."""

    def learn_from(self, other: Graph) -> None:
        """Shares the types and caches of the same graph, opened under the same outline."""

    def glance(
        self, models: Sequence[str], since: datetime | None, *, totals: bool
    ) -> list[Glimpse]:
        """Without `totals`, it does not count all rows, and so may not show a deletion."""


def warmed(graph: Graph, earlier: Graph | None) -> Graph:
    """Spares a newly opened graph the requests that `earlier` has made, where its dialect can."""
    if earlier and isinstance(graph, Watchable):
        graph.learn_from(earlier)
    return graph


@runtime_checkable
class Constrained(Protocol):
    """A graph that enforces unique values, and so may raise RowConflictError."""

    def replace_together(self, rows: Sequence[Row], stale: Ids) -> None:
        """Deletes the stale rows and writes the others, all or nothing, in a single step.

        So the rows may take one another's unique values, or those of the stale rows.
        """


@runtime_checkable
class Restricted(Protocol):
    """A graph that may hide a part of itself from this key, and not say which."""

    def restriction(self) -> str | None:
        """Tells the user what a read may lack. None if this key is shown everything."""


def restriction_of(graph: object) -> str | None:
    return graph.restriction() if isinstance(graph, Restricted) else None


@runtime_checkable
class Mutable(Protocol):
    """An API that is written only through the user's own mutations."""

    def graphql_schema(self) -> "GraphQLSchema": ...

    def mutate(self, request: JsonObject, *, repeatable: bool) -> Any:
        """Returns the whole reply. Unless `repeatable`, it retries only what has not run."""


class Refusal(NamedTuple):
    """A row that a staged graph cannot store, and the reason."""

    model: str
    row: JsonObject
    error: RowError


@runtime_checkable
class Staged(Protocol):
    """A graph that holds writes and deletions back until `commit`."""

    def refusals(self) -> Iterator[Refusal]:
        """Yields the rows that `write` accepted but that, with all rows known, cannot be stored."""
