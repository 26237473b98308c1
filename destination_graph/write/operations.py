"""Parses an entry into an operation: a row to upsert, a deletion or a flush."""

from decimal import Decimal
from typing import Any, NamedTuple

from destination_graph.records.entries import Entry
from destination_graph.records.row_parser import RowParser
from graph_core.dialects.interface import Condition
from graph_core.errors import RowError, suggestion
from graph_core.exact_json import JsonObject
from graph_core.model.rows import Row
from graph_core.model.schema import ORIGIN, Field, Model, Schema
from graph_core.model.values import as_input, converter, kind_of


class Deletion(NamedTuple):
    """Deletes the rows of a model that meet a condition."""

    model: Model
    where: Condition


class Flush:
    """Waits until the rows before it are stored."""


Operation = Row | Deletion | Flush


def parse(entry: Entry, rows: RowParser) -> Operation:
    """Validates the entry against the schema. Raises RowError."""
    if entry.fault:
        raise RowError(entry.fault)
    if not entry.operation:
        return rows.row(entry.model, entry.body)
    model = rows.schema.model(entry.model, RowError)
    match entry.operation:
        case "Upsert":
            return rows.row(model.name, _object(entry.body, "data"))
        case "Update":
            return _update(model, entry.body, rows)
        case "Deletion":
            return Deletion(model, _condition(rows.schema, model, entry.body.get("where"), "where"))
    return Flush()


def deferred_until(entry: Entry) -> float | None:
    """Its place among the operations that run after the input ends, or None to run it now."""
    if not entry.operation:
        return None
    at = entry.body.get("at")
    if at is not None and type(at) not in (int, Decimal):
        raise RowError(f"`at` must be a number of milliseconds, not {kind_of(at)}.")
    if entry.operation in ("Upsert", "Update"):
        return float("inf" if at is None else Decimal(at))
    return float(Decimal(at)) if at and entry.operation == "Deletion" else None


def _object(body: JsonObject, name: str) -> JsonObject:
    held = body.get(name)
    if type(held) is not dict:
        raise RowError(f"It needs an object in `{name}`.")
    return held


def _update(model: Model, body: JsonObject, rows: RowParser) -> Row:
    where, patch, mask = _object(body, "where"), _object(body, "patch"), body.get("mask")
    if type(mask) is not list or not all(type(name) is str for name in mask):
        raise RowError("It needs a list of field names in `mask`.")
    target = rows.row(model.name, where)
    if others := where.keys() - {*model.key, *(() if model.is_plain else ["id"])}:
        raise RowError(
            f"An update's `where` takes the key alone, and {min(others)} is not part of it."
        )
    fields = {*model.fields, *model.references}
    for name in (name for name in mask if name not in patch):
        if name not in fields:
            raise RowError(
                f"`mask` lists an unknown field, {name}.{suggestion(name, model.data_names())}"
            )
        for stray in patch.keys() - fields - set(mask):
            if hint := suggestion(stray, [name]):
                raise RowError(f"`patch` has an unknown field, {stray}.{hint}")
    row = rows.row(model.name, where | {name: patch[name] for name in mask if name in patch})
    if row.key != target.key:
        raise RowError("An update cannot change the key. Delete the row and write a new one.")
    row.origin_if_new = body.get(ORIGIN) if ORIGIN in model.fields and not model.is_plain else None
    return row


def _condition(schema: Schema, model: Model, where: Any, path: str) -> Condition:
    """Translates a deletion's `where`. No test is left out, since it would then match more."""
    if type(where) is not dict or not where:
        raise RowError(f"`{path}` must be an object with a condition, or every row would match.")
    columns = {r.column: Field(r.column, "String") for r in model.references.values()}
    tests = []
    for name, value in where.items():
        reference, field = model.references.get(name), model.fields.get(name, columns.get(name))
        if reference and value is None:
            tests.append({reference.column: {"_is_null": True}})
        elif reference:
            target = schema.models[reference.model]
            tests.append({name: _condition(schema, target, value, f"{path}.{name}")})
        elif field:
            tests.append({name: _test(field, value, f"{path}.{name}")})
        else:
            hint = suggestion(name, [*model.fields, *model.references])
            raise RowError(f"`{path}` tests {name}, which {model.name} does not have.{hint}")
    return {"_and": tests}


def _test(field: Field, value: Any, path: str) -> JsonObject:
    if value is None:
        return {"_is_null": True}
    try:
        return {"_eq": as_input(field, converter(field)(value))}
    except ValueError as error:
        raise RowError(f"Field {path}: {error}.") from None
