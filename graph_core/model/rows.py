"""Rows on their way into a graph, identified by natural key."""

from base64 import b64decode
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from graph_core import exact_json
from graph_core.exact_json import JsonObject
from graph_core.model.schema import IS_PHANTOM, Model, Schema
from graph_core.model.values import is_held_as_json, key_converter, key_value

Key = tuple[Hashable, ...]
"""Canonical values in the order of `Model.key`; a reference is its target's Key, or None."""


class Row(Struct, gc=False):
    """One row to write: its model, its natural key and its other values."""

    model: str
    key: Key
    values: JsonObject
    """The other fields to set, references as keys. What is absent is left as it is."""
    phantom: bool = False
    """Written without an origin, and only over another phantom."""
    origin_if_new: str | None = None
    """The origin of a row that an update has to create."""


def token(model: str, key: Key) -> bytes:
    """Encodes a model and key as bytes, which sort the same way in every process."""
    return exact_json.encode((model, key))


def tokens(model: str, keys: Iterable[Key]) -> list[bytes]:
    """The `token` of each key."""
    return exact_json.encode_lines([(model, key) for key in keys]).splitlines()


def key_of_token(schema: Schema, stored: bytes) -> Key:
    """Decodes the key in a `token`."""
    model, parts = exact_json.decode(stored)
    return decoded_key(schema, schema.models[model], parts)


def decoded_key(schema: Schema, model: Model, parts: list[Any]) -> Key:
    """Restores the canonical form of a key that was encoded as JSON."""

    def restored(name: str, part: Any) -> Hashable:
        if name in model.references:
            return decoded_key(schema, schema.models[model.references[name].model], part)
        field = model.fields[name]
        return b64decode(part) if is_held_as_json(field) else key_converter(field)(part)

    pairs = zip(model.key, parts, strict=True)
    return tuple(None if part is None else restored(name, part) for name, part in pairs)


def key_object(schema: Schema, model: Model, key: Key) -> JsonObject:
    """Converts a key to the nested object that records use."""
    return {
        name: key_object(schema, schema.models[model.references[name].model], part)
        if type(part) is tuple
        else key_value(part)
        for name, part in zip(model.key, key, strict=True)
    }


def row_object(schema: Schema, row: Row) -> JsonObject:
    """Converts a Faros model's row to the object that records use."""
    model = schema.models[row.model]
    given = key_object(schema, model, row.key) | row.values
    for name, reference in model.references.items():
        if (key := row.values.get(name)) is not None:
            given[name] = key_object(schema, schema.models[reference.model], key)
    return given | {IS_PHANTOM: True} if row.phantom else given


def merged(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """Merges rows into lists with one row per key. Writing those in turn has the same effect."""
    by_key: dict[Key, Row] = {}
    for row in rows:
        earlier = by_key.get(row.key)
        if earlier is None:
            by_key[row.key] = row
        elif earlier.phantom != row.phantom:
            # Whether a phantom's values apply depends on what is stored by then.
            yield list(by_key.values())
            by_key = {row.key: row}
        else:
            by_key[row.key] = replace(earlier, values=earlier.values | row.values)
    yield list(by_key.values())
