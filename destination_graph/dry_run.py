"""A dry run: converts and validates every record, and shows what a few of them become."""

from collections import Counter

from destination_graph.config import DestinationConfig
from destination_graph.examples import Examples
from destination_graph.pipeline import Pipeline
from destination_graph.records.entries import Entry
from destination_graph.records.streams import Streams
from destination_graph.write.operations import Deletion, Operation, deferred_until
from graph_core.airbyte import messages
from graph_core.airbyte.progress import Progress
from graph_core.dialects.interface import Graph
from graph_core.exact_json import JsonObject
from graph_core.model.rows import Row


class DryRun(Pipeline):
    """A pipeline that counts and shows each operation, and writes and confirms nothing."""

    def __init__(
        self, config: DestinationConfig, streams: Streams, graph: Graph, output: messages.Output
    ) -> None:
        super().__init__(config, streams, graph, output)
        self._emits_records = config.log_records
        self._counts = {"checked": Counter[str](), "deletions": Counter[str]()}
        self._examples = Examples(config, self._converter, graph.schema)

    def _count_record(self, record: JsonObject, entries: list[Entry]) -> None:
        super()._count_record(record, entries)
        if example := self._examples.of(record, entries):
            self._output.report(Progress(example=example))

    def _write(self, operation: Operation, entry: Entry, size: int) -> None:
        deferred_until(entry)  # It validates `at`.
        if isinstance(operation, Row):
            if self._writer.commit.is_staged:  # It validates the row, and stores nothing yet.
                self._graph.write(self._graph.schema.models[operation.model], [operation])
            self._counts["checked"][entry.model] += 1
        elif isinstance(operation, Deletion):
            self._counts["deletions"][entry.model] += 1
        if self._emits_records:
            now = messages.now_millis()
            self._output.send(messages.record("dry_run", {entry.name: entry.body}, now))

    def _finish(self) -> None:
        self._writer.commit.reject_refusals(self._mask)
        self._output.report(Progress(self._counts))
