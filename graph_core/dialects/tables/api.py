"""One server's tables, and how to ask it for their rows."""

from collections.abc import Callable, Iterator, Sequence

from graph_core.dialects.interface import Condition
from graph_core.dialects.tables.bindings import Binding
from graph_core.dialects.tables.conditions import server_condition
from graph_core.errors import ServerError
from graph_core.exact_json import JsonObject
from graph_core.http.graphql_client import GraphQLClient, rows_at
from graph_core.model.schema import Schema

COUNT = ") { aggregate { count } }"
_ROWS_PER_LOOKUP = 1000

Upsert = Callable[[str, list[JsonObject], list[str], Condition | None, Sequence[str]], JsonObject]
"""`Api.upsert`, or a function that does the same through SQL."""


class Api:
    """The queries and mutations that a Hasura-style server has for its tables."""

    def __init__(self, client: GraphQLClient, schema: Schema, bindings: dict[str, Binding]) -> None:
        self.client, self.schema, self.bindings = client, schema, bindings

    def where(self, model: str, condition: Condition) -> Condition:
        """Rewrites a condition in the server's own names, and in a form that it cannot misread."""
        return server_condition(self.bindings, self.bindings[model], condition)

    def upsert(
        self,
        model: str,
        rows: list[JsonObject],
        update: list[str],
        only: Condition | None = None,
        returning: Sequence[str] = (),
    ) -> JsonObject:
        """Inserts rows into a Faros graph. Where one exists and meets `only`, sets `update`."""
        selection = f"returning {{ {' '.join(returning)} }}" if returning else ""
        mutation = (
            f"mutation write($rows: [{model}_insert_input!]!, $conflict: {model}_on_conflict!) {{"
            f" insert_{model}(objects: $rows, on_conflict: $conflict)"
            f" {{ affected_rows {selection} }} }}"
        )
        conflict = {"constraint": f"{model}_pkey", "update_columns": update}
        variables = {"rows": rows, "conflict": conflict | ({"where": only} if only else {})}
        data = self.client.execute(mutation, variables, can_shrink=len(rows) > 1)
        return data.get(f"insert_{model}") or {}

    def select_each(
        self, label: str, selects: list[tuple[str, Condition, str]], *, most: int, can_shrink: bool
    ) -> list[list[JsonObject]]:
        """Reads up to `most` rows for each model, condition and selection, in one request."""
        roots = [
            (model, where, self.bindings[model].select, f", limit: {most}) {{ {fields} }}")
            for model, where, fields in selects
        ]
        data = self.ask_each(label, roots, can_shrink=can_shrink)
        return [rows_at(data, f"p{place}") for place in range(len(roots))]

    def count_each(self, probes: Sequence[tuple[str, Condition]]) -> list[int]:
        """Counts the rows for each model and condition, in one request."""
        roots = [
            (model, where, str(self.bindings[model].aggregate), COUNT) for model, where in probes
        ]
        data = self.ask_each("count", roots, can_shrink=True)
        try:
            # Hasura can be set to send large numbers as text.
            return [int(data[f"p{place}"]["aggregate"]["count"]) for place in range(len(roots))]
        except (KeyError, TypeError, ValueError):
            raise ServerError("The server's reply lacks a count that was asked for.") from None

    def ask_each(
        self, label: str, roots: list[tuple[str, Condition, str, str]], *, can_shrink: bool
    ) -> JsonObject:
        """Queries root fields as `p0`, `p1`…, each with the text that follows its `where`."""
        declared, fields, variables = [], [], {}
        for place, (model, where, root, rest) in enumerate(roots):
            name = f"p{place}"
            if where:  # Most have none, and a variable is the slower half of each to parse.
                declared.append(f"${name}: {self.bindings[model].where_type}!")
                variables[name] = self.where(model, where)
            fields.append(f"{name}: {root}(where: {f'${name}' if where else '{}'}{rest}")
        signature = f"({' '.join(declared)})" if declared else ""
        query = f"query {label}{signature} {{ {' '.join(fields)} }}"
        return self.client.execute(query, variables, can_shrink=can_shrink)

    def select(
        self, model: str, where: Condition, columns: Sequence[str] = (), *, most: int | None = None
    ) -> Iterator[tuple[str, JsonObject]]:
        """Yields the matching ids and rows. It asks the primary, since a replica may lag."""
        binding = self.bindings[model]
        query = (
            f"query matching($where: {binding.where_type}!, $size: Int!) {{"
            f" {binding.select}(where: $where, {binding.order_by}, limit: $size)"
            f" {{ {binding.ids.selection} {' '.join(columns)} }} }}"
        )
        position, remaining = None, most
        while remaining != 0:
            tests = [where, binding.ids.after(position)] if position is not None else [where]
            size = min(remaining or _ROWS_PER_LOOKUP, _ROWS_PER_LOOKUP)
            variables = {"where": self.where(model, {"_and": tests}), "size": size}
            if not (rows := rows_at(self.client.execute(query, variables), binding.select)[:size]):
                return
            ids = binding.ids.take(rows)
            yield from zip(ids, rows, strict=True)
            position = binding.ids.position(position, ids)
            remaining = remaining and remaining - len(rows)
