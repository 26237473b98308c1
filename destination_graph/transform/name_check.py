"""Refuses an expression's result that has a value of the input as a field name."""

from collections.abc import Iterator
from typing import Any

from destination_graph.transform.foreign_ids import texts_in
from graph_core.errors import RowError
from graph_core.exact_json import JsonObject
from graph_core.model.schema import Schema


class NameCheck:
    """Keeps unmasked values out of errors, which quote field names.

    In JSONata, `{uid: uid}` makes the value of `uid` the name of the field.
    """

    def __init__(self, schema: Schema) -> None:
        models = schema.models.values()
        self._known = {name for m in models for name in (m.name, *m.fields, *m.references)}
        self._json = {f.name for m in models for f in m.fields.values() if "json" in f.type}

    def __call__(self, result: Any, record: JsonObject) -> None:
        strange = set(self._names_in(result)) - self._known
        strange.difference_update(self._names_in(record))
        if strange and not strange.isdisjoint(texts_in(record.get("data"))):
            raise RowError('It uses data as a field name. Put quotes around names: {"uid": uid}.')

    def _names_in(self, value: Any) -> Iterator[str]:
        if type(value) is list:
            for item in value:
                yield from self._names_in(item)
        elif type(value) is dict:
            for name, member in value.items():
                yield name
                if name not in self._json or name == "data":
                    yield from self._names_in(member)
