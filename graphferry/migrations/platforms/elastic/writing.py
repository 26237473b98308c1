"""Writes documents with the bulk API, and checks the result of each."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from time import sleep
from typing import Any, Literal

import pyarrow as pa
from opensearchpy import exceptions
from pydantic import field_validator

from graph_core import exact_json
from graph_core.errors import GraphferryError
from graph_core.exact_json import JsonObject
from graphferry.migrations import bad_rows
from graphferry.migrations.arrow import casting, values
from graphferry.migrations.arrow.batching import grouped
from graphferry.migrations.platform_api import Batches, Destination, RetryableError, Scan, Source
from graphferry.migrations.platforms.elastic import mapping, updates
from graphferry.migrations.platforms.elastic.curl import reason_of
from graphferry.migrations.platforms.elastic.index import Elastic, Node
from graphferry.migrations.platforms.elastic.options import EsOptions, Operation
from graphferry.migrations.platforms.elastic.reading import ElasticSource, Form, Reader
from graphferry.migrations.platforms.shared.http import REQUEST_BYTES
from graphferry.migrations.unique_keys import KeyedLoad

WAITS = (0.5, 1, 2, 4, 8, 16, 32, 60)
"""The seconds to wait before each retry of the documents that a busy server rejected."""


class ElasticDestination(Destination, Elastic):
    """An index in Elasticsearch or OpenSearch."""

    savemode: Operation = "index"
    mappingid: str = ""
    """The column that holds each document's id. The default is `_id`, if there is one."""
    _form: Form = "columns and ids"
    _has_object_ids: bool = False

    @field_validator("savemode", mode="before")
    @classmethod
    def _is_not_overwrite(cls, given: Any) -> Any:
        if str(given).lower() == "overwrite":
            raise ValueError("Overwrite is not supported. Write a new index, then move an alias")
        return given

    @property
    def holds_documents(self) -> bool:
        return True

    @property
    def effect(self) -> Literal["append", "upsert"]:
        return "append" if self.savemode == "create" else "upsert"

    @property
    def merges(self) -> bool:
        return self.savemode in ("update", "upsert")

    def paired(self, source: Source) -> tuple[Source, Destination]:
        if not isinstance(source, ElasticSource) or self.mappingid not in ("", "_id"):
            return source, self
        reader, writer = source.model_copy(), self.model_copy()
        needs_columns = self.merges or self.esoptions.routing
        reader._form = writer._form = "columns and ids" if needs_columns else "whole"
        return reader, writer

    def read_back(self) -> Scan:
        options = EsOptions.model_validate({"es.mapping.date.rich": False})
        scan = Reader(self, options, self._form).scan()
        if not (self._has_object_ids and scan.schema.names):
            return scan
        schema = scan.schema.set(0, pa.field("_id", pa.struct([("oid", pa.string())])))
        partitions = [partial(_as_object_ids, one, schema) for one in scan.partitions]
        return replace(scan, schema=schema, partitions=partitions)

    def load(self, schema: pa.Schema, *, is_distributed: bool) -> KeyedLoad:
        column = self.mappingid or "_id" * ("_id" in schema.names)
        routing = "_routing" if self._form == "whole" else self.esoptions.routing
        for key, name in (("mappingid", column), ("es.mapping.routing", routing)):
            if name:
                casting.require_column(key, name, schema.names)
        if self.merges and not column:
            raise GraphferryError(f"savemode {self.savemode} needs mappingid.")
        if "_id" in schema.names and column != "_id":
            raise GraphferryError("A column named _id must be the id. Rename it in mappings.")
        self._has_object_ids = column == "_id" and _is_object_id(schema.field("_id").type)
        with self.connected() as node:
            if self.merges:
                updates.check_index(node)
            return _Bulk(self, column, routing, mapping.prepare(node, self, schema))


def _is_object_id(kind: pa.DataType) -> bool:
    return bool(pa.types.is_struct(kind) and kind.names == ["oid"])


def _as_object_ids(partition: Any, schema: pa.Schema) -> Batches:
    for batch in partition():
        yield batch.set_column(0, schema[0], pa.StructArray.from_arrays([batch[0]], ["oid"]))


def _texts(array: pa.Array) -> list[str | None]:
    plain = array.flatten()[0] if _is_object_id(array.type) else array
    return values.as_text(plain).to_pylist()  # type: ignore[no-any-return]


class _Bulk(KeyedLoad):
    def __init__(self, config: ElasticDestination, column: str, routing: str, kind: str) -> None:
        self._config, self._routing, self._type = config, routing, kind
        self.key = column
        self.repeat = "upsert" if column and config.savemode != "create" else "unsafe"

    def keys(self, batch: pa.RecordBatch) -> Iterable[bytes]:
        ids = _texts(batch[self.key])
        if not all(one and len(one.encode()) <= 512 for one in ids):
            raise GraphferryError(
                f"The column {self.key} has an id that is null, empty or over 512 bytes long."
            )
        return (str(one).encode() for one in ids)

    def write(self, batches: Batches) -> None:
        with self._config.connected() as node:
            checked = (self._checked(node, batch) for batch in self.distinct(batches))
            for found in bad_rows.converted(checked, lambda b: [*self._items(b)]):
                for items in grouped(found, len, REQUEST_BYTES, self._config.esoptions.bulk_size):
                    self._send(node, items)

    def _checked(self, node: Node, batch: pa.RecordBatch) -> pa.RecordBatch:
        size = self._config.esoptions.bulk_size
        for start in range(0, len(batch), size) if self._config.merges else ():
            part = batch.slice(start, size)
            updates.check_stored(node, self._config, self._places(part), values.to_documents(part))
        return batch

    def _places(self, batch: pa.RecordBatch) -> list[JsonObject]:
        ids = _texts(batch[self.key]) if self.key else [None] * len(batch)
        routes = _texts(batch[self._routing]) if self._routing else [None] * len(batch)
        pairs = zip(ids, routes, strict=True)
        places = ({"_id": one, "routing": route, "_type": self._type} for one, route in pairs)
        return [{key: value for key, value in place.items() if value} for place in places]

    def _items(self, batch: pa.RecordBatch) -> Iterator[bytes]:
        action = "update" if self._config.merges else self._config.savemode
        for place, body in zip(self._places(batch), self._bodies(batch), strict=True):
            yield b"%s\n%s\n" % (exact_json.encode({action: place}), body)

    def _bodies(self, batch: pa.RecordBatch) -> Iterator[bytes]:
        config = self._config
        if config._form == "whole":
            yield from batch["_source"].cast(pa.binary()).to_pylist()
            return
        if config.esoptions.writes_nulls is None:
            values.refuse_json_nulls(batch)
        columns = {name: self._values(batch, name) for name in batch.schema.names if name != "_id"}
        keeps_nulls, is_upsert = config.esoptions.writes_nulls, config.savemode == "upsert"
        for row in range(len(batch)):
            document = {n: c[row] for n, c in columns.items() if keeps_nulls or c[row] is not None}
            body = {"doc": document, "doc_as_upsert": is_upsert} if config.merges else document
            yield exact_json.encode(body)

    def _values(self, batch: pa.RecordBatch, name: str) -> list[Any]:
        leaf = partial(updates.short_leaf, name) if self._config.merges else values.json_leaf
        return values.to_values(batch[name], leaf)

    def _send(self, node: Node, items: list[bytes]) -> None:
        for wait in (*WAITS, None):
            if not (items := self._attempt(node, items)):
                return
            if wait is None:
                raise RetryableError("The server is still too busy to take documents.")
            sleep(wait)

    def _attempt(self, node: Node, items: list[bytes]) -> list[bytes]:
        """Sends one bulk request, and returns the items that the server was too busy for."""
        pipeline = self._config.esoptions.pipeline
        self.in_doubt, parameters = len(items), {"pipeline": pipeline} if pipeline else {}
        try:
            reply = node.call("POST", f"{node.path}/_bulk", b"".join(items), **parameters)
        except exceptions.TransportError as error:
            if error.status_code in range(400, 500):
                self.in_doubt = 0
            if error.status_code == 429:
                return items
            raise
        results = [result for item in reply["items"] for result in item.values()]
        busy = [item for item, one in zip(items, results, strict=True) if one["status"] == 429]
        self.stored += sum(result["status"] < 300 for result in results)
        self.in_doubt = sum(result["status"] >= 500 for result in results)
        if refused := [one for one in results if one["status"] >= 300 and one["status"] != 429]:
            kind = RetryableError if self.in_doubt == len(refused) else GraphferryError
            raise kind(f"A document was refused: {reason_of(refused[0].get('error'))}")
        return busy

    def commit(self, receipts: Sequence[Any]) -> None:
        with self._config.connected() as node, suppress(exceptions.NotFoundError):
            if node.call("POST", f"{node.path}/_refresh")["_shards"]["failed"]:
                raise RetryableError("A shard failed to refresh, so some rows do not show yet.")
