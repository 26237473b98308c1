"""Works out which rows a row is linked to, and builds conditions that find them. Free of I/O."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from graph_core import exact_json
from graph_core.dialects.interface import Condition
from graph_core.exact_json import JsonObject
from graph_core.model.schema import Model, Schema
from graph_core.model.values import as_input

Path = tuple[str, ...]
Lookup = tuple[str, JsonObject]
"""A model, and the values that some of its fields and references must have."""


class Lookups:
    """Lists the rows that a row refers to, or that refer to it, within the given models."""

    def __init__(self, schema: Schema, names: Collection[str]) -> None:
        self._names = names
        self._incoming = {
            name: [(m.name, link) for m, link in schema.foreign_keys_to(name) if m.name in names]
            for name in names
        }

    def targets(self, model: Model, row: JsonObject) -> Iterator[Lookup]:
        for reference in model.references.values():
            if reference.model in self._names and row[reference.name]:
                yield reference.model, row[reference.name]
        for link in model.foreign_keys:
            if link.model in self._names:
                yield from _joined(link.model, link.target_columns, row, link.columns)

    def referrers(self, model: Model, row: JsonObject) -> Iterator[Lookup]:
        for name, link in self._incoming[model.name]:
            yield from _joined(name, link.columns, row, link.target_columns)


def _joined(name: str, theirs: Path, row: JsonObject, ours: Path) -> Iterator[Lookup]:
    values = [row[column] for column in ours]
    if None not in values:  # As in SQL, a foreign key with a null in it refers to nothing.
        yield name, dict(zip(theirs, values, strict=True))


def matching_any(schema: Schema, model: Model, wanted: Sequence[JsonObject]) -> Condition:
    """Builds a condition for the rows that have any of these sets of values.

    The values must be in the form in which the graph returned them.
    """
    flat = [dict(_parts(schema, model, values, ())) for values in wanted]
    distinct = defaultdict[Path, set[bytes]](set)
    for parts in flat:
        for path, value in parts.items():
            distinct[path].add(exact_json.encode(value))
    # Keys mostly differ in one part, so one `_in` there stands for many branches.
    varied = max(distinct, key=lambda path: len(distinct[path]))
    branches: dict[bytes, dict[Path, list[Any]]] = {}
    for parts in flat:
        value = parts.pop(varied) if parts.get(varied) is not None else None
        branch = branches.setdefault(
            exact_json.encode(list(parts.items())), {path: [v] for path, v in parts.items()}
        )
        if value is not None:
            branch.setdefault(varied, []).append(value)
    return {"_or": [_nested(branch) for branch in branches.values()]}


def _parts(
    schema: Schema, model: Model, values: JsonObject, path: Path
) -> Iterator[tuple[Path, Any]]:
    for name, value in values.items():
        if name not in model.references:
            field = model.fields.get(name)  # A reference's column has none.
            yield (*path, name), as_input(field, value) if field else value
        elif value is None:
            yield (*path, model.references[name].column), None
        else:
            target = schema.models[model.references[name].model]
            yield from _parts(schema, target, value, (*path, name))


def _nested(branch: dict[Path, list[Any]]) -> Condition:
    where: Condition = {}
    for (*references, name), values in branch.items():
        holder = where
        for reference in references:
            holder = holder.setdefault(reference, {})
        if len(values) > 1:
            holder[name] = {"_in": values}
        else:
            holder[name] = {"_is_null": True} if values == [None] else {"_eq": values[0]}
    return where
