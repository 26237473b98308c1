"""Rows into a graph, through the destination connector's own writer. Nothing is ever deleted."""

import io
import re
from collections.abc import Iterable, Iterator
from typing import Literal, Self

import pyarrow as pa
from pydantic import model_validator

from destination_graph import destination
from destination_graph.config import DestinationConfig, Edition
from destination_graph.records.row_parser import RowParser
from destination_graph.records.streams import DEFAULT_ORIGIN
from graph_core import exact_json
from graph_core.airbyte import messages
from graph_core.config.base import Name
from graph_core.dialects.interface import Graph, Staged
from graph_core.errors import ConfigError, GraphferryError, RowError
from graph_core.exact_json import JsonObject
from graph_core.model.rows import Row, token
from graph_core.model.schema import ORIGIN, Model
from graphferry.local_graph.storage.copy_history import Copy
from graphferry.migrations import bad_rows
from graphferry.migrations.platform_api import Batches, Destination, Load, SaveMode, Scan, Source
from graphferry.migrations.platforms.graph.address import GraphEnd
from graphferry.migrations.platforms.graph.reading import GraphSource
from graphferry.migrations.platforms.graph.reading_back import Written
from graphferry.migrations.platforms.graph.records import Records
from graphferry.migrations.unique_keys import KeyedLoad

_CATALOG = {"streams": [{"stream": {"name": messages.GRAPH_STREAM}}]}
_QUOTED_KEY = re.compile(r' \{".*\}')


class GraphDestination(GraphEnd, Destination):
    SIDE = "destination"

    model: Name
    origin: Name = DEFAULT_ORIGIN
    """For the rows that have none in a column `origin`."""
    savemode: SaveMode = "Append"
    """Append upserts by natural key."""
    _written: Written

    @model_validator(mode="after")
    def _deletes_nothing(self) -> Self:
        if self.savemode == "Overwrite":
            raise ValueError(
                "savemode Overwrite is not supported, since other rows may refer to these. "
                "To delete the rows that a graph should not have, use graphferry copy --mirror"
            )
        return self

    @property
    def effect(self) -> Literal["upsert"]:
        return "upsert"

    def disturbs(self, source: Source) -> bool:
        """A write also makes the rows that it refers to, in other models."""
        return isinstance(source, GraphSource) and source.address == self.address

    def load(self, schema: pa.Schema, *, is_spread: bool) -> Load | None:
        with self.endpoint() as endpoint:
            graph = Edition.parse(endpoint).open()
            graph.check()
            model = self.keyed_model(graph)
            if is_spread and (reason := self._why_not_spread(graph, model)):
                raise ConfigError(f"{reason} Run this migration with --engine local.")
            records = Records(graph.schema, model, schema, rounds=not self.is_file)
            real = {} if model.is_plain else {ORIGIN: {"_is_null": False}}
            if self.savemode != "Append" and any(graph.exists([(model.name, real)])):
                if self.savemode == "Ignore":
                    return None
                raise GraphferryError("The model has rows, and savemode is ErrorIfExists.")
            self._written = Written(records.columns, model.key, self.origin)
            return _Upserts(self, graph, records)

    def _why_not_spread(self, graph: Graph, model: Model) -> str | None:
        if self.is_file:
            return "A local graph is a file on one machine, which Spark's workers cannot write."
        if isinstance(graph, Staged):
            return "A V1 graph takes one writer at a time."
        if any(link.model == model.name for link in model.foreign_keys):
            return "The table's rows refer to one another, so one writer must put them in order."
        return None

    def read_back(self) -> Scan:
        return self._written.scan(self)


class _Confirmations(messages.Output):
    """Counts the rows that the writer reports as stored."""

    def __init__(self) -> None:
        super().__init__(io.BytesIO())
        self.written = 0

    def send(self, *messages: JsonObject) -> None:
        with self._lock:
            for message in messages:
                self.written += sum(message.get("counts", {}).get("written", {}).values())


class _Upserts(KeyedLoad):
    repeat = "upsert"

    def __init__(self, end: GraphDestination, graph: Graph, records: Records) -> None:
        self._end, self._schema, self._records = end, graph.schema, records
        self._is_staged = isinstance(graph, Staged)
        self.key = f"key ({', '.join(graph.schema.models[end.model].key)})"
        self._sent = 0
        self._input_error: Exception | None = None

    def keys(self, batch: pa.RecordBatch) -> Iterable[bytes]:
        rows = self._parsed(self._records.of(batch, keys_only=True))
        return (token(row.model, row.key) for row in rows)

    def write(self, batches: Batches) -> None:
        settings = {"origin": self._end.origin, "skip_source_success_check": True}
        confirmed, is_settled = _Confirmations(), False
        try:
            with self._end.endpoint(Copy("a migration", models=(self._end.model,))) as endpoint:
                config = DestinationConfig.parse({"edition_configs": endpoint} | settings)
                destination.write(config, _CATALOG, enumerate(self._lines(batches), 1), confirmed)
        except GraphferryError as error:
            if isinstance(error.__cause__, RowError):  # Its own words would quote the row's key.
                is_settled = self._is_staged
                reason = _QUOTED_KEY.sub("", str(error.__cause__))
                raise GraphferryError(f"The graph refuses a row. {reason}") from error
            if self._input_error and type(error) is GraphferryError:
                is_settled = True
                raise self._input_error from self._input_error.__cause__
            raise
        finally:
            self.stored = confirmed.written
            self.in_doubt = 0 if is_settled else self._sent - self.stored

    def _lines(self, batches: Batches) -> Iterator[bytes]:
        """A fault ends the input in good order, so that no row is left in flight and uncounted."""
        try:
            for records in bad_rows.converted(self.distinct(batches), self._checked):
                for record in records:
                    self._sent += 1
                    message = messages.record(messages.GRAPH_STREAM, {self._end.model: record}, 0)
                    yield exact_json.encode(message)
        except Exception as error:  # noqa: BLE001 (`write` raises it)
            self._input_error = error
            yield exact_json.encode(messages.error_trace(GraphferryError("A row was not read.")))

    def _checked(self, batch: pa.RecordBatch) -> list[JsonObject]:
        self._parsed(records := self._records.of(batch))
        return records

    def _parsed(self, records: list[JsonObject]) -> list[Row]:
        parser = RowParser(self._schema, drop_unknown=False)
        try:
            return [parser.row(self._end.model, record) for record in records]
        except RowError as error:
            raise GraphferryError(str(error)) from None
