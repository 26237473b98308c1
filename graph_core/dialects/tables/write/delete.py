"""Deletes rows by id through GraphQL, after checking that no other row refers to them."""

from collections.abc import Iterable, Sequence
from functools import partial

from graph_core.dialects.interface import Condition, Ids
from graph_core.dialects.tables.api import Api
from graph_core.dialects.tables.row_ids import among
from graph_core.errors import RowError, ServerError
from graph_core.http.request_size import RequestSize
from graph_core.model.key_folding import match_converter
from graph_core.model.rows import Key
from graph_core.model.schema import Field, ForeignKey, Model

_ROWS_PER_REQUEST = 500


class Deleter:
    """Deletes unreferenced rows. It looks for referrers itself, since a server may cascade."""

    def __init__(self, api: Api, preamble: str = "") -> None:
        """`preamble` is a field that each deleting mutation starts with."""
        self._api, self._client, self._preamble = api, api.client, preamble
        self._size = RequestSize(_ROWS_PER_REQUEST)

    def delete_all(self, model: Model, ids: Sequence[str], where: Condition) -> int:
        """Deletes all the rows. Raises RowError, and deletes none, if another row refers to one."""
        # `_not: where` would miss the rows for which SQL finds `where` neither true nor false.
        going = self._api.bindings[model.name].ids.among(ids)
        pages = self._size.each(ids, partial(self._links, model, going))
        referrers = {referrer for links in pages for referrer, _ in links}
        if referrers:
            raise referred_to(referrers)
        # Rows that refer to one another across pages go over several rounds.
        left = ids
        while left:
            kept = self.delete_unreferenced(model, left, where)
            if len(kept) == len(left):
                self._delete(model, kept, where)
                break
            left = kept
        return len(ids)

    def delete_together(self, rows: Ids) -> Ids:
        """Deletes plain rows unchecked. Only a local graph gets here, and it enforces no links."""
        for name, ids in rows.items():
            self._delete(self._api.schema.models[name], ids, {})
        return {}

    def delete_unreferenced(self, model: Model, ids: Sequence[str], where: Condition) -> list[str]:
        pages = self._size.each(ids, partial(self._delete_free, model, where))
        return [row_id for kept in pages for row_id in kept]

    def referring_to(self, model: Model, ids: Sequence[str]) -> list[tuple[str, Condition]]:
        # Where `bob` refers to `Bob`, a test for equal values could miss it.
        return [
            (referrer.name, {} if _is_folded(model, link) else _naming(referrer, link, owners))
            for referrer, link, owners in self._links_to(model, ids)
        ]

    def _delete_free(self, model: Model, where: Condition, ids: Sequence[str]) -> list[str]:
        free = set(ids)
        # Each round keeps some rows, whose references may keep others. Replies may be capped too.
        while free:
            going = self._api.bindings[model.name].ids.among(sorted(free))
            if not (held := {target for _, target in self._links(model, going, sorted(free))}):
                self._delete(model, sorted(free), where)
                break
            if held.isdisjoint(free):
                raise ServerError("The server sent rows that were not asked for.")
            free -= held
        return [row_id for row_id in ids if row_id not in free]

    def _links(self, model: Model, going: Condition, ids: Sequence[str]) -> list[tuple[str, str]]:
        """Finds some rows outside `going` that refer to `ids`, as (model, id referred to)."""
        if not (referrers := self._links_to(model, ids)):
            return []
        selects: list[tuple[str, Condition, str]] = []
        for referrer, link, owners in referrers:
            tests = [_naming(referrer, link, owners)]
            tests += [{"_not": going}] if referrer.name == model.name else []
            selection = " ".join(map(self._api.bindings[referrer.name].aliased, link.columns))
            selects.append((referrer.name, {"_and": tests}, selection))
        found = self._api.select_each(
            "referrers", selects, most=_ROWS_PER_REQUEST, can_shrink=len(ids) > 1
        )
        return [
            (referrer.name, owners.get(key, ""))
            for rows, (referrer, link, owners) in zip(found, referrers, strict=True)
            for row in rows
            for key in [_key(model, link.target_columns, [row[c] for c in link.columns])]
        ]

    def _links_to(
        self, model: Model, ids: Sequence[str]
    ) -> list[tuple[Model, ForeignKey, dict[Key, str]]]:
        """The links that can lead to these rows, each with its model and their `_owners`."""
        links = self._api.schema.foreign_keys_to(model.name)
        known_by = {link.target_columns for _, link in links}
        owners = {columns: self._owners(model, columns, ids) for columns in known_by}
        return [(m, link, found) for m, link in links if (found := owners[link.target_columns])]

    def _owners(self, model: Model, columns: tuple[str, ...], ids: Sequence[str]) -> dict[Key, str]:
        """The ids, by the values in `columns` with which other rows would refer to them."""
        names = self._api.bindings[model.name].ids
        if columns == names.columns:
            return {names.key(row_id): row_id for row_id in ids}
        return {
            _key(model, columns, values): row_id
            for row_id, row in self._api.select(model.name, names.among(ids), columns)
            if None not in (values := [row[column] for column in columns])
        }

    def _delete(self, model: Model, ids: Sequence[str], where: Condition) -> None:
        binding, root = self._api.bindings[model.name], f"delete_{model.name}"
        chosen = {"_and": [binding.ids.among(ids), where]}
        data = self._client.execute(
            f"mutation remove($where: {binding.where_type}!) {{ {self._preamble}"
            f" {root}(where: $where) {{ affected_rows }} }}",
            {"where": self._api.where(model.name, chosen)},
            can_shrink=len(ids) > 1,
        )
        # A retry counts too few rows, but so does a role that may not delete them.
        deleted = (data.get(root) or {}).get("affected_rows")
        if deleted != len(ids) and any(self._api.select(model.name, chosen, most=1)):
            raise ServerError(f"The server kept rows of {model.name} that it was asked to delete.")


def referred_to(referrers: Iterable[str]) -> RowError:
    return RowError(f"Rows of {', '.join(sorted(referrers))} refer to it. Delete them first.")


def _naming(referrer: Model, link: ForeignKey, values: Iterable[Key]) -> Condition:
    fields = [referrer.fields.get(name, Field(name, "String")) for name in link.columns]
    return among(fields, list(values))


def _is_folded(model: Model, link: ForeignKey) -> bool:
    return model.is_plain and any(model.fields[name].folding for name in link.target_columns)


def _key(model: Model, columns: tuple[str, ...], values: list[object]) -> Key:
    pairs = zip(columns, values, strict=True)
    return tuple(match_converter(model.fields[column])(value) for column, value in pairs)
