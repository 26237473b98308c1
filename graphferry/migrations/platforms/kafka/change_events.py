"""Turns the JSON change events of Kafka Connect's MongoDB source into rows."""

from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import pyarrow as pa

from graph_core import exact_json
from graph_core.errors import GraphferryError
from graphferry.migrations.arrow import casting, values
from graphferry.migrations.formats.ddl import parse_ddl
from graphferry.migrations.platform_api import Batches, Partition, Scan

_WITH_A_DOCUMENT = ("insert", "update", "replace")
_OF_A_COLLECTION = ("drop", "rename", "dropDatabase")
_MOST_AWAITED = 100_000


def unwrapped(messages: Scan, fields: str) -> Scan:
    """Converts a scan of change events to one of documents with these fields, given as DDL."""
    document = parse_ddl(f"value struct<{fields}>").field(0).type
    key = document.field("_id").type if "_id" in document.names else pa.string()
    place = [field for field in messages.schema if field.name != "value"]
    schema = pa.schema([*place, ("key", key), ("value", document)])
    return Scan(schema, [partial(_read, p, schema) for p in messages.partitions], is_ordered=False)


class _Change(NamedTuple):
    operation: Any = None
    key: Any = None
    value: Any = None
    timestamp: int | None = None
    is_looked_up: bool = False
    """The event has a `fullDocument`, though that may be null."""


def _read(messages: Partition, schema: pa.Schema) -> Batches:
    awaited: dict[bytes, str] = {}
    for batch in messages():
        texts, stamps = values.as_text(batch["value"]), batch["timestamp"].cast(pa.int64())
        numbers = zip(batch["offset"].to_pylist(), batch["partition"].to_pylist(), strict=True)
        places = [f"offset {offset} of partition {partition}" for offset, partition in numbers]
        changes = list(map(_change, texts.to_pylist(), places, stamps.to_pylist()))
        is_row = list(map(partial(_is_row, awaited), changes, places))
        changes, kept = list(compress(changes, is_row)), batch.filter(pa.array(is_row, pa.bool_()))
        columns = {name: kept[name] for name in kept.schema.names}
        columns["timestamp"] = [change.timestamp for change in changes]
        for field in (schema.field("key"), schema.field("value")):
            found = [_picked(getattr(change, field.name), field.type) for change in changes]
            columns[field.name] = casting.from_values(found, field.type, field.name)
        yield pa.record_batch(columns, schema=schema)
    for place in awaited.values():
        raise _no_document(place)


def _change(text: str | None, place: str, stamp: int | None) -> _Change:
    if text is None:
        return _Change(timestamp=stamp)
    try:
        event = exact_json.decode(text)
        event = event.get("payload", event) if isinstance(event, dict) else event
        event = exact_json.decode(event) if isinstance(event, str) else event
        if not event.keys() & {"operationType", "fullDocument"}:
            raise ValueError
        document = event.get("fullDocument")
        seconds = (event.get("clusterTime") or {}).get("$timestamp", {}).get("t")
        key = {**(event.get("documentKey") or {}), **(document or {})}.get("_id")
    except (ValueError, AttributeError, TypeError):
        raise GraphferryError(f"The value at {place} is not a change event.") from None
    time = seconds * 10**6 if seconds else stamp
    return _Change(event.get("operationType"), key, document, time, "fullDocument" in event)


def _is_row(awaited: dict[bytes, str], change: _Change, place: str) -> bool:
    """Whether the change gives a row. Only a deletion may have a key and no value.

    An update's document is looked up later, and is null if it has been deleted by then. Such an
    update gives no row, and waits in `awaited` for the deletion that explains it.
    """
    if change.operation in _OF_A_COLLECTION:
        raise GraphferryError(
            f"The event at {place} is a {change.operation}, which no row can stand for. "
            "Start after it, with startingOffsets."
        )
    if change.operation == "delete":
        awaited.pop(exact_json.encode(change.key), None)
    elif change.value is None and (change.key is not None or change.operation in _WITH_A_DOCUMENT):
        if not change.is_looked_up or len(awaited) >= _MOST_AWAITED:
            raise _no_document(place)
        awaited.setdefault(exact_json.encode(change.key), place)
        return False
    return True


def _no_document(place: str) -> GraphferryError:
    return GraphferryError(
        f"The change at {place} has no fullDocument, so it would look like a deletion. In the "
        "MongoDB connector, set change.stream.full.document to updateLookup. To read the events as "
        "they are, take out documentschema."
    )


def _picked(value: Any, kind: pa.DataType) -> Any:
    if isinstance(value, dict) and pa.types.is_struct(kind):
        return {field.name: _picked(value.get(field.name), field.type) for field in kind}
    if isinstance(value, list) and values.is_list(kind):
        return [_picked(item, kind.value_type) for item in value]
    return value
