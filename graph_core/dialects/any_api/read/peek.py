"""Asks many lists at once whether they have rows, or how many."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from graph_core.dialects.any_api.api import Api
from graph_core.dialects.any_api.plan.rewriter import Request, total_field, within_fields
from graph_core.dialects.any_api.plan.rows import Rows
from graph_core.dialects.any_api.plan.selection import HELPER, Selected
from graph_core.dialects.any_api.read.routes import follow, selection
from graph_core.errors import OverloadError
from graph_core.http.client import StatusError
from graph_core.http.graphql_client import RefusalError

_LISTS_PER_REQUEST = 50


def empty_lists(api: Api, queries: Sequence[Rows]) -> Iterator[Rows]:
    """Yields the queries that are sure to have no row. In any doubt, the read will tell."""

    def first_row(main: Selected) -> str:
        if not main.paging:
            return "__typename"
        parts = [within_fields(main.holders[:1], "__typename"), total_field(main)]
        return " ".join(filter(None, [*parts, "pageInfo { hasNextPage }" * main.paging.is_relay]))

    lists = [rows for rows in queries if rows.main.paging or rows.main.is_list]
    for rows, value in zip(lists, _ask(api, lists, first_row), strict=True):
        if type(value) is dict:
            is_last = not (value.pop("pageInfo", None) or {}).get("hasNextPage")
            if is_last and value[rows.main.holders[0].alias] == [] and not any(value.values()):
                yield rows
        elif value == []:
            yield rows


def totals(api: Api, queries: Sequence[Rows]) -> list[int | None]:
    counted = [rows for rows in queries if rows.main.paging and total_field(rows.main)]
    replies = _ask(api, counted, lambda main: f"total: {total_field(main)}")
    found = {
        rows: str(value and value["total"]) for rows, value in zip(counted, replies, strict=True)
    }
    return [int(found[rows]) if found.get(rows, "").isdigit() else None for rows in queries]


def _ask(api: Api, queries: Sequence[Rows], inside: Callable[[Selected], str]) -> Iterator[Any]:
    """Yields a page of one row for each query, or None where the server refuses."""
    for start in range(0, len(queries), _LISTS_PER_REQUEST):
        some = queries[start : start + _LISTS_PER_REQUEST]
        # Only a user's query has variables, and that one comes alone.
        request = Request(some[0].query, 1)
        asked = [(tuple(r.spine[:-1]), r.main, f"{HELPER}{n}") for n, r in enumerate(some)]
        parts = [
            selection(request, route, main, f"{request.call(main, 1)} {{ {inside(main)} }}", alias)
            for route, main, alias in asked
        ]
        try:
            data = api.query(*request.finish(" ".join(parts)), can_shrink=True)
        except (RefusalError, StatusError, OverloadError):
            data = {}
        yield from (follow(data, *one) for one in asked)
