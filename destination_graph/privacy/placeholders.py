"""Replaces values that cannot be masked with a placeholder, and never writes the placeholder."""

from collections.abc import Iterator
from typing import Any

from destination_graph.records.entries import COPY_AGAIN, WITHHELD, Entry
from graph_core.airbyte.messages import subject_of
from graph_core.exact_json import JsonObject
from graph_core.model.schema import Model, Schema


def withheld(record: JsonObject, schema: Schema) -> JsonObject:
    """A record with a placeholder for its data, to show in errors, examples and rejects.

    The mask cannot be applied to it: it names the fields that are written, not the input's.
    """
    name = subject_of(record)
    data = {name: WITHHELD} if name in schema.models else WITHHELD
    kept = {key: record[key] for key in ("stream", "emitted_at") if key in record}
    return kept | {"data": data, "withheld": True}


def refuse_placeholders(entry: Entry, schema: Schema) -> None:
    """Marks a replayed entry as invalid if it would write a placeholder to the graph."""
    if model := schema.models.get(entry.model):
        for row in entry.body.values() if entry.operation else [entry.body]:
            for name in _withheld_fields(schema, model, row):
                entry.fault = f"The mask withheld the value of {name}. {COPY_AGAIN}"


def _withheld_fields(schema: Schema, model: Model, row: Any) -> Iterator[str]:
    for name, value in row.items() if type(row) is dict else ():
        if value == WITHHELD and (name in model.fields or name in model.references):
            yield f"{model.name}.{name}"
        elif name in model.references:
            yield from _withheld_fields(schema, schema.models[model.references[name].model], value)
