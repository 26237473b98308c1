"""Replaces the source graph's ids in a `where` with natural keys, which hold in any graph."""

from collections.abc import Iterator
from typing import Any

from destination_graph.records.entries import Entry
from graph_core.exact_json import JsonObject
from graph_core.model.schema import Model, Schema


def replace_foreign_ids(schema: Schema, entry: Entry, source: Entry) -> None:
    """Rewrites `entry`'s condition with keys from `source`, the input row that it was made from."""
    model = schema.models.get(entry.model)
    if model is None or source.row is None or "where" not in entry.body:
        return
    # Under an alias, the input names no model; it is then taken to be the one that is changed.
    rows = list(_rows_in(schema, schema.models.get(source.model, model), source.row))
    texts = set(texts_in(source.row))

    def portable(model: Model, where: Any) -> Any:
        if type(where) is not dict:
            return where
        where = dict(where)
        for name, reference in model.references.items():
            if _is_among(where.get(reference.column), texts):
                if name in where:
                    entry.has_foreign_id = True
                else:
                    where[name] = {"id": where.pop(reference.column)}
            if name in where:
                where[name] = portable(schema.models[reference.model], where[name])
        if not _is_among(where.get("id"), texts):
            return where
        for owner, row in rows:
            is_meant = owner is model and row.get("id") == where["id"]
            key = _key(schema, model, row) if is_meant else None
            # The key may only replace conditions that it implies.
            if key and all(_implies(key[name], where[name]) for name in key if name in where):
                return {name: value for name, value in where.items() if name != "id"} | key
        entry.has_foreign_id = True
        return where

    entry.body["where"] = portable(model, entry.body["where"])


def _is_among(value: Any, texts: set[str]) -> bool:
    return type(value) is str and value in texts


def _implies(part: Any, test: Any) -> bool:
    if type(part) is dict and type(test) is dict and test:
        return all(name in part and _implies(part[name], value) for name, value in test.items())
    return bool(part == test)


def _key(schema: Schema, model: Model, row: JsonObject) -> JsonObject | None:
    if not all(name in row for name in model.key):
        return None
    key = {name: row[name] for name in model.key}
    for name, part in key.items():
        if name in model.references and part is not None:
            target = schema.models[model.references[name].model]
            key[name] = _key(schema, target, part) if type(part) is dict else None
            if key[name] is None:
                return None
    return key


def _rows_in(schema: Schema, model: Model, row: JsonObject) -> Iterator[tuple[Model, JsonObject]]:
    yield model, row
    targets = {name: r.model for name, r in model.references.items()} | model.back_references
    for name, target in targets.items():
        held = row.get(name)
        for nested in held if type(held) is list else [held]:
            if type(nested) is dict:
                yield from _rows_in(schema, schema.models[target], nested)


def texts_in(value: Any) -> Iterator[str]:
    if type(value) is str:
        yield value
    elif type(value) in (dict, list):
        for member in value.values() if type(value) is dict else value:
            yield from texts_in(member)
