"""Reads a connection page by page, following its cursors."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from graph_core.dialects.faros_v1.avro_values import iso
from graph_core.dialects.faros_v1.conditions import changed_since
from graph_core.dialects.faros_v1.query_tree import printed_arguments
from graph_core.dialects.interface import Page, Span, Stamp, signature_of
from graph_core.errors import ServerError
from graph_core.exact_json import JsonObject
from graph_core.http.graphql_client import GraphQLClient
from graph_core.http.request_size import RequestSize

# Aliases that a user's query will not have.
_ID, _METADATA = "_ferryId", "_ferryMetadata"

ToRow = Callable[[JsonObject], JsonObject | None]
"""Turns a node into a row, or into None to skip it."""


def at_path(path: tuple[str, ...], rest: str) -> str:
    """Builds the query text that leads down to a connection, with `rest` after its name."""
    return " { ".join(path) + rest + " }" * (len(path) - 1)


def edges_in(data: Any, path: tuple[str, ...]) -> list[JsonObject]:
    """Returns the edges of the connection at a path. A missing list is an error, not empty."""
    for name in path:
        data = data.get(name) if type(data) is dict else None
    match data:
        case {"edges": [], "pageInfo": {"hasNextPage": True}}:
            raise ServerError("The server sent an empty page, yet says that more follow.")
        case {"edges": list(edges)}:
            return edges
    raise ServerError(f"The server's reply has no list of rows for {'.'.join(path)}.")


@dataclass(frozen=True)
class CursorScan:
    """The `Scan` of one Relay connection."""

    client: GraphQLClient
    size: RequestSize
    model: str
    path: tuple[str, ...]
    """The fields that lead from the root of a query to the model's connection."""
    selection: str
    filter: JsonObject
    to_row: ToRow
    nested: Callable[[JsonObject], JsonObject]
    limit: int | None = None

    @property
    def is_limited(self) -> bool:
        return self.limit is not None

    @property
    def signature(self) -> str:
        return signature_of(f"{self.path} {self.selection} {self.filter}")

    def pages(
        self, span: Span, since: datetime | None = None, *, stamps_only: bool = False
    ) -> Iterator[Page]:
        assert span.through is None, "a cursor is known only once its page has been read"
        query = self._query(since, "" if stamps_only else self.selection)
        cursor, remaining = span.after, self.limit
        passed = {cursor}
        while remaining != 0:
            # Only an empty page is the end: with pages capped, hasNextPage can be wrongly false.
            if not (edges := self.size.fit(partial(self._fetch, query, cursor), remaining)):
                return
            if not passed.isdisjoint(edge["cursor"] for edge in edges):
                raise ServerError("The server sent the same page again instead of the next one.")
            cursor = str(edges[-1]["cursor"])
            passed.add(cursor)
            if remaining is not None:
                remaining -= len(edges)
            page = Page([], [], cursor)
            for node in (edge["node"] for edge in edges):
                stamp = _stamp(node.pop(_ID), node.pop(_METADATA))
                if (row := node if stamps_only else self.to_row(node)) is not None:
                    page.rows.append(row)
                    page.stamps.append(stamp)
            yield page

    def _query(self, since: datetime | None, selection: str) -> str:
        chosen = changed_since(since, self.filter) if since else self.filter
        arguments = printed_arguments({"filter": chosen} if chosen else {})[1:-1]
        node = f"{selection} {_ID}: id {_METADATA}: metadata {{ refreshedAt }}"
        page = (
            f"(first: $size, after: $cursor {arguments})"
            f" {{ pageInfo {{ hasNextPage }} edges {{ cursor node {{ {node} }} }} }}"
        )
        return f"query read($size: Int, $cursor: Cursor) {{ {at_path(self.path, page)} }}"

    def _fetch(self, query: str, cursor: str | None, size: int) -> list[JsonObject]:
        variables = {"size": size} if cursor is None else {"size": size, "cursor": cursor}
        edges = edges_in(self.client.execute(query, variables, can_shrink=size > 1), self.path)
        if len(edges) > size or not all(map(_is_edge, edges)):
            raise ServerError("The server sent a page that is not the one asked for.")
        return edges


def _is_edge(edge: Any) -> bool:
    match edge:
        case {"cursor": str(), "node": dict(node)}:
            return type(node.get(_ID)) is str and type(node.get(_METADATA)) is dict
    return False


def _stamp(node_id: str, metadata: JsonObject) -> Stamp:
    changed = metadata.get("refreshedAt")
    try:
        return Stamp(node_id, None if changed is None else iso(int(changed)))
    except (ValueError, OverflowError):
        raise ServerError("The server sent a refreshedAt that is not in milliseconds.") from None
