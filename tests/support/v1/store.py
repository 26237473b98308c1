"""The rows of one V1 graph."""

import base64
import struct
import time
from copy import deepcopy
from dataclasses import dataclass, field


@dataclass
class Node:
    model: str
    id: str
    values: dict
    origin: str | None = None
    refreshed: int = field(default_factory=lambda: time.time_ns() // 10**6)


class Avro:
    """Avro's binary encoding, written from its specification, for keys and ids."""

    def __init__(self, entries):
        self.entries, self.named = entries, {}
        pending = list(entries)
        while pending:
            kind = pending.pop()
            if isinstance(kind, list):
                pending += kind
            elif isinstance(kind, dict):
                self.named[kind.get("name")] = kind
                pending += [kind.get("items"), *(f["type"] for f in kind.get("fields", ()))]

    def fields(self, record):
        return {field["name"]: field["type"] for field in self.named[record]["fields"]}

    def defined(self, kind):
        kind = kind[1] if isinstance(kind, list) else kind
        return kind if isinstance(kind, dict) else self.named.get(kind, {"type": kind})

    def node_id(self, model, key):
        packed = self._encode(f"{model}__Key", key)
        return base64.b64encode(_sized(model.encode()) + _sized(packed)).decode()

    def _encode(self, kind, value):
        if isinstance(kind, list):
            return b"\0" if value is None else _long(1) + self._encode(kind[1], value)
        kind = self.defined(kind)
        return {
            "record": lambda: b"".join(
                self._encode(f["type"], value[f["name"]]) for f in kind["fields"]
            ),
            "string": lambda: _sized(value.encode()),
            "enum": lambda: _long(kind["symbols"].index(value)),
            "double": lambda: struct.pack("<d", value),
        }.get(kind["type"], lambda: _long(value))()


def _long(number):
    rest, packed = (number << 1) ^ (number >> 63), b""
    while rest > 127:
        packed += bytes([rest & 127 | 128])
        rest >>= 7
    return packed + bytes([rest])


def _sized(data):
    return _long(len(data)) + data


class Store:
    """Where Faros's behaviour is unknown, it takes the reading that is worst for a client."""

    def __init__(self, avro):
        self.avro, self.nodes = avro, {}

    def put(self, model, *rows, origin="feed", refreshed=None):
        """An entry replaces the whole row, and makes phantoms of what it refers to."""
        for row in rows:
            assert row.keys() <= self.avro.fields(model).keys()
            values = {name: row.get(name) for name in self.avro.fields(model)}
            node = Node(model, self.avro.node_id(model, values), values, origin)
            node.refreshed = refreshed or node.refreshed
            self.nodes[node.id] = node
            self._add_phantoms(node)

    def commit(self, origin, entries):
        """All or nothing. It fails if a reference would be left dangling."""
        before = dict(self.nodes)
        for branch, value in entries:
            model, _, operation = branch.partition("__")
            assert operation in ("", "Deletion"), "the stand-in has no such operation"
            if not operation:
                self.put(model, value, origin=origin)
            elif isinstance(where := value["where"], str):
                for node in self.of(model):
                    if node.origin == where:
                        del self.nodes[node.id]
            else:
                self.nodes.pop(self.avro.node_id(model, where), None)
        if before.keys() - self.nodes.keys() and any(
            target.id not in self.nodes for n in self.nodes.values() for target in self.targets(n)
        ):
            self.nodes = before
            raise ValueError("a reference would dangle")

    def of(self, model):
        return sorted((n for n in self.nodes.values() if n.model == model), key=lambda n: n.id)

    def targets(self, node):
        for name, kind in self.avro.fields(node.model).items():
            record = self.avro.defined(kind).get("name", "")
            if record.endswith("__Key") and (key := node.values.get(name)) is not None:
                model = record.removesuffix("__Key")
                yield Node(model, self.avro.node_id(model, key), deepcopy(key))

    def rows(self, model, *names):
        """The named values of every row, phantoms included, in a fixed order."""
        rows = [node.values | {"origin": node.origin} for node in self.of(model)]
        return sorted((tuple(row.get(name) for name in names) for row in rows), key=repr)

    def dump(self):
        return {node.id: (node.origin, node.values) for node in self.nodes.values()}

    def _add_phantoms(self, node):
        for target in self.targets(node):
            if self.nodes.setdefault(target.id, target) is target:
                self._add_phantoms(target)
