"""Writes rows whose references are natural keys, by finding or making the ids behind them."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import groupby
from threading import Lock
from typing import Any

from graph_core.dialects.tables.api import Api, Upsert
from graph_core.dialects.tables.id_cache import Cache
from graph_core.dialects.tables.write.classify_errors import DanglingError, collision
from graph_core.dialects.tables.write.upsert import Inputs, Table
from graph_core.errors import ServerError
from graph_core.exact_json import JsonObject
from graph_core.model.rows import Key, Row, merged, tokens
from graph_core.model.schema import ORIGIN, REFRESHED_AT, Model
from graph_core.model.values import as_input


class Writer:
    """Upserts the rows of Faros models, resolving their references through a cache of ids."""

    def __init__(
        self, api: Api, upsert: Upsert, rows_per_request: int, ids: Cache[bytes, str]
    ) -> None:
        schema, self._bindings = api.schema, api.bindings
        self.ids = ids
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
        keys = [row.key for row in rows]
        flat_keys, encoded = self._flattened(model, keys), tokens(model.name, keys)
        inputs = table.with_keys(flat_keys, self._inputs(model, rows))

        stamp, token_of = None, dict(zip(flat_keys, encoded, strict=True))
        for (names, phantom), places in _by_columns(rows).items():
            # Writers that lock rows in one order cannot deadlock.
            group = [inputs[place] for place in sorted(places, key=encoded.__getitem__)]
            update = sorted(self._column(model, name) for name in names)
            if REFRESHED_AT in model.fields:
                update.append(REFRESHED_AT)
            only = {ORIGIN: {"_is_null": True}} if phantom else None
            with self._turn(model, group):
                parts = list(table.insert(group, update, only))
            for stored in parts:
                stamp = stored.stamp or stamp
                if model.name in self._referenced:
                    self.ids.update({token_of[key]: found for key, found in stored.ids.items()})
        return stamp

    def _turn(self, model: Model, group: Inputs) -> AbstractContextManager[Any]:
        """Locks the model if the rows refer to it, since two such writes can deadlock."""
        own = [self._column(model, n) for n, r in model.references.items() if r.model == model.name]
        refers_to_own = any(given.get(column) for column in own for _, given in group)
        return self._locks[model.name] if refers_to_own else nullcontext()

    def _column(self, model: Model, name: str) -> str:
        reference = model.references.get(name)
        return self._bindings[model.name].name(reference.column) if reference else name

    def _inputs(self, model: Model, rows: list[Row]) -> list[JsonObject]:
        """Gives the rows' values as the server takes them, with ids for their references."""
        inputs = [
            {ORIGIN: row.origin_if_new} | row.values if row.origin_if_new else row.values.copy()
            for row in rows
        ]
        for name, reference in model.references.items():
            if name not in model.key and (having := [given for given in inputs if name in given]):
                ids = self._resolve(reference.model, [given.pop(name) for given in having])
                column = self._column(model, name)
                for given, row_id in zip(having, ids, strict=True):
                    given[column] = row_id
        for name, field in model.fields.items():
            if field.array_type and name not in model.key:
                for given in inputs:
                    if name in given:
                        given[name] = as_input(field, given[name])
        return inputs

    def _flattened(self, model: Model, keys: Sequence[Key]) -> list[Key]:
        """Replaces each reference in the keys with its target's id."""
        columns: list[Sequence[Any]] = list(zip(*keys, strict=True))
        for place, name in enumerate(model.key):
            if reference := model.references.get(name):
                columns[place] = self._resolve(reference.model, columns[place])
        return list(zip(*columns, strict=True))

    def _resolve(self, name: str, keys: Sequence[Any]) -> list[str | None]:
        """Returns each key's id. It creates missing rows from their key, and changes no other."""
        distinct = set(keys) - {None}
        encoded = tokens(name, distinct)
        ids = dict(zip(distinct, self.ids.find(encoded), strict=True))
        if None in ids.values():
            pairs = zip(encoded, distinct, strict=True)
            unknown = dict(sorted(pair for pair in pairs if ids[pair[1]] is None))
            found = self._find_or_create(self._models[name], list(unknown.values()))
            ids |= zip(unknown.values(), found, strict=True)
            self.ids.update(dict(zip(unknown, found, strict=True)))
        return list(map(ids.get, keys))

    def _find_or_create(self, model: Model, keys: list[Key]) -> list[str]:
        table, flat_keys = self._tables[model.name], self._flattened(model, keys)
        found: dict[Key, str] = {}
        for created in table.insert(table.with_keys(flat_keys, [{} for _ in keys]), []):
            found |= created.ids
        found |= table.find([key for key in flat_keys if key not in found])
        if not found.keys() >= set(flat_keys):
            raise collision(model.name)
        return [found[key] for key in flat_keys]


def _by_columns(rows: list[Row]) -> dict[tuple[frozenset[str], bool], list[int]]:
    """Groups the rows' places. One statement sets the same columns, and would null absent ones."""
    groups = defaultdict[tuple[frozenset[str], bool], list[int]](list)
    shapes = [(tuple(row.values), row.phantom) for row in rows]
    for (names, phantom), places in groupby(range(len(rows)), shapes.__getitem__):
        groups[frozenset(names), phantom] += places
    return groups
