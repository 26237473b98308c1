"""One run of `write`: the order in which records, states and clean-ups take effect."""

import logging
from collections import Counter
from collections.abc import Iterable
from functools import partial

from destination_graph.config import DestinationConfig
from destination_graph.dry_run import DryRun
from destination_graph.privacy import unmasked_values
from destination_graph.prune.policy import clean_up_for
from destination_graph.records.entries import Entry
from destination_graph.records.row_parser import RowParser
from destination_graph.records.source_status import SourceStatus
from destination_graph.rejects import Rejects
from destination_graph.transform.converter import Converter
from destination_graph.write import operations
from destination_graph.write.deferred import DeferredEntries, Sized
from destination_graph.write.staged_commit import StagedCommit, require_success
from destination_graph.write.writer import Writer
from graph_core import exact_json
from graph_core.airbyte import messages
from graph_core.airbyte.catalog import ConfiguredStream
from graph_core.airbyte.progress import Progress
from graph_core.dialects.interface import Graph, Staged
from graph_core.errors import ConfigError, GraphferryError, RowError
from graph_core.exact_json import JsonObject
from graph_core.model.rows import Row

log = logging.getLogger(__name__)


class Pipeline:
    def __init__(
        self,
        config: DestinationConfig,
        streams: dict[str, ConfiguredStream],
        graph: Graph,
        output: messages.Output,
    ) -> None:
        self._config, self._graph, self._output = config, graph, output
        self._converter = Converter(config, streams, graph.schema)
        self._rows = RowParser(graph.schema, drop_unknown=config.unknown_fields == "drop")
        self._rejects = Rejects(config, graph.schema, output)
        self._staging = StagedCommit(graph, streams) if isinstance(graph, Staged) else None
        self._counts = self._staging.counts if self._staging else output
        self._applier = Writer(config, graph, self._rejects, self._counts)
        self._evidence = SourceStatus(config, streams)
        self._dry_run = DryRun(output, emit_records=config.log_records) if config.dry_run else None
        self._clean_up = clean_up_for(config, streams, graph, self._converter)
        self._mask = self._converter.mask
        self._originals = None
        if self._mask and config.mirror and not config.dry_run:
            self._originals = unmasked_values.Originals(self._converter, config.keep_origins)
        self._filtered = Counter[str]()
        # When the source reads this very graph, writes wait, so that it reads none of them back.
        self._is_own_source = False
        self._postponed, self._deferred = DeferredEntries(), DeferredEntries()
        self._held_states: dict[bytes, JsonObject] = {}
        self._offered_states: dict[bytes, JsonObject] = {}

    def run(self, lines: Iterable[tuple[int, int, JsonObject]]) -> int:
        """Takes messages with their line numbers and sizes; returns the exit code."""
        try:
            for line, size, message in lines:
                if message["type"] == "RECORD":
                    self._record(message, line, size)
                else:
                    self._other(message)
            self._finish()
        finally:
            self._applier.batches.settle()
        self._tell_what_was_left_out()
        if self._evidence.failure and self._config.fail_on_source_error:
            raise GraphferryError(f"The copy is incomplete: {self._evidence.failure}.")
        if self._clean_up and self._clean_up.failure:
            raise GraphferryError(self._clean_up.failure)
        self._sweep_originals()
        return messages.EXIT_SKIPPED if self._rejects.count else 0

    def _record(self, message: JsonObject, line: int, size: int) -> None:
        record = message["record"]
        self._evidence.records += 1
        try:
            entries = self._converter.convert(message)
        except RowError as error:
            self._rejects.record(self._converter.showable(record), line, error)
            return
        if not entries:
            self._filtered[messages.subject_of(record)] += 1
        if self._dry_run and self._converter.transformed and self._dry_run.wants_examples:
            self._dry_run.example(self._converter.showable(record).get("data", {}), entries)
        for entry in entries:
            entry.stream, entry.line = record.get("stream"), line
            try:
                self._entry(entry, size // len(entries))
            except RowError as error:
                self._rejects.entry(entry, error)

    def _entry(self, entry: Entry, size: int) -> None:
        operation = operations.parse(entry, self._graph.schema, self._rows)
        at = operations.deferred_until(entry) if entry.operation else None
        entry.has_foreign_id &= not self._is_own_source
        if self._clean_up and isinstance(operation, Row):
            self._clean_up.pruner.keep(operation)
        if self._dry_run:
            if self._staging and isinstance(operation, Row):  # It checks, and stores nothing.
                self._graph.write(self._graph.schema.models[operation.model], [operation])
            self._dry_run.apply(operation, entry)
        elif at is not None:
            self._deferred.add(entry, at)
        elif self._must_postpone():
            self._postponed.add(entry)
        else:
            self._applier.apply(operation, entry, size)

    def _must_postpone(self) -> bool:
        """A row is not written while a path of the mask may be misspelt. Later ones stay behind."""
        is_in_doubt = bool(self._mask and self._mask.paths.is_in_doubt)
        return self._is_own_source or is_in_doubt or not self._postponed.is_empty

    def _other(self, message: JsonObject) -> None:
        self._evidence.observe(message)
        if summary := self._evidence.summary:
            self._is_own_source = summary.graph == self._graph.instance
            if self._is_own_source and self._mask:
                raise ConfigError(
                    "A graph cannot be masked into itself: its originals would stay beside the "
                    "masked rows. Give the mask another destination."
                )
        # After an error, Faros's sources go on to checkpoint past the rows that they have lost.
        if self._dry_run or self._evidence.error or not messages.is_checkpoint(message):
            return
        if self._converter.has_redacted_keys:
            return  # Only a run that meets them all can tell whether two would merge.
        if self._evidence.is_truncation:
            return  # A retry would resume, and take the rows of the first attempt for stale.
        if self._postponed.is_empty and self._deferred.is_empty and not self._staging:
            self._applier.batches.when_stored(partial(self._offer, message))
        else:
            self._held_states[_stream_of(message)] = message

    def _offer(self, state: JsonObject) -> None:
        """Called in order, on another thread, once the batches before the state are done."""
        self._offered_states[_stream_of(state)] = state
        if not self._applier.has_waiting_rows:
            while self._offered_states:
                self._confirm(self._offered_states.pop(next(iter(self._offered_states))))

    def _confirm(self, state: JsonObject) -> None:
        self._rejects.sync()
        self._output.send(state)

    def _finish(self) -> None:
        if self._mask and not (self._evidence.failure and self._config.fail_on_source_error):
            self._mask.paths.settle(self._graph)
        if self._dry_run:
            if self._staging:
                self._staging.reject_misfits(self._rejects, self._converter.mask)
            self._dry_run.finish()
            return
        self._applier.batches.finish()
        # What waits has not been confirmed, so the next run brings it again, and all in order.
        if self._evidence.failure and self._config.fail_on_source_error:
            return
        self._replay(self._postponed)
        # The clean-up comes as late as it can, so that a refused row prevents it. Only a deferred
        # deletion must follow it, since stale rows may be all that refers to the row to delete.
        first, rest = self._deferred.split_before("Deletion")
        self._replay(first)
        self._clean()
        self._replay(rest)
        self._applier.finish()
        if self._staging:
            require_success(self._evidence)
            self._staging.reject_misfits(self._rejects, self._converter.mask)
        if self._evidence.is_success:
            self._graph.commit()
        if self._staging:
            self._staging.release(self._output)
        for state in (self._offered_states | self._held_states).values():
            self._confirm(state)
        self._rejects.sync()

    def _clean(self) -> None:
        """Rows that stale ones may be blocking are the only ones to be written after a mirror."""
        plain = self._applier.plain
        is_blocked = self._config.mirror and plain.retry()
        if not is_blocked:
            self._applier.finish()
        if self._clean_up:
            blocked = plain if is_blocked else None
            self._clean_up.run(self._evidence, self._counts, blocked, skipped=self._rejects.count)
            if is_blocked and self._clean_up.failure and not self._clean_up.has_deleted:
                raise GraphferryError(self._clean_up.failure)
        self._applier.finish()

    def _replay(self, spool: Iterable[Sized]) -> None:
        # Unknown fields were refused, or counted, when the entries came.
        rows = RowParser(self._graph.schema, drop_unknown=True)
        for entry, size in spool:
            self._applier.apply(operations.parse(entry, self._graph.schema, rows), entry, size)
        self._applier.batches.finish()

    def _sweep_originals(self) -> None:
        if not (self._originals and self._clean_up):
            return
        # A graph that has committed its draft takes no more.
        graph = self._config.open() if self._staging else self._graph
        rows, fields = self._originals.sweep(graph, self._clean_up.pruned)
        if cleared := self._originals.cleared:
            graph.commit()
            log.info("Cleared unmasked values in rows that stay: %s.", _listed(cleared))
        self._output.report(Progress(originals=fields))
        if rows:
            raise GraphferryError(unmasked_values.describe(rows, fields))

    def _tell_what_was_left_out(self) -> None:
        dropped = self._rows.dropped
        self._output.report(Progress({"filtered": self._filtered}, dropped_fields=dropped))
        if self._converter.masking:
            self._output.report(Progress(masked=self._converter.masking.changed))
        self._converter.warn_of_idle_settings()
        if dropped:
            log.info("Dropped the values of unknown fields: %s.", _listed(dropped))
        if self._rejects.count and (file := self._rejects.file):
            log.warning("Skipped %d rows, saved in %s.", self._rejects.count, file.path)


def _stream_of(state: JsonObject) -> bytes:
    return exact_json.encode((state["state"].get("stream") or {}).get("stream_descriptor"))


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{name} ({count})" for name, count in sorted(counts.items()))
