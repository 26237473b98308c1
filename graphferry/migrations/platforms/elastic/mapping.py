"""Creates an index and maps its fields, so that the server does not have to guess their types."""

from contextlib import suppress
from urllib.parse import quote

import pyarrow as pa
from opensearchpy import exceptions
from pyarrow import types

from graph_core import exact_json
from graph_core.exact_json import JsonObject
from graphferry.migrations.arrow import values
from graphferry.migrations.platform_api import MissingError
from graphferry.migrations.platforms.elastic.index import Elastic, Node

_TEXT = {"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 256}}}
_COPIED_SETTINGS = ("analysis", "mapping", "similarity", "knn", "max_ngram_diff")


def prepare(node: Node, config: Elastic, schema: pa.Schema) -> str:
    """Creates the index if needed, and maps the new columns. Returns version 6's mapping type.

    Fields that the index or its template already maps are left alone.
    """
    told = (schema[-1].metadata or {}).get(b"index") if schema.names[-1] == "_source" else None
    original = exact_json.decode(told) if told else None
    try:
        indices = node.indices()
    except MissingError:
        if not config.esoptions.creates:
            raise
        indices = _created(node, original["settings"]["index"] if original else {})
    found = indices.get(config.index)
    kind = config.type or next((one["type"] for one in indices.values() if one.get("type")), "_doc")
    if found and not found["mappings"].keys() & {"dynamic", "dynamic_templates", "enabled"}:
        known = found["mappings"].get("properties", {})
        if original:
            wanted = {} if known else original["mappings"]
            wanted.pop("_all", None)  # Version 7 no longer has it.
        else:
            new = [f for f in schema if f.name != "_id" and f.name.split(".")[0] not in known]
            wanted = _object(new) if new else {}
        if wanted:
            typed = f"/{quote(kind, safe='')}" if node.has_types else ""
            node.call("PUT", f"{node.path}/_mapping{typed}", wanted)
    return kind if node.has_types else ""


def _created(node: Node, settings: JsonObject) -> JsonObject:
    copied = {name: settings[name] for name in _COPIED_SETTINGS if name in settings}
    try:
        node.call("PUT", node.path, {"settings": copied})
    except exceptions.RequestError as error:
        # Another migration may have been first, and a data stream is made by its first document.
        if not any(sign in str(error) for sign in ("already_exists", "data stream")):
            raise
    with suppress(MissingError):
        return node.indices()
    return {}


def _object(fields: list[pa.Field]) -> JsonObject:
    return {"properties": {f.name: mapped for f in fields if (mapped := _field(f.type))}}


def _field(kind: pa.DataType) -> JsonObject:
    """The mapping for an Arrow type.

    A NaN or a far date is not searchable, but stays in `_source`.
    """
    if types.is_dictionary(kind) or values.is_list(kind):
        return _field(kind.value_type)
    if types.is_struct(kind):
        return _object(list(kind))
    if types.is_map(kind) or values.is_json(kind):
        return {"type": "object", "enabled": False}
    if types.is_integer(kind) and kind != pa.uint64():
        return {"type": "long"}
    if values.is_number(kind):
        return {"type": "double", "ignore_malformed": True}
    if types.is_timestamp(kind) or types.is_date(kind):
        return {"type": "date", "ignore_malformed": True}
    if values.is_bytes(kind):
        return {"type": "binary"}
    return {pa.null(): {}, pa.bool_(): {"type": "boolean"}}.get(kind, _TEXT)
