"""The destination's pipeline: records -> transform -> privacy -> write -> prune.

Each step has a folder of that name. `Converter` takes one record through the first three, which
need no graph, and `Pipeline` takes a whole input through all five.
"""

import logging
from collections import Counter
from collections.abc import Collection
from contextlib import closing
from functools import cached_property

from destination_graph.config import DestinationConfig
from destination_graph.privacy.anonymizer import Anonymizer
from destination_graph.privacy.unmasked_values import UnmaskedValues
from destination_graph.prune.mirror import Mirror
from destination_graph.prune.overwrite import Overwrite
from destination_graph.prune.policy import Policy
from destination_graph.records.entries import Entry
from destination_graph.records.reader import Lines, RecordReader, messages_in
from destination_graph.records.row_parser import RowParser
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
from graph_core.errors import ConfigError, GraphferryError, RowError
from graph_core.exact_json import JsonObject
from graph_core.model.rows import Row
from graph_core.model.schema import Schema

log = logging.getLogger(__name__)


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
        if is_replay := message.get("converted") is True:  # A line of a rejects file.
            entries = self.reader.rejected_entries(message)
        else:
            self.reader.validate(record)  # 1. records
            if self.transformer.applies_to(message):
                entries = self.transformer.apply(record)  # 2. transform
            else:
                entries = self.reader.entries(record.get("data"))
        for entry in entries:
            self.anonymizer.apply(entry)  # 3. privacy
            self.origins.assign(entry, is_replay=is_replay)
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
        self._source = source = SourceStatus(config, streams)
        self._converter = converter = Converter(config, streams, graph.schema)
        self._rows = RowParser(graph.schema, drop_unknown=config.unknown_fields == "drop")
        self._writer = Writer(config, graph, source, output)
        self._checkpoints = Checkpoints(source, converter.anonymizer, self._writer, output)
        self._policy = prune_policy(config, graph, source, converter)
        self._mask, self._rejects = converter.mask, self._writer.rejects
        self._filtered = Counter[str]()
        self._is_own_source = False

    def run(self, lines: Lines) -> int:
        """Writes the input to the graph. Returns 0, or the exit code for skipped rows."""
        with closing(self._writer.batches):
            for message, line, size in messages_in(lines, self._source.streams):
                if message["type"] == "RECORD":
                    self._take_record(message, line, size)
                else:
                    self._take_status(message)
            if self._mask and not self._source.is_fatal:
                self._mask.paths.validate(self._graph)
            self._finish()
        self._report_omissions()
        if self._source.is_fatal:
            raise GraphferryError(f"The copy is incomplete: {self._source.failure}.")
        if self._policy:
            self._policy.finish(self._output.report)
        return messages.EXIT_SKIPPED if self._rejects.count else 0

    def _take_record(self, message: JsonObject, line: int, size: int) -> None:
        record = message["record"]
        self._source.records += 1
        try:
            entries = self._convert(message)
        except RowError as error:
            self._rejects.record(self._converter.anonymizer.showable(record), line, error)
            return
        for entry in entries:
            entry.stream, entry.line = record.get("stream"), line
            try:
                self._write(operations.parse(entry, self._rows), entry, size // len(entries))
            except RowError as error:
                self._rejects.entry(entry, error)

    def _convert(self, message: JsonObject) -> list[Entry]:
        if not (entries := self._converter.convert(message)):
            self._filtered[messages.subject_of(message["record"])] += 1
        return entries

    def _write(self, operation: operations.Operation, entry: Entry, size: int) -> None:
        if self._policy and isinstance(operation, Row):
            self._policy.pruner.keep(operation)
        entry.has_foreign_id &= not self._is_own_source
        # Writes wait if the source would read them back, or if a misspelt path could leak a value.
        postpone = self._is_own_source or bool(self._mask and self._mask.paths.is_in_doubt)
        self._writer.add(operation, entry, size, postpone=postpone)  # 4. write

    def _take_status(self, message: JsonObject) -> None:
        self._source.observe(message)
        if summary := self._source.summary:
            self._is_own_source = summary.graph == self._graph.instance
        if self._is_own_source and self._mask:
            raise ConfigError(
                "A graph cannot be masked into itself: its originals would stay beside the "
                "masked rows. Give the mask another destination."
            )
        if messages.is_checkpoint(message):
            self._checkpoints.add(message)

    def _finish(self) -> None:
        self._writer.batches.finish()
        if self._source.is_fatal:
            return  # What waits is unconfirmed, so the next run brings it again, in order.
        self._writer.write_deferred()
        # Pruning comes as late as it can, so that a refused row prevents it. Only a deferred
        # deletion must follow it, since stale rows may be all that refers to the row to delete.
        if self._policy:
            self._policy.run(self._writer)  # 5. prune
        self._writer.write_remaining()
        self._writer.commit.finish(self._mask)
        self._checkpoints.finish()

    def _report_omissions(self) -> None:
        """Reports what was filtered out, dropped, masked or skipped."""
        dropped = self._rows.dropped
        self._output.report(Progress({"filtered": self._filtered}, dropped_fields=dropped))
        if masker := self._converter.anonymizer.masker:
            self._output.report(Progress(masked=masker.changed))
        if reason := self._converter.transformer.made_nothing:
            log.warning("Nothing was copied, because %s.", reason)
        self._converter.origins.warn_of_unused_replacements()
        if dropped:
            listed = ", ".join(f"{name} ({count})" for name, count in sorted(dropped.items()))
            log.info("Dropped the values of unknown fields: %s.", listed)
        if self._rejects.count and (file := self._rejects.file):
            log.warning("Skipped %d rows, saved in %s.", self._rejects.count, file.path)


def prune_policy(
    config: DestinationConfig, graph: Graph, source: SourceStatus, converter: Converter
) -> Policy | None:
    """Chooses how stale rows are deleted. None if the run only adds and updates."""
    if config.mirror:
        return Mirror(config, graph, source, None if config.dry_run else converter.unmasked)
    if any(stream.is_overwritten for stream in source.streams.values()):
        return Overwrite(config, graph, source, converter.origins)
    return None
