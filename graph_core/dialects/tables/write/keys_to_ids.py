"""Writes rows whose references are natural keys, by finding or making the ids behind them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from operator import itemgetter
from threading import Lock
from typing import Any

from graph_core.dialects.tables.api import Api, Upsert
from graph_core.dialects.tables.id_cache import Cache
from graph_core.dialects.tables.write.classify_errors import DanglingError, collision
from graph_core.dialects.tables.write.upsert import Inputs, Table
from graph_core.errors import ServerError
from graph_core.exact_json import JsonObject
from graph_core.model.rows import Key, Row, merged, token
from graph_core.model.schema import ORIGIN, REFRESHED_AT, Model
from graph_core.model.values import as_input

MAX_CACHED_IDS = 100_000
_as_set = lru_cache(frozenset[str])


class Writer:
    """Upserts the rows of Faros models, resolving their references through a cache of ids."""

    def __init__(self, api: Api, upsert: Upsert, rows_per_request: int) -> None:
        schema, self._bindings = api.schema, api.bindings
        self.ids = Cache[bytes, str](MAX_CACHED_IDS)
        self._models = schema.models
        models = (model for model in schema.models.values() if not model.is_plain)
        self._tables = {m.name: Table(api, upsert, m, rows_per_request) for m in models}
        self._locks = {name: Lock() for name in self._tables}
        self._referenced = {r.model for m in schema.models.values() for r in m.references.values()}

    def write(self, model: Model, rows: Sequence[Row]) -> str | None:
        stamp = None
        for distinct in merged(rows):
            try:
                stamp = self._upsert(model, distinct) or stamp
            except DanglingError:
                # Someone deleted a row whose id was cached.
                self.ids.clear()
                try:
                    stamp = self._upsert(model, distinct) or stamp
                except DanglingError as error:
                    raise ServerError(str(error)) from None
        return stamp

    def _upsert(self, model: Model, rows: list[Row]) -> str | None:
        table = self._tables[model.name]
        # Writers that lock rows in one order cannot deadlock.
        by_token = {token(model.name, row.key): row for row in rows}
        in_order = sorted(by_token)
        rows = [by_token[encoded] for encoded in in_order]
        flat_keys = self._flattened(model, [row.key for row in rows])
        inputs = [table.key_input(key) for key in flat_keys]
        self._add_values(model, rows, inputs)

        # One statement sets the same columns in every row, and would null those that one lacks.
        groups = defaultdict[tuple[frozenset[str], bool], list[tuple[Key, JsonObject]]](list)
        for row, key, given in zip(rows, flat_keys, inputs, strict=True):
            groups[_as_set(tuple(row.values)), row.phantom].append((key, given))

        stamp, tokens = None, dict(zip(flat_keys, in_order, strict=True))
        for (names, phantom), group in groups.items():
            update = sorted(self._column(model, name) for name in names)
            if REFRESHED_AT in model.fields:
                update.append(REFRESHED_AT)
            only = {ORIGIN: {"_is_null": True}} if phantom else None
            with self._turn(model, group):
                parts = list(table.insert(group, update, only))
            for stored in parts:
                stamp = stored.stamp or stamp
                if model.name in self._referenced:
                    self.ids.update({tokens[key]: row_id for key, row_id in stored.ids.items()})
        return stamp

    def _turn(self, model: Model, group: Inputs) -> AbstractContextManager[Any]:
        """Locks the model if the rows refer to it, since two such writes can deadlock."""
        own = [self._column(model, n) for n, r in model.references.items() if r.model == model.name]
        refers_to_own = any(given.get(column) for column in own for _, given in group)
        return self._locks[model.name] if refers_to_own else nullcontext()

    def _column(self, model: Model, name: str) -> str:
        reference = model.references.get(name)
        return self._bindings[model.name].name(reference.column) if reference else name

    def _add_values(self, model: Model, rows: list[Row], inputs: list[JsonObject]) -> None:
        for row, given in zip(rows, inputs, strict=True):
            if row.origin_if_new:
                given[ORIGIN] = row.origin_if_new
            given |= row.values
        for name, reference in model.references.items():
            if name not in model.key and (having := [given for given in inputs if name in given]):
                ids = self._resolve(reference.model, map(itemgetter(name), having))
                column = self._column(model, name)
                for given in having:
                    given[column] = ids[given.pop(name)]
        for name, field in model.fields.items():
            if field.array_type and name not in model.key:
                for given in inputs:
                    if name in given:
                        given[name] = as_input(field, given[name])

    def _flattened(self, model: Model, keys: Sequence[Key]) -> list[Key]:
        """Replaces each reference in the keys with its target's id."""
        columns: list[Sequence[Any]] = list(zip(*keys, strict=True))
        for place, name in enumerate(model.key):
            if reference := model.references.get(name):
                ids = self._resolve(reference.model, columns[place])
                columns[place] = [ids[target] for target in columns[place]]
        return list(zip(*columns, strict=True))

    def _resolve(self, name: str, keys: Iterable[Key | None]) -> dict[Key | None, str | None]:
        """Returns each key's id. It creates missing rows from their key, and changes no other."""
        tokens = {key: token(name, key) for key in set(keys) if key is not None}
        cached = self.ids.find(tokens.values())
        ids: dict[Key | None, str | None] = dict(zip(tokens, cached, strict=True))
        if unknown := sorted((key for key in tokens if ids[key] is None), key=tokens.__getitem__):
            table = self._tables[name]
            flat_keys = self._flattened(self._models[name], unknown)
            found: dict[Key, str] = {}
            for created in table.insert([(key, table.key_input(key)) for key in flat_keys], []):
                found |= created.ids
            found |= table.find([key for key in flat_keys if key not in found])
            for key, flat_key in zip(unknown, flat_keys, strict=True):
                if flat_key not in found:
                    raise collision(name)
                ids[key] = found[flat_key]
            self.ids.update({tokens[k]: found[f] for k, f in zip(unknown, flat_keys, strict=True)})
        return ids | {None: None}
