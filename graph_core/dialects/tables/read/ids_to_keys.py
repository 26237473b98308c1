"""Replaces the ids in a page's references with natural keys.

Having the server join them would be four fifths of its work on a read. Most targets have been read
a moment before, or are shared by many rows.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

from graph_core import exact_json
from graph_core.dialects.tables.api import Api
from graph_core.dialects.tables.id_cache import Cache
from graph_core.errors import ServerError
from graph_core.exact_json import JsonObject
from graph_core.http.request_size import RequestSize
from graph_core.model.schema import Model

MAX_CACHED_KEYS = 100_000
_IDS_PER_LOOKUP = 1000


class LostTargetError(ServerError):
    """A row refers to one that cannot be read: just deleted, or hidden from this key."""


class ReferenceKeys:
    """Looks up and caches the keys behind ids. Ids must be hashes of keys, so none goes stale."""

    def __init__(self, api: Api) -> None:
        self._api, self._models = api, api.schema.models
        self._referenced = {r.model for m in self._models.values() for r in m.references.values()}
        # As JSON, which is small, and gives each row an object of its own.
        self._keys = Cache[str, bytes](MAX_CACHED_KEYS)
        self._size = RequestSize(_IDS_PER_LOOKUP)

    def selection(self, model: Model, name: str) -> str:
        """Selects a reference's column under the reference's name."""
        if name not in model.references:
            return name
        return f"{name}: {self._api.bindings[model.name].name(model.references[name].column)}"

    def fill_in(self, model: Model, ids: Sequence[str], rows: list[JsonObject]) -> None:
        """Replaces the ids in the rows' references with keys, and caches the rows' own keys."""
        self._replace_ids(model, rows)
        if model.name in self._referenced:
            self._remember(model, ids, rows)

    def _replace_ids(self, model: Model, rows: list[JsonObject]) -> None:
        for name, reference in model.references.items():
            ids: list[Any] = [row.get(name) for row in rows]
            keys = self._find(self._models[reference.model], set(ids) - {None})
            if None in keys.values():
                raise LostTargetError(
                    f"{model.name}.{name} refers to a {reference.model} that cannot be read."
                )
            for row, key in zip(rows, map(keys.get, ids), strict=True):
                if key:
                    row[name] = exact_json.decode(key)

    def _find(self, model: Model, ids: set[str]) -> dict[str, bytes | None]:
        cached = self._keys.find([f"{model.name} {row_id}" for row_id in ids])
        keys = dict(zip(ids, cached, strict=True))
        unknown = sorted(row_id for row_id, key in keys.items() if key is None)
        for found in self._size.each(unknown, partial(self._look_up, model)):
            keys |= found
        return keys

    def _look_up(self, model: Model, ids: Sequence[str]) -> dict[str, bytes]:
        among = self._api.bindings[model.name].ids.among(ids)
        columns = [self.selection(model, name) for name in model.key]
        found = dict(self._api.select(model.name, among, columns, most=len(ids)))
        self._replace_ids(model, rows := list(found.values()))
        return self._remember(model, list(found), rows)

    def _remember(
        self, model: Model, ids: Sequence[str], rows: list[JsonObject]
    ) -> dict[str, bytes]:
        parts = ({name: row[name] for name in model.key} for row in rows)
        keys = dict(zip(ids, map(exact_json.encode, parts), strict=True))
        self._keys.update({f"{model.name} {row_id}": key for row_id, key in keys.items()})
        return keys
