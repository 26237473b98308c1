"""The destination's pipeline: records -> transform -> privacy -> write -> prune.

Each step has a folder of that name. `Converter` takes one record through the first three, which
need no graph, and `Pipeline` takes a whole input through all five.
"""

from collections import Counter
from collections.abc import Collection
from contextlib import closing
from functools import cached_property

from destination_graph.config import DestinationConfig
from destination_graph.privacy.anonymizer import Anonymizer
from destination_graph.privacy.unmasked_values import UnmaskedValues
from destination_graph.prune.base import Policy
from destination_graph.prune.mirror import Mirror
from destination_graph.prune.overwrite import Overwrite
from destination_graph.records.entries import Entry
from destination_graph.records.reader import Lines, RecordReader, messages_in
from destination_graph.records.source_status import SourceStatus
from destination_graph.records.streams import Streams
from destination_graph.transform.transformer import Transformer
from destination_graph.write import operations
from destination_graph.write.checkpoints import Checkpoints
from destination_graph.write.origins import Origins
from destination_graph.write.writer import Writer
from graph_core.airbyte import messages
from graph_core.airbyte.progress import Progress
from graph_core.dialects.interface import Graph
from graph_core.errors import GraphferryError, RowError
from graph_core.exact_json import JsonObject
from graph_core.model.rows import Row
from graph_core.model.schema import Schema


class Converter:
    """Turns a record into the entries to write. Making one validates the settings for a schema."""

    def __init__(self, config: DestinationConfig, streams: Collection[str], schema: Schema) -> None:
        self.reader = RecordReader(streams, schema)
        self.transformer = Transformer(config, streams, schema)
        self.anonymizer = Anonymizer(config, schema)
        self.origins = Origins(config, streams, schema)
        self.mask, self._kept_origins = self.anonymizer.mask, config.keep_origins

    def convert(self, message: JsonObject) -> list[Entry]:
        record = message["record"]
        if fault := message.get("fault"):  # `load` could not read the row.
            raise RowError(str(fault))
        # 1. records: find the entries. A line of a rejects file has been transformed already.
        if is_replay := message.get("converted") is True:
            entries = self.reader.rejected_entries(message)
        else:
            self.reader.validate(record)
            # 2. transform: the expression makes the entries, if it applies to this stream.
            if self.transformer.applies_to(message):
                entries = self.transformer.apply(record)
            else:
                entries = self.reader.entries(record.get("data"))
        # 3. privacy: exclude, redact and mask.
        self.anonymizer.apply(entries)
        self.origins.assign(entries, is_replay=is_replay)
        return entries

    @cached_property
    def unmasked(self) -> UnmaskedValues | None:
        """Notes the values that are masked from now on, to look for them in the graph later."""
        if masker := self.anonymizer.masker:
            return UnmaskedValues(masker, self._kept_origins, self.origins.written)
        return None


class Pipeline:
    """One run of the `write` command."""

    def __init__(
        self, config: DestinationConfig, streams: Streams, graph: Graph, output: messages.Output
    ) -> None:
        self._graph, self._output = graph, output
        self._source = source = SourceStatus(config, streams, graph)
        self._converter = converter = Converter(config, streams, graph.schema)
        self._writer = Writer(config, graph, source, output)
        self._checkpoints = Checkpoints(source, converter.anonymizer, self._writer, output)
        self._policy = prune_policy(config, graph, source, converter)
        self._mask, self._filtered = converter.mask, Counter[str]()
        is_mirror = isinstance(self._policy, Mirror) and not config.dry_run
        self._stored = self._policy.pruner.stored if self._policy and is_mirror else None

    def run(self, lines: Lines) -> int:
        """Writes the input to the graph. Returns 0, or the exit code for skipped rows."""
        source, anonymizer = self._source, self._converter.anonymizer
        with closing(self._writer.batches):
            for message, line, size in messages_in(lines, source.streams):
                if message["type"] == "RECORD":
                    self._take_record(message, line, size)
                else:
                    source.observe(message)
                    anonymizer.check_source(source)
                    self._report_unchanged()
                    self._checkpoints.add(message)
            if self._mask and not source.is_fatal:
                self._mask.paths.validate(self._graph)
            self._finish()
        self._report_omissions()
        if source.is_fatal:
            raise GraphferryError(f"The copy is incomplete: {source.failure}.")
        if self._policy:
            self._policy.finish(self._output.report)
        return messages.EXIT_SKIPPED if self._writer.rejects.count else 0

    def _take_record(self, message: JsonObject, line: int, size: int) -> None:
        record, writer = message["record"], self._writer
        self._source.records += 1
        place = str(message.get("place") or f"input line {line}")  # `load` names its own files.
        try:
            entries = self._converter.convert(message)
        except RowError as error:
            writer.rejects.record(self._converter.anonymizer.showable(record), place, error)
            return
        self._count_record(record, entries)
        stream, size = record.get("stream"), size // (len(entries) or 1)
        for entry in entries:
            if self._stored and self._stored.has_identical(entry):
                continue
            entry.stream, entry.place = stream, place
            try:
                self._write(operations.parse(entry, writer.rows), entry, size)
            except RowError as error:
                writer.rejects.entry(entry, error)

    def _write(self, operation: operations.Operation, entry: Entry, size: int) -> None:
        # 4. write: in batches. Pruning must know which rows are not stale.
        if self._policy and isinstance(operation, Row):
            self._policy.pruner.keep(operation)
        if self._stored and not self._stored.needs_writing(operation, entry):
            return
        is_in_doubt = bool(self._mask and self._mask.paths.is_in_doubt)  # A typo could leak values.
        self._writer.add(operation, entry, size, postpone=is_in_doubt)

    def _report_unchanged(self) -> None:
        if self._stored and (unchanged := self._stored.unchanged):
            self._output.report(Progress({"unchanged": dict(unchanged)}))
            unchanged.clear()

    def _finish(self) -> None:
        self._report_unchanged()
        self._writer.batches.finish()
        if self._source.is_fatal:
            return  # What waits is unconfirmed, so the next run brings it again, in order.
        self._writer.write_deferred()
        # 5. prune: as late as it can be, so that a refused row prevents it. Only a deferred
        # deletion must follow it, since stale rows may be all that refers to the row to delete.
        if self._policy:
            self._policy.run(self._writer)
        self._writer.write_remaining()
        self._writer.commit.finish(self._mask)
        self._checkpoints.finish()

    def _count_record(self, record: JsonObject, entries: list[Entry]) -> None:
        """Counts a record that gave no entry. A dry run also shows the first few as examples."""
        if not entries:
            self._filtered[messages.subject_of(record)] += 1

    def _report_omissions(self) -> None:
        """Reports what was filtered out, masked, dropped or skipped."""
        masked = masker.changed if (masker := self._converter.anonymizer.masker) else {}
        self._output.report(Progress({"filtered": self._filtered}, masked=masked))
        self._converter.transformer.warn_if_it_made_nothing()
        self._converter.origins.warn_of_unused_replacements()
        self._writer.report_omissions()


def prune_policy(
    config: DestinationConfig, graph: Graph, source: SourceStatus, converter: Converter
) -> Policy | None:
    """Chooses how stale rows are deleted. None if the run only adds and updates."""
    if config.mirror:
        return Mirror(config, graph, source, None if config.dry_run else converter.unmasked)
    if any(stream.is_overwritten for stream in source.streams.values()):
        return Overwrite(config, graph, source, converter.origins)
    return None
