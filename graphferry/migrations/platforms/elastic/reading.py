"""Reads an index by scrolling, and checks that no document was left out."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Literal, Self
from urllib.parse import quote

import pyarrow as pa
from opensearchpy import exceptions

from graph_core import exact_json
from graph_core.errors import GraphferryError
from graph_core.exact_json import JsonObject
from graphferry.migrations.arrow import casting, inference
from graphferry.migrations.platform_api import Batches, Destination, RetryableError, Scan, Source
from graphferry.migrations.platforms.elastic import source_fields
from graphferry.migrations.platforms.elastic.curl import reason_of
from graphferry.migrations.platforms.elastic.index import Elastic, Node
from graphferry.migrations.platforms.elastic.options import EsOptions, clause

SLICE_ROWS = 250_000
_WHOLE = pa.schema((name, pa.string()) for name in ("_id", "_routing", "_source"))
_TIMES = (pa.date32(), pa.timestamp("us", "UTC"), pa.timestamp("ns", "UTC"))
_RICHER = {"date": _TIMES, "date_nanos": _TIMES, "binary": (pa.binary(),)}

Form = Literal["columns", "columns and ids", "whole"]


class ElasticSource(Source, Elastic):
    """An index in Elasticsearch or OpenSearch."""

    _form: Form = "columns"
    _has_whole_objects: bool = False

    def for_destination(self, destination: Destination, *, is_transformed: bool) -> Self:
        bound = self.model_copy()
        bound._has_whole_objects = destination.NESTS_AS_JSON and not is_transformed
        return bound

    def scan(self) -> Scan:
        options = self.esoptions
        with self.connected() as node:
            lost = source_fields.left_out(node.indices())
        patterns = options.included, options.excluded
        if lost := [path for path in lost if source_fields.is_picked(path, *patterns)]:
            raise GraphferryError(
                f"The mapping's _source does not keep {', '.join(dict.fromkeys(lost))}, so those "
                "values cannot be read. To go on without them, list them in the esoptions key "
                "es.read.field.exclude."
            )
        return Reader(self, options, self._form).scan(has_whole_objects=self._has_whole_objects)


class Reader:
    """Reads an index's documents, as columns or whole."""

    def __init__(self, config: Elastic, options: EsOptions, form: Form) -> None:
        self._config, self._options, self._form = config, options, form
        self._query = {"query": clause(options.query)}

    def scan(self, *, has_whole_objects: bool = False) -> Scan:
        with self._config.connected() as node:
            indices = node.indices()
            latest = indices[max(indices)]
            count = partial(node.call, "POST", f"{self._path(node)}/_count", self._query)
            # A pattern would pass over a closed index, and a refresh would wait for a lost shard.
            _check_shards(count(expand_wildcards="open,closed"))
            with suppress(exceptions.AuthorizationException):
                node.call("POST", f"{node.path}/_refresh")  # Or the newest documents are unseen.
            counted = count()
            if node.may_hide_vectors and source_fields.has_vectors(indices):
                self._query["_source"] = {"exclude_vectors": False}
            if self._form == "whole":
                source = _WHOLE[2].with_metadata({"index": exact_json.encode(latest)})
                schema = _WHOLE.set(2, source)
            else:
                schema = self._columns(node, latest["mappings"].get("properties", {}))
        schema = inference.with_whole_objects(schema) if has_whole_objects else schema
        most = min(counted["count"] // SLICE_ROWS, counted["_shards"]["total"])
        slices = [{"slice": {"id": n, "max": most}} for n in range(most)] if most > 1 else [{}]
        partitions = [partial(self._batches, schema, one) for one in slices]
        return Scan(schema, partitions, is_ordered=False)

    def _path(self, node: Node) -> str:
        is_typed = node.has_types and self._config.type
        return f"{node.path}/{quote(self._config.type, safe='')}" if is_typed else node.path

    def _columns(self, node: Node, mapped: JsonObject) -> pa.Schema:
        """Infers the columns from all documents.

        A mapped type is used only if every value fits it.
        """
        kinds = {name: list(_RICHER.get(field.get("type"), ())) for name, field in mapped.items()}
        kinds = {n: k for n, k in kinds.items() if k and (self._options.has_dates or len(k) == 1)}

        def pages() -> Iterator[Sequence[JsonObject]]:
            for documents in self._pages(node, {}):
                for name, left in kinds.items():
                    left[:] = [k for k in left if _holds(k, [d.get(name) for d in documents])]
                yield documents

        found = inference.schema_of(pages())
        return pa.schema(f.with_type((kinds.get(f.name) or [f.type])[0]) for f in found)

    def _batches(self, schema: pa.Schema, portion: JsonObject) -> Batches:
        with self._config.connected() as node:
            for documents in self._pages(node, portion):
                yield casting.from_documents(documents, schema)

    def _pages(self, node: Node, portion: JsonObject) -> Iterator[list[JsonObject]]:
        keepalive, seen = self._options.keepalive, 0
        search = self._query | portion | {"size": self._options.page_size, "sort": ["_doc"]}
        page = node.call("POST", f"{self._path(node)}/_search", search, scroll=keepalive)
        total = page["hits"]["total"]
        total = total["value"] if isinstance(total, dict) else total
        try:
            while hits := _hits(page):
                seen += len(hits)
                yield list(map(self._row, hits))
                onward = {"scroll": keepalive, "scroll_id": page["_scroll_id"]}
                page = node.call("POST", "/_search/scroll", onward)
        finally:
            with suppress(exceptions.TransportError, KeyError):
                node.call("DELETE", "/_search/scroll", {"scroll_id": [page["_scroll_id"]]})
        if seen != total:
            raise RetryableError(f"The search gave {seen:,} of its {total:,} documents.")

    def _row(self, hit: JsonObject) -> JsonObject:
        if (row := hit.get("_source")) is None:
            raise GraphferryError("The index does not keep its documents' _source.")
        options = self._options
        if options.included or options.excluded or options.arrays:
            row = self._shaped(row, "", is_included=not options.included)
        if options.has_metadata:
            row["_metadata"] = {name: hit.get(name) for name in ("_index", "_id", "_routing")}
        if self._form == "whole":
            row = {"_routing": hit.get("_routing"), "_source": exact_json.encode(row).decode()}
        return row if self._form == "columns" else {"_id": hit["_id"]} | row

    def _shaped(self, value: Any, prefix: str, *, is_included: bool) -> Any:
        """Applies the include, exclude and array options.

        The server's filter would round long numbers.
        """
        if isinstance(value, list):
            return [self._shaped(item, prefix, is_included=is_included) for item in value]
        if not isinstance(value, dict):
            return value
        options, shaped = self._options, {}
        for name, member in value.items():
            path = prefix + name
            if source_fields.matches(path, options.excluded):
                continue
            is_whole = is_included or source_fields.matches(path, options.included)
            member = self._shaped(member, f"{path}.", is_included=is_whole)
            items = member if isinstance(member, list) else [member]
            if is_whole or any(item and isinstance(item, dict) for item in items):
                is_array = member is not None and source_fields.matches(path, options.arrays)
                shaped[name] = items if is_array else member
        return shaped


def _holds(kind: pa.DataType, found: list[Any]) -> bool:
    with suppress(casting.InexactError):
        if all(value is None or type(value) is str for value in found):
            casting.from_values(found, kind, "")
            return True
    return False


def _check_shards(reply: JsonObject) -> None:
    shards = reply["_shards"]
    if shards["failed"] or shards["successful"] < shards["total"]:  # Skipped ones are successful.
        reasons = [reason_of(failure.get("reason")) for failure in shards.get("failures", ())]
        raise RetryableError(f"A shard failed: {reasons[0] if reasons else 'it did not answer'}")


def _hits(page: JsonObject) -> list[JsonObject]:
    _check_shards(page)
    if page["timed_out"]:
        raise RetryableError("The search timed out on the server.")
    return page["hits"]["hits"]  # type: ignore[no-any-return]
