"""Reads the lists inside a page's rows to their ends, many to a request."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from typing import Any

from graph_core.dialects.any_api.api import Api
from graph_core.dialects.any_api.plan.rewriter import (
    NODE_ID,
    TYPE,
    Position,
    Request,
    largest_size,
    page_size,
)
from graph_core.dialects.any_api.plan.selection import HELPER, Selected
from graph_core.dialects.any_api.read.pager import Bookmark, Pager, counts_rows
from graph_core.dialects.any_api.read.replies import Fetched, identified, objects_in, page_in
from graph_core.dialects.any_api.read.routes import ById, ByPlace, Route, follow, key_of, selection
from graph_core.dialects.any_api.read.single_pages import check_single_pages
from graph_core.dialects.nested_lists import PROBE
from graph_core.errors import ServerError
from graph_core.exact_json import JsonObject
from graph_core.http.request_size import RequestSize

_LISTS_PER_REQUEST = 50


@dataclass
class _Unfinished:
    pager: Pager
    route: Route
    lists: dict[str, list[Any]]
    """The lists in the row, which grow with each page."""


class NestedLists:
    """Completes the lists inside objects, in place, and takes the helpers out."""

    def __init__(self, api: Api, *, totals: bool) -> None:
        self._api, self._totals = api, totals
        self._unfinished = defaultdict[Selected, list[_Unfinished]](list)
        self._sizes: dict[Selected, RequestSize] = {}

    def enter(
        self, listed: Selected, page: Fetched, kept: list[int], route: Route | None, start: Position
    ) -> None:
        """Looks for unfinished lists in some rows of a page that began at `start`."""
        objects = objects_in(listed, page)
        for index in kept:
            row = objects[index]
            place = _place(listed, page, index, row, route, start) if row else None
            for holder in listed.holders or [listed]:
                item = page.lists[holder.alias][index]
                if holder.name != "edges" or holder is listed:
                    self._visit(holder, item, place)
                elif item:
                    self._visit_edge(holder, item, place)

    def finish(self) -> None:
        while self._unfinished:
            listed = next(iter(self._unfinished))
            waiting = self._unfinished.pop(listed)
            most = max(largest_size(listed), _LISTS_PER_REQUEST)
            size = self._sizes.setdefault(listed, RequestSize(most))
            while waiting:
                for job, value, asked in size.fit(partial(self._fetch, listed, waiting)):
                    waiting.pop()
                    self._continue(listed, job, value, asked)

    def _visit_edge(self, edges: Selected, edge: JsonObject, place: Route | None) -> None:
        for child in edges.children:
            if child.name == "node":
                self._visit(child, edge.get(child.alias), place)
            elif child.has_paging:
                self._visit_field(child, edge, None)

    def _visit(self, selected: Selected, value: Any, route: Route | None) -> None:
        if type(value) is list:
            for item in value:
                self._visit(selected, item, None)
        if type(value) is not dict:
            return
        typename, node_id = value.get(TYPE), value.get(NODE_ID)
        for alias in [alias for alias in value if alias.startswith(HELPER) and PROBE not in alias]:
            del value[alias]
        for child in selected.children_of(typename):
            if child.has_paging:
                self._visit_field(child, value, route if node_id is None else (ById(node_id),))

    def _visit_field(self, child: Selected, parent: JsonObject, route: Route | None) -> None:
        value, probe = parent.get(child.alias), parent.pop(PROBE + child.alias, None)
        if not child.paging or value is None:
            self._visit(child, value, None if route is None else (*route, child))
            return
        page = page_in(child, value, 0)
        if probe and child.holders:
            probe = probe[child.holders[0].alias]
        goes_on = page.has_next or len(probe or ()) >= page.length > 0
        is_cut = goes_on or page.length < (page.total or 0)
        if not is_cut or (child.limit is not None and page.length >= child.limit):
            self.enter(child, page, list(range(page.length)), route, None)
            return
        if route is None:
            raise ServerError(
                f"{child} has more than the {page.length:,} rows that came with its parent, and "
                "there is no way to ask for the rest: that takes a root field node(id:), or a "
                "parent with a key in a paged list. Read that list with a query of its own, or "
                "raise its page size."
            )
        pager = Pager(child, child.items[-1].key, Bookmark())
        job = _Unfinished(pager, route, page.lists)
        page = page._replace(lists={alias: items[:] for alias, items in page.lists.items()})
        for items in job.lists.values():
            items.clear()
        self._take(child, job, page)

    def _fetch(
        self, listed: Selected, waiting: list[_Unfinished], cap: int
    ) -> list[tuple[_Unfinished, Any, int]]:
        """Asks for the next page of the last lists that wait."""
        jobs = waiting[: -min(cap, _LISTS_PER_REQUEST) - 1 : -1]
        request = Request(listed.query, cap, totals=self._totals)
        overlaps = any(job.pager.overlaps for job in jobs)
        size = min(max(page_size(listed), 1 + overlaps), cap)
        total = any(job.pager.start is None for job in jobs)
        page = request.page(listed, total=total, cursors=overlaps)
        parts = []
        for number, job in enumerate(jobs):
            call = f"{request.call(listed, size, job.pager.start)} {{ ...{HELPER} }}"
            parts.append(selection(request, job.route, listed, call, f"{HELPER}{number}"))
        fragment = f"fragment {HELPER} on {listed.kind} {{ {page} }}"
        data = self._api.query(*request.finish(" ".join(parts), fragment), can_shrink=cap > 1)
        return [
            (j, follow(data, j.route, listed, f"{HELPER}{n}"), size) for n, j in enumerate(jobs)
        ]

    def _continue(self, listed: Selected, job: _Unfinished, value: Any, asked: int) -> None:
        if value is None:
            raise ServerError(
                f"The rest of {listed} cannot be read, because the server no longer finds its "
                f"{listed.owner}. If that has just been deleted or moved, run the copy again."
            )
        check_single_pages(listed, value)
        self._take(listed, job, page_in(listed, value, asked))

    def _take(self, listed: Selected, job: _Unfinished, page: Fetched) -> None:
        start, nulls = job.pager.start, job.pager.nulls
        page = identified(listed, page, by_edge=True)
        kept = job.pager.take(page)
        if not job.pager.is_done:
            self._unfinished[listed].append(job)
        gaps = [i for i, identity in enumerate(page.identities) if not identity]
        kept = sorted(kept + gaps[len(gaps) - max(job.pager.nulls - nulls, 0) :])
        self.enter(listed, page, kept, job.route, start)
        for alias, items in job.lists.items():
            items += [page.lists[alias][index] for index in kept]


def _place(
    listed: Selected, page: Fetched, index: int, row: Any, route: Route | None, start: Position
) -> Route | None:
    """The route to a row through its position, if it can be told from a row that replaces it."""
    if route is not None and not (listed.is_list or listed.holders):
        return *route, listed
    if route is None or not listed.paging or not (page.cursors or not listed.paging.is_relay):
        return None
    cursors = page.cursors or []
    if index:
        start = cursors[index - 1] if listed.paging.is_relay else int(start or 0) + index
    if not listed.items[-1].key and (not cursors or counts_rows(cursors[index])):
        return None
    return *route, ByPlace(listed, start, key_of(listed, row, cursors[index : index + 1]))
