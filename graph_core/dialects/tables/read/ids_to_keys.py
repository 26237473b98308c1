"""Replaces the ids in a page's references with natural keys.

Having the server join them would be four fifths of its work on a read. Most targets have been read
a moment before, or are shared by many rows.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from msgspec import Raw

from graph_core import exact_json
from graph_core.dialects.tables.api import Api
from graph_core.dialects.tables.id_cache import Cache
from graph_core.errors import ServerError
from graph_core.exact_json import JsonObject
from graph_core.http.request_size import RequestSize
from graph_core.model.schema import Model

_IDS_PER_LOOKUP = 1000


class LostTargetError(ServerError):
    """A row refers to one that cannot be read: just deleted, or hidden from this key."""


class ReferenceKeys:
    """Looks up and caches the keys behind ids. Ids must be hashes of keys, so none goes stale."""

    def __init__(self, api: Api, cache: Cache[str, bytes]) -> None:
        self._api, self._models = api, api.schema.models
        self._referenced = {r.model for m in self._models.values() for r in m.references.values()}
        self._keys = cache  # As JSON, which is small.
        self._size = RequestSize(_IDS_PER_LOOKUP)

    def selection(self, model: Model, name: str) -> str:
        """Selects a reference's column under the reference's name."""
        if name not in model.references:
            return name
        return f"{name}: {self._api.bindings[model.name].name(model.references[name].column)}"

    def fill_in(self, model: Model, ids: list[str], rows: list[JsonObject], *, raw: bool) -> None:
        """Replaces the ids in the rows' references with keys, and caches the rows' own keys.

        Rows that refer to the same target share its key, so nobody may change one in place.
        """
        self._replace_ids(model, rows, raw=raw)
        if model.name in self._referenced:
            self._remember(model, ids, rows)

    def _replace_ids(self, model: Model, rows: list[JsonObject], *, raw: bool) -> None:
        for name, reference in model.references.items():
            ids: list[Any] = [row.get(name) for row in rows]
            if not (distinct := set(ids) - {None}):
                continue
            found: dict[str, Any] = self._find(self._models[reference.model], distinct)
            if None in found.values():
                raise LostTargetError(
                    f"{model.name}.{name} refers to a {reference.model} that cannot be read."
                )
            texts = found.values()
            held = map(Raw, texts) if raw else exact_json.decode(b"[%b]" % b",".join(texts))
            keys = dict(zip(found, held, strict=True))
            for row, key in zip(rows, map(keys.get, ids), strict=True):
                row[name] = key

    def _find(self, model: Model, ids: set[str]) -> dict[str, bytes | None]:
        cached = self._keys.find(_qualified(model, ids))
        keys = dict(zip(ids, cached, strict=True))
        unknown = sorted(row_id for row_id, key in keys.items() if key is None)
        for found in self._size.each(unknown, partial(self._look_up, model)):
            keys |= found
        return keys

    def _look_up(self, model: Model, ids: Sequence[str]) -> dict[str, bytes]:
        among = self._api.bindings[model.name].ids.among(ids)
        columns = [self.selection(model, name) for name in model.key]
        found = dict(self._api.select(model.name, among, columns, most=len(ids)))
        self._replace_ids(model, rows := list(found.values()), raw=True)
        return dict(zip(found, self._remember(model, found, rows), strict=True))

    def _remember(self, model: Model, ids: Iterable[str], rows: list[JsonObject]) -> list[bytes]:
        parts: list[JsonObject] = [{} for _ in rows]
        for name in model.key:
            for part, row in zip(parts, rows, strict=True):
                part[name] = row[name]
        keys = exact_json.encode_lines(parts).splitlines()
        self._keys.update(dict(zip(_qualified(model, ids), keys, strict=True)))
        return keys


def _qualified(model: Model, ids: Iterable[str]) -> list[str]:
    """Two models may have the same id."""
    prefix = f"{model.name} "
    return [f"{prefix}{row_id}" for row_id in ids]
