"""Deletes rows by id, in pages, having first seen that no other row refers to them."""

import uuid
from collections.abc import Sequence
from functools import partial

from graph_core.errors import RowError, ServerError
from graph_core.faros_v2.client import Client, rows_at
from graph_core.graph import Condition
from graph_core.schema import Model, Schema
from graph_core.sizing import RequestSize

_ROWS_PER_REQUEST = 500


class Deleter:
    """A server may cascade a deletion, so its foreign keys are not trusted to refuse one."""

    def __init__(self, client: Client, schema: Schema, *, has_sessions: bool) -> None:
        self._client, self._schema = client, schema
        self._size = RequestSize(_ROWS_PER_REQUEST)
        # A graph that keeps history groups the deletions of one run under a session.
        session = f'ctx: setCtx(args: {{session: "{uuid.uuid4()}"}}) {{ success }}'
        self._preamble = session if has_sessions else ""

    def matching(self, model: Model, where: Condition, *, most: int) -> list[str]:
        """Asks the primary, since a replica may not show yet what was just written."""
        query = (
            f"query matching($where: {model.name}_bool_exp!, $size: Int!) {{"
            f" {model.name}(where: $where, order_by: {{id: asc}}, limit: $size) {{ id }} }}"
        )
        ids: list[str] = []
        while len(ids) < most:
            tests = [where, {"id": {"_gt": ids[-1]}}] if ids else [where]
            variables = {"where": {"_and": tests}, "size": min(most - len(ids), _ROWS_PER_REQUEST)}
            if not (rows := rows_at(self._client.execute(query, variables), model.name)):
                break
            ids += [row["id"] for row in rows]
        return ids

    def delete_all(self, model: Model, ids: Sequence[str], where: Condition) -> None:
        """Raises RowError, and deletes nothing, if a row outside `ids` refers to one of them."""
        # `_not: where` would miss the rows for which SQL finds `where` neither true nor false.
        going = {"id": {"_in": ids}}
        pages = self._size.each(ids, partial(self._links, model, going))
        referrers = {referrer for links in pages for referrer, _ in links}
        if referrers:
            raise RowError(
                f"Rows of {', '.join(sorted(referrers))} refer to it. Delete them first."
            )
        # Rows that refer to one another across pages go over several rounds.
        while ids:
            kept = self.delete_unreferenced(model, ids, where)
            if len(kept) == len(ids):
                self._delete(model, kept, where)
                return
            ids = kept

    def delete_unreferenced(self, model: Model, ids: Sequence[str], where: Condition) -> list[str]:
        pages = self._size.each(ids, partial(self._delete_free, model, where))
        return [row_id for kept in pages for row_id in kept]

    def _delete_free(self, model: Model, where: Condition, ids: Sequence[str]) -> list[str]:
        free = set(ids)
        # Each round spares some rows, which may then hold others back. Replies may be capped too.
        while free:
            going = {"id": {"_in": sorted(free)}}
            if not (held := {target for _, target in self._links(model, going, sorted(free))}):
                self._delete(model, sorted(free), where)
                break
            if held.isdisjoint(free):
                raise ServerError("The server sent rows that were not asked for.")
            free -= held
        return [row_id for row_id in ids if row_id not in free]

    def _links(self, model: Model, going: Condition, ids: Sequence[str]) -> list[tuple[str, str]]:
        """Some referring models, with the id that each refers to, from rows that are not going."""
        referrers = self._schema.referrers(model.name)
        if not referrers:
            return []
        variables: dict[str, object] = {"ids": ids}
        declared, roots = "$ids: [String!]!", []
        for place, (referrer, reference) in enumerate(referrers):
            test = f"{{{reference.column}: {{_in: $ids}}}}"
            if referrer.name == model.name:
                declared = f"$ids: [String!]!, $going: {model.name}_bool_exp!"
                variables["going"] = going
                test = f"{{_and: [{test}, {{_not: $going}}]}}"
            roots.append(
                f"r{place}: {referrer.name}(where: {test}, limit: {_ROWS_PER_REQUEST})"
                f" {{ target: {reference.column} }}"
            )
        query = f"query referrers({declared}) {{ {' '.join(roots)} }}"
        data = self._client.execute(query, variables, can_shrink=len(ids) > 1)
        return [
            (referrer.name, row["target"])
            for place, (referrer, _) in enumerate(referrers)
            for row in rows_at(data, f"r{place}")
        ]

    def _delete(self, model: Model, ids: Sequence[str], where: Condition) -> None:
        chosen = {"_and": [{"id": {"_in": ids}}, where]}
        data = self._client.execute(
            f"mutation remove($where: {model.name}_bool_exp!) {{ {self._preamble}"
            f" delete_{model.name}(where: $where) {{ affected_rows }} }}",
            {"where": chosen},
            can_shrink=len(ids) > 1,
        )
        # A retry counts too few rows, but so does a role that may not delete them.
        deleted = (data.get(f"delete_{model.name}") or {}).get("affected_rows")
        if deleted != len(ids) and self.matching(model, chosen, most=1):
            raise ServerError(f"The server kept rows of {model.name} that it was asked to delete.")
