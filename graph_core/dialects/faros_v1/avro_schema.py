"""A V1 graph's Avro entry schema: the only source of its keys, and of how ids encode them."""

import base64
import io
from functools import cache
from typing import Any

import fastavro

from graph_core.exact_json import JsonObject

_ID_FIELDS = [{"name": "model", "type": "string"}, {"name": "key", "type": "bytes"}]
_NODE_ID = fastavro.parse_schema({"type": "record", "name": "NodeId", "fields": _ID_FIELDS})


class EntrySchema:
    """Looks up types and keys in the Avro schema, and converts between keys and node ids."""

    def __init__(self, schema: Any) -> None:
        self._named: dict[str, JsonObject] = {}
        self._note_names(schema)
        self._key_schema = cache(lambda name: fastavro.parse_schema(self._standalone(name, set())))

    def _note_names(self, kind: Any) -> None:
        if type(kind) is list:
            for branch in kind:
                self._note_names(branch)
        elif type(kind) is dict:
            if "name" in kind:
                self._named[kind["name"]] = kind
            self._note_names([kind.get("items"), *(f["type"] for f in kind.get("fields", ()))])

    def fields(self, record: str) -> JsonObject:
        """A record's types by field; none if there is no such record."""
        return {f["name"]: f["type"] for f in self._named.get(record, {}).get("fields", ())}

    def key(self, model: str) -> tuple[str, ...]:
        return tuple(self.fields(f"{model}__Key"))

    def defined(self, kind: Any) -> JsonObject:
        """A type's definition, whether it is given in place, by name, or in a union with null."""
        if type(kind) is list:
            kind = next(branch for branch in kind if branch != "null")
        return kind if type(kind) is dict else self._named.get(kind, {"type": kind})

    def node_id(self, model: str, key: JsonObject) -> str:
        packed = _packed(self._key_schema(f"{model}__Key"), key)
        return base64.b64encode(_packed(_NODE_ID, {"model": model, "key": packed})).decode()

    def key_in(self, model: str, node_id: Any) -> JsonObject:
        """Decodes the key in a node id. Raises ValueError if it is not an id of this model."""
        try:
            node = _unpacked(_NODE_ID, base64.b64decode(node_id, validate=True))
            if node["model"] == model and self.key(model):
                return _unpacked(self._key_schema(f"{model}__Key"), node["key"])
        except (ValueError, TypeError, EOFError, IndexError, OverflowError, MemoryError):
            pass
        raise ValueError(f"it is not the node id of a {model}")

    def _standalone(self, kind: Any, seen: set[str]) -> Any:
        """Inlines the types that a type names, and drops logical types so times stay numbers."""
        if type(kind) is list:
            return [self._standalone(branch, seen) for branch in kind]
        kind = self.defined(kind)
        if kind.get("name") in seen:
            return kind["name"]
        if "name" in kind:
            seen.add(kind["name"])
        if "fields" in kind:
            fields = [f | {"type": self._standalone(f["type"], seen)} for f in kind["fields"]]
            return {"type": "record", "name": kind["name"], "fields": fields}
        if "items" in kind:
            return {"type": "array", "items": self._standalone(kind["items"], seen)}
        return kind if "name" in kind else kind["type"]


def _packed(schema: Any, value: JsonObject) -> bytes:
    buffer = io.BytesIO()
    fastavro.schemaless_writer(buffer, schema, value)
    return buffer.getvalue()


def _unpacked(schema: Any, data: bytes) -> JsonObject:
    buffer = io.BytesIO(data)
    value: Any = fastavro.schemaless_reader(buffer, schema)
    if buffer.read(1):
        raise ValueError("bytes are left over")
    return dict(value)
