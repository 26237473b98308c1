"""Writes a migration's rows to a graph, through the destination connector. It never deletes."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, Self

import pyarrow as pa
from pydantic import model_validator

from destination_graph import DEFAULT_ORIGIN, DestinationConfig, RowParser, write_records
from graph_core.airbyte.progress import Progress
from graph_core.config.base import Name
from graph_core.dialects.interface import Graph, Staged
from graph_core.errors import ConfigError, GraphferryError, RowError
from graph_core.exact_json import JsonObject
from graph_core.model.rows import Row, token
from graph_core.model.schema import ORIGIN, Model
from graphferry.local_graph.storage.copy_history import CopyRecord
from graphferry.migrations import bad_rows
from graphferry.migrations.platform_api import Batches, Destination, Load, SaveMode, Scan, Source
from graphferry.migrations.platforms.graph.address import GraphAddress
from graphferry.migrations.platforms.graph.reading import GraphSource
from graphferry.migrations.platforms.graph.reading_back import WrittenColumns
from graphferry.migrations.platforms.graph.records import Records
from graphferry.migrations.unique_keys import KeyedLoad

_QUOTED_KEY = re.compile(r' \{".*\}')


class GraphDestination(GraphAddress, Destination):
    """Upserts rows into one model of a graph."""

    SIDE = "destination"

    model: Name
    origin: Name = DEFAULT_ORIGIN
    """For the rows that have none in a column `origin`."""
    savemode: SaveMode = "Append"
    """Append upserts by natural key."""
    _written: WrittenColumns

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

    def overlaps(self, source: Source) -> bool:
        """Whether the source is the same graph, as a write also creates rows in other models."""
        return isinstance(source, GraphSource) and source.address == self.address

    def load(self, schema: pa.Schema, *, is_distributed: bool) -> Load | None:
        self._setup().check_unprotected()
        with self.endpoint() as endpoint:
            graph = DestinationConfig.parse({"edition_configs": endpoint}).open()
            graph.check()
            model = self.keyed_model(graph)
            if is_distributed and (reason := self._why_not_distributed(graph, model)):
                raise ConfigError(f"{reason} Run this migration with --engine local.")
            records = Records(graph.schema, model, schema, rounds=not self.is_file)
            real = {} if model.is_plain else {ORIGIN: {"_is_null": False}}
            if self.savemode != "Append" and any(graph.exists([(model.name, real)])):
                if self.savemode == "Ignore":
                    return None
                raise GraphferryError("The model has rows, and savemode is ErrorIfExists.")
            self._written = WrittenColumns(records.columns, model.key, self.origin)
            return _Upserts(self, graph, records)

    def _why_not_distributed(self, graph: Graph, model: Model) -> str | None:
        if self.is_file:
            return "A local graph is a file on one machine, which Spark's workers cannot write."
        if isinstance(graph, Staged):
            return "A V1 graph takes one writer at a time."
        if any(link.model == model.name for link in model.foreign_keys):
            return "The table's rows refer to one another, so one writer must put them in order."
        return None

    def read_back(self) -> Scan:
        return self._written.scan(self)


class _Upserts(KeyedLoad):
    repeat = "upsert"

    def __init__(self, target: GraphDestination, graph: Graph, records: Records) -> None:
        self._target, self._schema, self._records = target, graph.schema, records
        self._is_staged = isinstance(graph, Staged)
        self.key = f"key ({', '.join(graph.schema.models[target.model].key)})"
        self._sent = self._written = 0
        self._input_error: Exception | None = None

    def keys(self, batch: pa.RecordBatch) -> Iterable[bytes]:
        rows = self._parsed(self._records.of(batch, keys_only=True))
        return (token(row.model, row.key) for row in rows)

    def write(self, batches: Batches) -> None:
        target, is_settled = self._target, False
        try:
            with target.endpoint(CopyRecord("a migration", models=(target.model,))) as endpoint:
                settings = {"edition_configs": endpoint, "origin": target.origin}
                write_records(DestinationConfig.parse(settings), self._read(batches), self._count)
        except Exception as error:
            is_settled = error is self._input_error
            if isinstance(error.__cause__, RowError) and not is_settled:
                is_settled = self._is_staged
                # The destination's own message would quote the row's key.
                reason = _QUOTED_KEY.sub("", str(error.__cause__))
                raise GraphferryError(f"The graph refuses a row. {reason}") from error
            raise
        finally:
            self.stored = self._written
            self.in_doubt = 0 if is_settled else self._sent - self.stored

    def _count(self, progress: Progress) -> None:
        self._written += sum(progress.counts.get("written", {}).values())

    def _read(self, batches: Batches) -> Iterator[JsonObject]:
        try:
            for records in bad_rows.converted(self.distinct(batches), self._checked):
                for record in records:
                    self._sent += 1
                    yield {self._target.model: record}
        except Exception as error:
            self._input_error = error
            raise

    def _checked(self, batch: pa.RecordBatch) -> list[JsonObject]:
        self._parsed(records := self._records.of(batch))
        return records

    def _parsed(self, records: list[JsonObject]) -> list[Row]:
        parser = RowParser(self._schema, drop_unknown=False)
        try:
            return [parser.row(self._target.model, record) for record in records]
        except RowError as error:
            raise GraphferryError(str(error)) from None
