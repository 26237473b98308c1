"""The way back to an object of an earlier reply, to read more of a list inside it."""

from typing import Any, NamedTuple

from graph_core.dialects.any_api.plan.paging import fields_of
from graph_core.dialects.any_api.plan.rewriter import (
    CURSORS,
    Position,
    Request,
    within,
    within_fields,
)
from graph_core.dialects.any_api.plan.selection import Selected
from graph_core.exact_json import JsonObject


class ById(NamedTuple):
    """Through the root field `node`."""

    id: Any


class ByPlace(NamedTuple):
    """Through a page of one row, of the list that holds the object."""

    listed: Selected
    start: Position
    key: list[Any]
    """The object's key or, without one, its cursor. Another row may have taken its place."""


Route = tuple[ById | ByPlace | Selected, ...]
"""The steps from the root. A `Selected` is a field that holds one object."""


def selection(request: Request, route: Route, listed: Selected, call: str, alias: str) -> str:
    """Selects `call`, a field of the object at the end of the route, under a root alias."""
    text, inner = call, listed
    for step in reversed(route):
        text = within([inner.owner.name], f"{inner.alias}: {text}")
        if isinstance(step, ById):
            keys = listed.query.keys
            kind = fields_of(keys.types.query_type)["node"].args[keys.node_id].type
            text = f"node({keys.node_id}: {request.variable(kind, step.id)}) {{ {text} }}"
        elif isinstance(step, ByPlace):
            inner = step.listed
            assert inner.paging
            row = within_fields(inner.items[1:], f"{request.key(inner.items[-1])} {text}")
            cursors = f"{CURSORS}: edges {{ cursor }}" * inner.paging.has_cursors
            text = f"{request.call(inner, 1, step.start)} {{ {row} {cursors} }}"
        else:
            inner, text = step, f"{request.call(step)} {{ {text} }}"
    return f"{alias}: {text}"


def follow(data: JsonObject, route: Route, listed: Selected, alias: str) -> Any:
    """Finds what `selection` asked for. Gives None if the object is no longer there."""
    value = data.get(alias)
    for step, then in zip(route, (*route, listed)[1:], strict=True):
        if isinstance(step, ByPlace) and value:
            value = _row_at(step, value)
        assert not isinstance(then, ById)
        field = then.listed if isinstance(then, ByPlace) else then
        value = value.get(field.alias) if value else None
    return value


def _row_at(step: ByPlace, value: Any) -> Any:
    row = value
    for field in step.listed.items:
        row = row if field is step.listed or not row else row.get(field.alias)
        row = row[0] if field.is_list and row else row
    edges = None if step.listed.is_list else value.get(CURSORS)
    cursors = [edge["cursor"] for edge in edges or () if edge]
    return row if row and key_of(step.listed, row, cursors[:1]) == step.key else None


def key_of(listed: Selected, row: JsonObject, cursor: list[str]) -> list[Any]:
    return [row.get(alias) for alias in listed.items[-1].key.values()] or cursor
