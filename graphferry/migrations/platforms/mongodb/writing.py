"""Writes to a collection: upserts by `_id`, or fills a staging collection and renames it."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal
from uuid import uuid4

import bson
import pyarrow as pa
from bson.raw_bson import RawBSONDocument
from pymongo import InsertOne, ReadPreference, ReplaceOne, UpdateOne, errors
from pymongo.collection import Collection

from graph_core.errors import GraphferryError
from graph_core.exact_json import JsonObject
from graphferry.migrations import bad_rows
from graphferry.migrations.arrow import casting, values
from graphferry.migrations.platform_api import Batches, Destination, Load, Scan, Source
from graphferry.migrations.platforms.mongodb import bson_types, extended_json, reading
from graphferry.migrations.platforms.mongodb.collection import Mongo, described
from graphferry.migrations.platforms.shared.save_modes import SaveModeDestination
from graphferry.migrations.syntax.section import Positive
from graphferry.migrations.unique_keys import KeyedLoad

Document = Mapping[str, Any]


class MongoDestination(SaveModeDestination, Mongo):
    """A collection in MongoDB."""

    READING_KEYS = frozenset({"sparkoptions.pipeline"})

    replacedocuments: bool = True
    """A row replaces the document with its `_id`. If false, it sets the fields that it has."""
    orderedrecords: bool = False
    """Stop a request at its first rejected document."""
    maxBatchSize: Positive = 5_000  # noqa: N815
    """Documents in one request."""
    documentfromjsonfield: bool = False
    """Write only the documents that the column `jsonfield` holds, as Extended JSON."""
    jsonfield: str = "jsonfield"
    _is_paired: bool = False
    _written: pa.Schema | None = None

    @property
    def IS_READABLE(self) -> bool:  # type: ignore[override]  # noqa: N802
        return not self.documentfromjsonfield

    @property
    def holds_documents(self) -> bool:
        return not self.documentfromjsonfield

    @property
    def effect(self) -> Literal["append", "replace", "upsert"]:
        return "upsert" if self.savemode == "Append" else super().effect

    @property
    def replaces(self) -> bool:
        return _either(self.sparkoptions.replace, self.replacedocuments)

    def paired(self, source: Source) -> tuple[Source, Destination]:
        if not (isinstance(source, reading.MongoSource) and self.replaces):
            return source, self
        if source.overrideconnector != self.documentfromjsonfield:
            return source, self
        reader, writer = source.model_copy(), self.model_copy()
        reader._is_paired = writer._is_paired = True
        return reader, writer

    def read_back(self) -> Scan:
        options = self.sparkoptions.model_copy(update={"preference": "primary"})
        primary = self.model_copy(update={"sparkoptions": options})
        form: reading.Form = "bson" if self._is_paired else "columns"
        return reading.scan(primary, form, written=self._written)

    def load(self, schema: pa.Schema, *, is_distributed: bool) -> Load | None:
        self._written = schema
        if self.documentfromjsonfield and not self._is_paired:
            casting.require_column("jsonfield", self.jsonfield, schema.names)
        unclear = [field.name for field in schema if values.has_mark(field, values.NULL_FIELDS)]
        if unclear and self.replaces and self.sparkoptions.ignores_nulls is None:
            raise GraphferryError(
                f"The column {unclear[0]} has null fields, which this job cannot tell from missing "
                "ones. Set sparkoptions.ignoreNullValues to false to write both as null, or to "
                "true to leave both out."
            )
        with self.opened() as collection:
            found = described(collection)
            if found and self.skips_existing("collection"):
                return None
            if self.savemode == "Append":
                kind = _Capped if found and found["options"].get("capped") else _InPlace
                return kind(self, schema, is_new=not (found or is_distributed))
            if found and (found["type"] != "collection" or _is_sharded(collection)):
                raise GraphferryError(
                    "savemode Overwrite cannot swap a view, a time series or a sharded collection. "
                    "Use Append, after a command that deletes."
                )
            if found and _has_search_indexes(collection):
                raise GraphferryError(
                    "savemode Overwrite would lose the collection's search indexes. "
                    "Use Append, after a command that deletes."
                )
        return _Staged(self, schema, found["options"] if found else {})

    def documents(self, batch: pa.RecordBatch) -> list[Document]:
        """Converts a batch to documents.

        A null column is left out, as in the Spark connector. JSON's null is a value, and is kept.
        """
        if self._is_paired:
            return [RawBSONDocument(data, reading.RAW) for data in batch.column(0).to_pylist()]
        if self.documentfromjsonfield:
            return list(map(self._parsed, values.as_text(batch[self.jsonfield]).to_pylist()))
        if "_id" in batch.schema.names and batch["_id"].null_count:
            raise GraphferryError("The column _id has a null. Fill it, or leave the column out.")
        documents: list[Any] = [{} for _ in range(len(batch))]
        keeps_nulls = self.sparkoptions.ignores_nulls is False
        for array, field in zip(batch.columns, batch.schema, strict=True):
            name, found = field.name, bson_types.to_bson(array, field, keeps_nulls=keeps_nulls)
            is_valid = array.is_valid().to_pylist()
            for document, value, is_value in zip(documents, found, is_valid, strict=True):
                if value is not None or keeps_nulls or (is_value and self.replaces):
                    document[name] = value
        return documents

    def _parsed(self, text: str | None) -> JsonObject:
        try:
            if isinstance(document := extended_json.parse(text or "null"), dict):
                return document
            raise ValueError("Expecting an object")
        except ValueError as error:
            raise GraphferryError(
                f"The column {self.jsonfield} has a value that is not a document. {error}."
            ) from None


def _either(option: bool | None, key: bool) -> bool:
    return key if option is None else option


def _is_sharded(collection: Collection[Any]) -> bool:
    return bool(collection.database.command("collStats", collection.name).get("sharded"))


def _has_search_indexes(collection: Collection[Any]) -> bool:
    with suppress(errors.OperationFailure):  # A server with no search refuses the question.
        return any(collection.list_search_indexes())
    return False


class _InPlace(KeyedLoad):
    """A load that inserts, replaces or updates documents in the collection itself."""

    _replaced = 0

    def __init__(self, config: MongoDestination, schema: pa.Schema, *, is_new: bool) -> None:
        self._config, self._only_inserts = config, is_new or config.sparkoptions.only_inserts
        self._is_whole = config._is_paired or config.documentfromjsonfield
        is_distinct = config._is_paired and schema[0].metadata == reading.HAS_DISTINCT_IDS
        has_ids = is_distinct if self._is_whole else "_id" in schema.names
        self.key = "_id" if (has_ids or self._is_whole) and not is_distinct else ""
        self.repeat = "upsert" if has_ids and not config.sparkoptions.only_inserts else "unsafe"

    def keys(self, batch: pa.RecordBatch) -> Iterable[bytes]:
        documents = self._config.documents(batch if self._is_whole else batch.select(["_id"]))
        return (bson.encode({"": _by_value(d["_id"])}) for d in documents if "_id" in d)

    def write(self, batches: Batches) -> Any:
        with self._config.opened() as collection:
            return self._send(collection, self.distinct(batches)), self._replaced

    def _send(self, collection: Collection[Any], batches: Batches) -> int:
        config, sent = self._config, 0
        size = config.sparkoptions.batch_size or config.maxBatchSize
        for documents in bad_rows.converted(batches, config.documents):
            requests = list(map(self._request, documents))
            for start in range(0, len(requests), size):
                sent += self._bulk(collection, requests[start : start + size])
        return sent

    def _bulk(self, collection: Collection[Any], requests: list[Any]) -> int:
        is_ordered = _either(self._config.sparkoptions.ordered, self._config.orderedrecords)
        self._note(0, len(requests))
        try:
            self._replaced += collection.bulk_write(requests, is_ordered).matched_count
        except errors.BulkWriteError as error:
            if not error.details["writeConcernErrors"]:
                self._note(sum(error.details[n] for n in ("nInserted", "nUpserted", "nMatched")), 0)
            raise
        self._note(len(requests), 0)
        return len(requests)

    def _note(self, stored: int, in_doubt: int) -> None:
        self.stored, self.in_doubt = self.stored + stored, in_doubt

    def _request(self, document: Document) -> Any:
        _refuse_blank_timestamps(document)
        if self._only_inserts or "_id" not in document:
            return InsertOne(document)
        # Without $eq, an id from a row could pass for a condition.
        is_tricky = isinstance(document["_id"], Mapping | bson.Regex)
        match = {"_id": {"$eq": document["_id"]} if is_tricky else document["_id"]}
        if self._config.replaces:
            return ReplaceOne(match, document, upsert=True)
        if dotted := [name for name in document if "." in name]:
            raise GraphferryError(
                f"With replacedocuments false, {dotted[0]} would be taken for a path. Rename it."
            )
        # Setting a text `_id` too makes the server refuse one that only its collation equates.
        fields = {n: value for n, value in document.items() if n != "_id" or type(value) is str}
        return UpdateOne(match, {"$set": fields} if fields else {"$setOnInsert": document}, True)


def _refuse_blank_timestamps(document: Document) -> None:
    """Raises for Timestamp(0, 0), which the server would replace with the current time."""
    if isinstance(document, RawBSONDocument) and bytes(9) not in document.raw:
        return  # Such a field has nine zero bytes: its name's terminator, and its value.
    for name, value in document.items():
        if type(value) is bson.Timestamp and value == bson.Timestamp(0, 0):
            raise GraphferryError(
                f"The field {name} has an empty Timestamp, which MongoDB would set to the present. "
                "Change it in a pipeline."
            )


def _by_value(value: Any) -> Any:
    """Normalizes an id so that numbers compare by value. To MongoDB, 1 and 1.0 are one id."""
    if isinstance(value, Mapping):
        return {name: _by_value(member) for name, member in value.items()}
    number = value.to_decimal() if isinstance(value, bson.Decimal128) else value
    if isinstance(value, int | float | bson.Decimal128) and not isinstance(value, bool):
        with suppress(ValueError, OverflowError):
            return bson.Code("{:x}/{:x}".format(*number.as_integer_ratio()))
    return value


class _Capped(_InPlace):
    """A load into a capped collection, which checks that none of its own documents was evicted."""

    def __init__(self, config: MongoDestination, schema: pa.Schema, *, is_new: bool) -> None:
        super().__init__(config, schema, is_new=is_new)
        self._before = self._count()

    def _count(self) -> int:
        with self._config.opened() as collection:
            primary = collection.with_options(read_preference=ReadPreference.PRIMARY)
            return primary.count_documents({})

    def commit(self, receipts: Sequence[tuple[int, int]]) -> None:
        sent, replaced = (sum(receipt[place] for receipt in receipts) for place in (0, 1))
        # A replaced document keeps its age, so it may be the first to go.
        if self._count() < (self._before + sent - replaced if replaced else sent):
            raise GraphferryError(
                "The collection is capped, and may have dropped some of these documents. "
                "Enlarge it with collMod, and run again."
            )


class _Staged(_InPlace):
    """A load that replaces the collection by a rename.

    Each attempt fills a collection of its own, whose index catches a repeated `_id`.
    """

    def __init__(self, config: MongoDestination, schema: pa.Schema, options: JsonObject) -> None:
        super().__init__(config, schema, is_new=True)
        self.repeat, self.key = "staged", ""
        self._options, self._prefix = options, f"graphferry_{uuid4().hex}_"

    def write(self, batches: Batches) -> tuple[int, str]:
        with self._config.opened() as collection:
            stage = self._new_stage(collection)
            return self._send(stage, batches), stage.name

    def _new_stage(self, collection: Collection[Any]) -> Collection[Any]:
        name = self._prefix + uuid4().hex[:12]
        return collection.database.create_collection(name, check_exists=False, **self._options)

    def _note(self, stored: int, in_doubt: int) -> None:
        pass

    def commit(self, receipts: Sequence[tuple[int, str]]) -> None:
        total = sum(count for count, _ in receipts)
        with self._config.opened() as opened:
            collection = opened.with_options(read_preference=ReadPreference.PRIMARY)
            database = opened.database.with_options(read_preference=ReadPreference.PRIMARY)
            stages = [database[name] for _, name in sorted(receipts, reverse=True)]
            stage, *others = stages or [self._new_stage(collection)]
            for other in others:
                other.aggregate([{"$merge": {"into": stage.name, "whenMatched": "fail"}}])
            if (held := stage.count_documents({})) != total:
                raise GraphferryError(f"Only {held:,} of the {total:,} documents were staged.")
            if indexes := self._indexes(collection):
                database.command("createIndexes", stage.name, indexes=indexes)
            self.in_doubt = total
            stage.rename(collection.name, dropTarget=self._config.savemode == "Overwrite")
            self.stored, self.in_doubt = total, 0

    def _indexes(self, collection: Collection[Any]) -> list[JsonObject]:
        """The indexes to recreate.

        One with no collation gets `simple`, or it would take the collection's.
        """
        plain = {"collation": {"locale": "simple"}} if "collation" in self._options else {}
        return [
            plain | {name: value for name, value in index.items() if name != "ns"}
            for index in collection.list_indexes()
            if index["key"] != {"_id": 1}
        ]

    def close(self) -> None:
        with self._config.opened() as collection:
            staged = {"name": {"$regex": f"^{self._prefix}"}}
            for name in collection.database.list_collection_names(filter=staged):
                collection.database.drop_collection(name)
