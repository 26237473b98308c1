"""Answers V1 queries from a store."""

import base64
import operator
import struct

from graphql import execute_sync, get_named_type, get_nullable_type, is_list_type, parse, validate

from tests.support.v1.schemas import is_model
from tests.support.v1.store import Node

_TESTS = {
    "equalTo": operator.eq,
    "notEqualTo": operator.ne,
    "lessThan": operator.lt,
    "lessThanOrEqualTo": operator.le,
    "greaterThan": operator.gt,
    "greaterThanOrEqualTo": operator.ge,
}


def answer(types, store, body, *, row_cap=None):
    document, variables = parse(body["query"]), body.get("variables") or {}
    errors = [error.message for error in validate(types, document)]
    declared = {
        definition.variable.name.value
        for operation in document.definitions
        for definition in getattr(operation, "variable_definitions", None) or ()
    }
    errors += [f"${name} is not declared" for name in variables.keys() - declared]
    if errors:
        return {"errors": [{"message": message} for message in errors]}
    return execute_sync(
        types,
        document,
        root_value={},
        variable_values=variables,
        field_resolver=_Resolver(store, row_cap).field,
        type_resolver=lambda node, *_: node.model,
    ).formatted


class _Resolver:
    def __init__(self, store, row_cap):
        self._store, self._row_cap = store, row_cap

    def field(self, parent, info, **arguments):
        name, kind = info.field_name, get_named_type(info.return_type)
        if kind.name.endswith("Connection"):
            return self._connection(parent, kind.name.removesuffix("Connection"), **arguments)
        if kind.name.endswith("_Query"):
            return {}
        if kind.name == "Node":
            return self._store.nodes.get(arguments["id"])
        if not isinstance(parent, Node):
            return parent.get(name)
        if name in ("id", "metadata"):
            known = {"origin": parent.origin, "isPhantom": parent.origin is None}
            return parent.id if name == "id" else known | {"refreshedAt": str(parent.refreshed)}
        value = parent.values.get(name)
        if is_model(kind) and value is not None:
            return self._store.nodes[self._store.avro.node_id(kind.name, value)]
        return _shown(get_nullable_type(info.return_type), value)

    def _connection(self, parent, model, first=None, after=None, filter=None, offset=0):
        nodes = [node for node in self._store.of(model) if node.origin is not None]
        if isinstance(parent, Node):
            nodes = [n for n in nodes if parent.id in (t.id for t in self._store.targets(n))]
        for test, bound in ((filter or {}).get("refreshedAtMillis") or {}).items():
            nodes = [node for node in nodes if _passes(node.refreshed, test, bound)]
        if after is not None:
            passed = base64.b32decode(after).decode()
            nodes = [node for node in nodes if node.id > passed]
        nodes = nodes[offset:][: self._row_cap]  # Such a cap even hides that there is a next page.
        page = nodes[:first]
        edges = [{"cursor": base64.b32encode(n.id.encode()).decode(), "node": n} for n in page]
        return {"nodes": page, "edges": edges, "pageInfo": {"hasNextPage": len(nodes) > len(page)}}


def _passes(time, test, bound):
    if test in ("in", "notIn"):
        return (time in map(int, bound)) == (test == "in")
    return not bound if test == "isNull" else _TESTS[test](time, int(bound))


def _shown(kind, value):
    """Times and longs are text, except inside embedded objects."""
    if value is None or is_list_type(kind):
        return value
    if kind.name == "Float":  # As PostgreSQL prints a `real`.
        shortest = (float(f"{value:.{digits}g}") for digits in range(1, 10))
        return next(n for n in shortest if struct.pack("f", n) == struct.pack("f", value))
    return str(value) if kind.name in ("Timestamp", "Long") else value
