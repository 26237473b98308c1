"""Builds and runs our own V1 queries: whole rows, rows by key, and tests for existence."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

from graph_core.dialects.faros_v1.conditions import Matcher
from graph_core.dialects.faros_v1.paging import CursorScan, ToRow, at_path, edges_in
from graph_core.dialects.faros_v1.query_tree import nested_under, printed_arguments
from graph_core.dialects.faros_v1.schema import V1Schema
from graph_core.dialects.interface import Condition, Span
from graph_core.errors import ServerError
from graph_core.exact_json import JsonObject
from graph_core.http.graphql_client import GraphQLClient
from graph_core.http.request_size import RequestSize
from graph_core.model.schema import IS_PHANTOM, ORIGIN, Model

_FIELDS_PER_REQUEST = 100


class Reader:
    """Reads a V1 graph's rows with generated queries."""

    def __init__(self, client: GraphQLClient, v1: V1Schema, page_size: int) -> None:
        self._client, self._v1, self._page_size = client, v1, page_size
        self._size = RequestSize(_FIELDS_PER_REQUEST)

    def scan(self, model: Model, where: Condition, *, keys_only: bool) -> CursorScan:
        matcher = Matcher(self._v1, model, where)

        def finish(row: JsonObject) -> JsonObject | None:
            if matcher.names and not matcher.matches(self._as_entry(model, row, matcher.names)):
                return None
            if keys_only:
                return {name: row[name] for name in model.key}
            return self._v1.with_iso_times(model, row)

        names = matcher.names if keys_only else model.data_names()
        return self._scan(model, names, matcher.filter, finish)

    def rows(self, model: Model, names: Iterable[str]) -> Iterator[JsonObject]:
        """Yields every row's key, origin and named fields, in entry form."""
        wanted = {*model.key, *names}
        return chain.from_iterable(self._entry_pages(model, wanted, {}))

    def find(self, model: Model, keys: Sequence[JsonObject]) -> list[JsonObject | None]:
        """Fetches the row for each key, in entry form, or None. A phantom has no origin."""
        return list(chain.from_iterable(self._size.each(keys, partial(self._find, model))))

    def exists(self, probes: Sequence[tuple[str, Condition]]) -> list[bool]:
        models = self._v1.schema.models
        matchers = [(name, Matcher(self._v1, models[name], where)) for name, where in probes]
        asked = {(name, printed_arguments(p.filter)): (name, p.filter) for name, p in matchers}
        found = chain.from_iterable(self._size.each(list(asked.values()), self._probe))
        has_rows = dict(zip(asked, found, strict=True))
        # What the server cannot test takes a scan, and one serves all the tests on a model.
        unmet = defaultdict[tuple[str, str], set[Matcher]](set)
        for name, matcher in matchers:
            unmet[name, printed_arguments(matcher.filter)].add(matcher)
        for rows, waiting in unmet.items():
            if has_rows[rows]:
                self._remove_matched(models[rows[0]], asked[rows][1], waiting)
        return [p not in unmet[name, printed_arguments(p.filter)] for name, p in matchers]

    def _remove_matched(self, model: Model, chosen: JsonObject, waiting: set[Matcher]) -> None:
        """Scans the model, and removes from `waiting` each matcher that a row matches."""
        waiting -= {p for p in waiting if not (p.names or p.is_impossible)}
        names = {name for matcher in waiting for name in matcher.names}
        pages = self._entry_pages(model, names, chosen)
        while waiting and (rows := next(pages, None)):
            waiting -= {matcher for matcher in waiting if any(map(matcher.matches, rows))}

    def _probe(self, probes: Sequence[tuple[str, JsonObject]]) -> list[bool]:
        paths, roots = [], []
        for place, (model, chosen) in enumerate(probes):
            path = self._v1.paths[model]
            arguments = printed_arguments({"first": 1} | ({"filter": chosen} if chosen else {}))
            roots.append(f"p{place}: {at_path(path, arguments + ' { edges { cursor } }')}")
            paths.append((f"p{place}", *path[1:]))
        query = f"query exists {{ {' '.join(roots)} }}"
        data = self._client.execute(query, can_shrink=len(probes) > 1)
        return [bool(edges_in(data, path)) for path in paths]

    def _find(self, model: Model, keys: Sequence[JsonObject]) -> list[JsonObject | None]:
        node_id = partial(self._v1.entries.node_id, model.name)
        ids = {f"n{place}": node_id(key) for place, key in enumerate(keys)}
        names = model.data_names()
        query = (
            f"query find({' '.join(f'${n}: ID!' for n in ids)}) {{"
            f" {' '.join(f'{n}: node(id: ${n}) {{ ...Row }}' for n in ids)} }}"
            f" fragment Row on {model.name} {{ {self._selection(model, names)} }}"
        )
        data = self._client.execute(query, ids, can_shrink=len(keys) > 1)
        if data.keys() != ids.keys():
            raise ServerError("The server did not answer for every row that it was asked about.")
        return [data[n] and self._as_entry(model, self._row(model, data[n]), names) for n in ids]

    def _entry_pages(self, model: Model, names: set[str], chosen: JsonObject) -> Iterator[Any]:
        scan = self._scan(model, names, chosen, lambda row: self._as_entry(model, row, names))
        return (page.rows for page in scan.pages(Span()))

    def _scan(
        self, model: Model, names: Iterable[str], chosen: JsonObject, finish: ToRow
    ) -> CursorScan:
        def to_row(node: JsonObject) -> JsonObject | None:
            return finish(self._row(model, node))

        path, size = self._v1.paths[model.name], RequestSize(self._page_size)
        selection, nested = self._selection(model, names), partial(nested_under, (*path, "nodes"))
        return CursorScan(self._client, size, model.name, path, selection, chosen, to_row, nested)

    def _selection(self, model: Model, names: Iterable[str]) -> str:
        """Builds the selection of some fields. The key is left out, since the id holds it."""
        wanted = set(names) - {ORIGIN, *model.key}
        fields = (self._v1.selection(model, n) for n in model.data_names() if n in wanted)
        return f"id {' '.join(fields)} metadata {{ origin isPhantom }}"

    def _row(self, model: Model, node: JsonObject) -> JsonObject:
        """Converts a node to a row: ids become keys, and the origin moves to where V2 has it."""
        metadata = node.pop("metadata")
        for name, reference in model.references.items():
            if target := node.get(name):
                node[name] = self._key(reference.model, target["id"], f"{model.name}.{name}")
        key = self._key(model.name, node["id"], model.name) if model.key else {}
        is_phantom = bool(metadata[IS_PHANTOM])
        origin = None if is_phantom else metadata[ORIGIN]
        return node | key | {ORIGIN: origin, IS_PHANTOM: is_phantom}

    def _key(self, model: str, node_id: Any, where: str) -> JsonObject:
        try:
            return self._v1.entries.key_in(model, node_id)
        except ValueError as error:
            raise ServerError(
                f"An id in {where} does not fit the graph's entry schema: {error}."
            ) from None

    def _as_entry(self, model: Model, row: JsonObject, names: Iterable[str]) -> JsonObject:
        writable = self._v1.entries.fields(model.name)
        given = {name: row[name] for name in names if name in row and name != ORIGIN}
        to_convert = {name: value for name, value in given.items() if name in writable}
        return given | self._v1.values.of(model.name, to_convert) | {ORIGIN: row[ORIGIN]}
