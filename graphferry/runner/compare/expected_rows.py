"""Takes a source's messages through the destination's own steps, short of writing."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress

from destination_graph.config import DestinationConfig
from destination_graph.records.entries import Entry
from destination_graph.records.row_parser import RowParser
from destination_graph.transform.converter import Converter
from destination_graph.write import operations
from destination_graph.write.operations import Deletion
from graph_core.airbyte.messages import subject_of
from graph_core.dialects.interface import Graph, Span
from graph_core.errors import GraphferryError, RowError
from graph_core.exact_json import JsonObject
from graph_core.model.rows import Key, Row
from graphferry.runner.compare.sorted_rows import CHANGED, NOW, SortedRows


class Expectation:
    def __init__(
        self,
        config: DestinationConfig,
        converter: Converter,
        graph: Graph,
        ledger: SortedRows,
        keep: Callable[[Row], None] | None,
    ) -> None:
        self.skipped = 0
        self.homeless = Counter[str]()
        """Rows of models that the destination lacks."""
        # A value with no field to go to is a difference to show, where a copy would stop.
        self.rows = RowParser(graph.schema, drop_unknown=True)
        self._uncounted = RowParser(graph.schema, drop_unknown=True)
        self._converter, self._graph, self._ledger, self._keep = converter, graph, ledger, keep
        self._schema = graph.schema
        self._may_skip = config.invalid_record_strategy == "SKIP"

    def add(self, message: JsonObject) -> None:
        try:
            entries = self._converter.convert(message)
        except RowError as error:
            self._refuse(f"A record of {subject_of(message['record'])}", error)
            return
        for entry in entries:
            try:
                self._add_entry(entry)
            except RowError as error:
                self._refuse(entry.describe(self._schema), error)

    def add_changed(self, message: JsonObject, role: int = CHANGED) -> None:
        """Notes the rows that a record makes as no longer those that were copied."""
        with suppress(RowError):  # If it is there to be compared, `add` has dealt with it.
            for entry in self._converter.convert(message):
                if isinstance(row := operations.parse(entry, self._schema, self._uncounted), Row):
                    self._ledger.changed(row, role)

    def _add_entry(self, entry: Entry) -> None:
        if entry.model not in self._schema.models:
            self.homeless[entry.model] += 1
            return
        operation = operations.parse(entry, self._schema, self.rows)
        deferred = operations.deferred_until(entry) if entry.operation else None
        at = NOW if deferred is None else deferred
        if isinstance(operation, Row):
            self._ledger.expect(operation, at)
            if self._keep:
                self._keep(operation)
        elif isinstance(operation, Deletion):
            for key in self._matches(operation, entry.body["where"]):
                self._ledger.expect_gone(entry.model, key, at)

    def _matches(self, deletion: Deletion, where: JsonObject) -> Iterator[Key]:
        model = deletion.model
        # Taken from the condition, a key also cancels an earlier write of a row that is gone.
        if where.keys() == set(model.key):
            with suppress(RowError):
                yield self.rows.row(model.name, where).key
                return
        for page in self._graph.scan(model, where=deletion.where, keys_only=True).pages(Span()):
            yield from (self.rows.key(model.name, row) for row in page.rows)

    def _refuse(self, what: str, error: RowError) -> None:
        if not self._may_skip:
            raise GraphferryError(f"{what} would be refused by a copy. {error}") from error
        self.skipped += 1
