"""Reads a collection as columns, as JSON text, or as raw BSON."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, pairwise
from typing import Any, Literal, Self

import bson
import pyarrow as pa
from bson.raw_bson import RawBSONDocument
from pymongo.collection import Collection

from graph_core.errors import GraphferryError
from graphferry.migrations import platform_api
from graphferry.migrations.arrow import values
from graphferry.migrations.platform_api import Batches, Destination, MissingError, Scan, Source
from graphferry.migrations.platforms.mongodb import bson_types, extended_json
from graphferry.migrations.platforms.mongodb.bson_types import DECODING
from graphferry.migrations.platforms.mongodb.collection import Mongo, described

PARTITION_ROWS, _MOST_PARTITIONS, _SAMPLES_EACH = 250_000, 1_000, 20
HAS_DISTINCT_IDS = {b"mongodb": b"distinct"}
RAW = DECODING.with_options(document_class=RawBSONDocument)
_ALL = None, None

Form = Literal["columns", "columns for sql", "exact columns", "json", "bson"]
"""How documents are read. The second and third keep some or all values as raw BSON."""
Bound = list[tuple[str, Any]] | None
Span = tuple[Bound, Bound]
"""The `_id` at which a partition starts, and the one before which it stops."""


class MongoSource(Source, Mongo):
    """A collection or a view in MongoDB."""

    overrideconnector: bool = False
    """Read each document whole, as Extended JSON in the column `jsonfield`."""
    _is_paired: bool = False
    _columns: Form = "columns"

    def for_destination(self, destination: Destination, *, is_transformed: bool) -> Self:
        bound = self.model_copy()
        if isinstance(destination, Mongo) and not getattr(destination, "documentfromjsonfield", 0):
            bound._columns = "columns for sql" if is_transformed else "exact columns"
        return bound

    def scan(self) -> Scan:
        form: Form = "json" if self.overrideconnector else self._columns
        return scan(self, "bson" if self._is_paired else form, self.sparkoptions.pipeline)


def scan(config: Mongo, form: Form, pipeline: str = "", written: pa.Schema | None = None) -> Scan:
    with config.opened() as collection:
        if not (found := described(collection)):
            raise MissingError("There is no such collection.")
        is_stored = found["type"] == "collection" and not pipeline
        is_indexed = is_stored and not found["options"].keys() & {"collation", "clusteredIndex"}
        bounds = _bounds(collection) if is_indexed else []
        if form == "json":
            schema = pa.schema([("jsonfield", pa.string())])
        elif form == "bson":
            metadata = HAS_DISTINCT_IDS if is_stored else None
            schema = pa.schema([pa.field("document", pa.binary(), metadata=metadata)])
        else:
            pages = (bson.decode_all(page, DECODING) for page in _pages(collection, pipeline, _ALL))
            mixed = bson_types.MIXED if form == "columns for sql" else values.JSON
            schema = bson_types.schema_of(chain.from_iterable(pages), mixed)
    if form == "exact columns":
        schema = pa.schema(field.with_type(bson_types.EXACT) for field in schema)
    if written:
        schema = pa.schema(bson_types.as_written(pa.struct(schema), pa.struct(written)))
    spans = pairwise([None, *bounds, None])
    return Scan(schema, [partial(_read, config, form, schema, pipeline, span) for span in spans])


def _bounds(collection: Collection[Any]) -> list[Bound]:
    """Samples the `_id` values that split a large collection into partitions."""
    count = min(collection.estimated_document_count() // PARTITION_ROWS, _MOST_PARTITIONS)
    if count < 2:
        return []
    sample = {"$sample": {"size": count * _SAMPLES_EACH}}
    stages: Any = [sample, {"$group": {"_id": "$_id"}}, {"$sort": {"_id": 1}}]
    ids = list(collection.aggregate(stages, allowDiskUse=True))
    return [list(one.items()) for one in ids[_SAMPLES_EACH::_SAMPLES_EACH]]


def _pages(collection: Collection[Any], pipeline: str, span: Span) -> Iterator[bytes]:
    cursor: Any
    (start, end), size = span, platform_api.BATCH_ROWS
    if pipeline:
        stages = extended_json.parse(pipeline)
        stages = stages if isinstance(stages, list) else [stages]
        cursor = collection.aggregate_raw_batches(stages, allowDiskUse=True, batchSize=size)
    else:
        cursor = collection.find_raw_batches(batch_size=size)
        # These bounds follow the index across types, where $gte would match one type only.
        if start:
            cursor.hint("_id_").min(start)
        if end:
            cursor.hint("_id_").max(end)
    with cursor:
        yield from filter(None, cursor)


def _read(config: Mongo, form: Form, schema: pa.Schema, pipeline: str, span: Span) -> Batches:
    with config.opened() as collection:
        for page in _pages(collection, pipeline, span):
            if form == "bson":
                yield pa.record_batch([list(_split(page))], schema=schema)
                continue
            documents = bson.decode_all(page, DECODING)
            if form == "json":
                yield pa.record_batch([list(map(extended_json.strict, documents))], schema=schema)
            elif schema.names:
                yield bson_types.to_batch(documents, schema)
            else:
                raise GraphferryError("The documents have no fields, or arrived during the run.")


def _split(page: bytes) -> Iterator[bytes]:
    """Splits a page into raw documents. Each gets an `_id` in first place, as on the server."""
    start = 0
    while start < len(page):
        data = page[start : start + int.from_bytes(page[start : start + 4], "little")]
        start += len(data)
        if data[5:9] != b"_id\0":
            data = bson.encode({"_id": bson.ObjectId(), **RawBSONDocument(data, RAW)})
        yield data
