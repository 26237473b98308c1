"""Works out what a write would store and delete, without writing. A comparison is built on it."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Protocol

from destination_graph.config import DestinationConfig
from destination_graph.pipeline import Converter, prune_policy
from destination_graph.prune.base import CannotPrune
from destination_graph.prune.stale_index import StaleRows
from destination_graph.records.entries import Entry
from destination_graph.records.row_parser import RowParser
from destination_graph.records.source_status import SourceStatus
from destination_graph.records.streams import Streams
from destination_graph.write import operations
from destination_graph.write.operations import Deletion
from graph_core.airbyte.messages import subject_of
from graph_core.dialects.interface import Graph, Span
from graph_core.errors import RowError
from graph_core.exact_json import JsonObject
from graph_core.model.rows import Key, Row


class Changes(Protocol):
    """Receives what a write would do. `at` orders deferred operations, and is None for others."""

    def expect(self, row: Row, at: float | None) -> None: ...
    def expect_gone(self, model: str, key: Key, at: float | None) -> None: ...


class Preview:
    """Takes a source's messages through the pipeline's steps, and only reads the graph."""

    def __init__(
        self, config: DestinationConfig, streams: Streams, graph: Graph, changes: Changes
    ) -> None:
        self.source = SourceStatus(config, streams, graph)
        self.converter = Converter(config, streams, graph.schema)
        self.policy = prune_policy(config, graph, self.source, self.converter)
        self.skipped = 0
        self.unknown_models = Counter[str]()
        """Rows of the models that the destination lacks."""
        self.refusal: str | None = None
        """Why pruning would delete nothing. Known once `stale` has been read."""
        # A value with no field to go to is a difference to show, where a copy would stop.
        self._rows = RowParser(graph.schema, drop_unknown=True)
        self.unknown_fields = self._rows.dropped
        self._uncounted = RowParser(graph.schema, drop_unknown=True)
        self._graph, self._schema, self._changes = graph, graph.schema, changes
        self._may_skip = config.invalid_record_strategy == "SKIP"

    def add(self, message: JsonObject) -> None:
        """Takes the source's next message, of any type."""
        if message["type"] != "RECORD":
            self.source.observe(message)
            return
        self.source.records += 1
        try:
            entries = self.converter.convert(message)
        except RowError as error:
            self._refuse(f"A record of {subject_of(message['record'])}", error)
            return
        for entry in entries:
            try:
                self._add_entry(entry)
            except RowError as error:
                self._refuse(entry.describe(self._schema), error)

    def rows_of(self, message: JsonObject) -> Iterator[Row]:
        """The valid rows that a record makes, without adding it to the input."""
        with suppress(RowError):
            for entry in self.converter.convert(message):
                if isinstance(row := operations.parse(entry, self._uncounted), Row):
                    yield row

    @cached_property
    def stale(self) -> StaleRows | None:
        """The rows that pruning would consider, once all the input is added. None if none ran."""
        if self.policy is None:
            return None
        stale = None
        try:
            self.policy.find_stale(skipped=self.skipped)
            self.policy.pruner.spare_needed()
            stale = self.policy.pruner.stale
            self.policy.check_limit()
        except CannotPrune as reason:
            self.refusal = str(reason)
        return stale

    def _add_entry(self, entry: Entry) -> None:
        if entry.model not in self._schema.models:
            self.unknown_models[entry.model] += 1
            return
        operation, at = operations.parse(entry, self._rows), operations.deferred_until(entry)
        if isinstance(operation, Row):
            self._changes.expect(operation, at)
            if self.policy:
                self.policy.pruner.keep(operation)
        elif isinstance(operation, Deletion):
            for key in self._matches(operation, entry.body["where"]):
                self._changes.expect_gone(entry.model, key, at)

    def _matches(self, deletion: Deletion, where: JsonObject) -> Iterator[Key]:
        model = deletion.model
        # Taken from the condition, a key also cancels an earlier write of a row that is gone.
        if where.keys() == set(model.key):
            with suppress(RowError):
                yield self._rows.row(model.name, where).key
                return
        for page in self._graph.scan(model, where=deletion.where, keys_only=True).pages(Span()):
            yield from (self._rows.key(model.name, row) for row in page.rows)

    def _refuse(self, what: str, error: RowError) -> None:
        if not self._may_skip:
            raise RowError(f"{what} would be refused by a copy. {error}") from error
        self.skipped += 1
