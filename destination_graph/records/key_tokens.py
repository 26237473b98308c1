"""Finds the key of a row that was read from a graph. It is quick because it validates nothing."""

from collections.abc import Callable
from functools import cache
from operator import itemgetter
from typing import Any

from graph_core.exact_json import JsonObject
from graph_core.model.rows import token
from graph_core.model.schema import Schema
from graph_core.model.values import key_converter

_Part = Callable[[JsonObject], Any]


class KeyTokens:
    """Gives a valid row the token that it would have once `RowParser` had parsed it."""

    def __init__(self, schema: Schema) -> None:
        self._models = schema.models
        self._key_of = cache(self._new_key_of)

    def of(self, model: str, row: JsonObject) -> bytes:
        return token(model, self._key_of(model)(row))

    def _new_key_of(self, model: str) -> _Part:
        parts = [self._part(model, name) for name in self._models[model].key]
        return lambda row: tuple([part(row) for part in parts])

    def _part(self, model: str, name: str) -> _Part:
        if reference := self._models[model].references.get(name):
            key_of, target = self._key_of, reference.model
            return lambda row: None if (key := row[name]) is None else key_of(target)(key)
        field = self._models[model].fields[name]
        if field.type in ("String", "Int") and not (field.is_list or field.normalize):
            return itemgetter(name)
        convert = key_converter(field)
        return lambda row: None if (value := row[name]) is None else convert(value)
