"""Conditions that find rows by their natural keys."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from graph_core import exact_json
from graph_core.exact_json import Object
from graph_core.graph import Condition
from graph_core.schema import Model, Schema
from graph_core.values import as_input

Path = tuple[str, ...]


def among(schema: Schema, model: Model, keys: Sequence[Object]) -> Condition:
    """True of the rows that have these keys, which are spelt as the graph gave them."""
    flat = [dict(_parts(schema, model, key, ())) for key in keys]
    spellings = defaultdict[Path, set[bytes]](set)
    for parts in flat:
        for path, value in parts.items():
            spellings[path].add(exact_json.encode(value))
    # Keys mostly differ in one part, so one `_in` there stands for many branches.
    varied = max(spellings, key=lambda path: len(spellings[path]))
    branches: dict[bytes, dict[Path, list[Any]]] = {}
    for parts in flat:
        value = parts.pop(varied) if parts.get(varied) is not None else None
        branch = branches.setdefault(
            exact_json.encode(list(parts.items())), {path: [v] for path, v in parts.items()}
        )
        if value is not None:
            branch.setdefault(varied, []).append(value)
    return {"_or": [_nested(branch) for branch in branches.values()]}


def _parts(schema: Schema, model: Model, key: Object, path: Path) -> Iterator[tuple[Path, Any]]:
    for name in model.key:
        if name not in model.references:
            yield (*path, name), as_input(model.fields[name], key[name])
        elif key[name] is None:
            yield (*path, model.references[name].column), None
        else:
            target = schema.models[model.references[name].model]
            yield from _parts(schema, target, key[name], (*path, name))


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
