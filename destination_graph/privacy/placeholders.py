"""Keeps what cannot be masked out of errors, previews and rejects, and its gap out of the graph."""

from collections.abc import Iterator
from typing import Any

from destination_graph.records.entries import WITHHELD, Entry
from destination_graph.transform.foreign_ids import texts_in
from graph_core.airbyte.messages import subject_of
from graph_core.errors import RowError
from graph_core.exact_json import JsonObject
from graph_core.model.schema import Model, Schema

COPY_AGAIN = "Copy the row from its source again."


def withheld(record: JsonObject, schema: Schema) -> JsonObject:
    """A mask names fields as they are written, which says nothing of where an input has them."""
    name = subject_of(record)
    data = {name: WITHHELD} if name in schema.models else WITHHELD
    kept = {key: record[key] for key in ("stream", "emitted_at") if key in record}
    return kept | {"data": data, "withheld": True}


def mark_gaps(entry: Entry, schema: Schema) -> None:
    """For a replayed entry, whose graph may have gained a field that it lacked."""
    if model := schema.models.get(entry.model):
        for row in entry.body.values() if entry.operation else [entry.body]:
            for name in _gaps(schema, model, row):
                entry.fault = f"The mask withheld the value of {name}. {COPY_AGAIN}"


def _gaps(schema: Schema, model: Model, row: Any) -> Iterator[str]:
    for name, value in row.items() if type(row) is dict else ():
        if value == WITHHELD and (name in model.fields or name in model.references):
            yield f"{model.name}.{name}"
        elif name in model.references:
            yield from _gaps(schema, schema.models[model.references[name].model], value)


class NameCheck:
    """In JSONata, `{uid: uid}` makes the value a name, and errors quote names."""

    def __init__(self, schema: Schema) -> None:
        models = schema.models.values()
        self._known = {name for m in models for name in (m.name, *m.fields, *m.references)}
        self._json = {f.name for m in models for f in m.fields.values() if "json" in f.type}

    def __call__(self, result: Any, record: JsonObject) -> None:
        strange = set(self._names_in(result)) - self._known
        strange.difference_update(self._names_in(record))
        if strange and not strange.isdisjoint(texts_in(record.get("data"))):
            raise RowError("It has a value in place of a name. Put quotes around names.")

    def _names_in(self, value: Any) -> Iterator[str]:
        if type(value) is list:
            for item in value:
                yield from self._names_in(item)
        elif type(value) is dict:
            for name, member in value.items():
                yield name
                if name not in self._json or name == "data":
                    yield from self._names_in(member)
