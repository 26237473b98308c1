"""The pipeline for a mutation: records -> transform -> privacy, as for any graph, and then send."""

from collections import Counter
from contextlib import ExitStack, closing

from destination_graph.config import DestinationConfig
from destination_graph.examples import Examples
from destination_graph.mutate.backlog import Backlog
from destination_graph.mutate.inputs import InputReader
from destination_graph.mutate.resume import open_journal
from destination_graph.mutate.sender import Item, Sender
from destination_graph.mutate.source_rows import SourceRow, SourceRows, digest
from destination_graph.mutate.target import MutationTarget
from destination_graph.records.entries import Entry
from destination_graph.records.reader import Lines, messages_in
from destination_graph.records.source_status import SourceStatus
from destination_graph.records.streams import Streams
from destination_graph.rejects import Rejects
from destination_graph.write.checkpoints import stream_of
from graph_core.airbyte import messages
from graph_core.airbyte.progress import Progress
from graph_core.dialects.interface import Graph
from graph_core.errors import ConfigError, GraphferryError, RowError
from graph_core.exact_json import JsonObject


class MutationPipeline:
    """One run of the `write` command, to an API that takes its rows through mutations."""

    _sender: Sender

    def __init__(
        self, config: DestinationConfig, streams: Streams, graph: Graph, output: messages.Output
    ) -> None:
        if any(stream.is_overwritten for stream in streams.values()):
            raise ConfigError(
                "A mutation cannot overwrite (--full-refresh), since it removes no rows. Use the "
                "sync mode append."
            )
        self._config, self._output = config, output
        self._target = target = MutationTarget(config, streams, graph)
        self._converter, self._source = target.converter, SourceStatus(config, streams, graph)
        self._source_rows, self._backlog = SourceRows(target.source), Backlog()
        self._inputs = InputReader(drop_unknown=config.unknown_fields == "drop")
        self._rejects = Rejects(config, target.schema, output)
        self._counts = {"filtered": Counter[str](), "checked": Counter[str]()}
        self._examples = Examples(config, target.converter, target.schema)
        self._states: dict[bytes, JsonObject] = {}

    def run(self, lines: Lines) -> int:
        """Sends the input's rows. Returns 0, or the exit code for skipped rows."""
        config, source, target = self._config, self._source, self._target
        with ExitStack() as stack:
            journal = stack.enter_context(open_journal(config, target))
            sender = Sender(config, target, journal, self._rejects, self._output.report)
            self._sender = stack.enter_context(closing(sender))
            for message, line, _ in messages_in(lines, source.streams):
                if message["type"] == "RECORD":
                    self._take_record(message, str(message.get("place") or f"input line {line}"))
                else:
                    source.observe(message)
                    self._converter.anonymizer.check_source(source)
                    self._take_state(message)
            if not source.is_fatal:
                self._send_backlog()
            sender.finish()
            self._report_omissions()
            if source.is_fatal:
                raise GraphferryError(f"The copy is incomplete: {source.failure}.")
            self._confirm_states()
        return messages.EXIT_SKIPPED if self._rejects.count else 0

    def _take_record(self, message: JsonObject, place: str) -> None:
        record, anonymizer = message["record"], self._converter.anonymizer
        self._source.records += 1
        source_row = self._source_rows.of(record)
        try:
            entries = self._converter.convert(message)
        except RowError as error:
            self._rejects.record(anonymizer.showable(record), place, error)
            return
        if not entries:
            self._counts["filtered"][messages.subject_of(record)] += 1
        if self._config.dry_run and (example := self._examples.of(record, entries)):
            self._output.report(Progress(example=example))
        for number, entry in enumerate(e for e in entries if e.operation != "Flush"):
            self._target.check_masked_names(messages.subject_of(record), entry.model)
            entry.stream, entry.place = record.get("stream"), place
            try:
                self._take_entry(entry, source_row, number)
            except RowError as error:
                self._rejects.entry(entry, error)

    def _take_entry(self, entry: Entry, source_row: SourceRow, number: int) -> None:
        if entry.row is None:
            raise RowError(
                f"A mutation sends whole rows, and cannot apply {entry.operation} records."
            )
        target, mask = self._target, self._converter.mask
        mutation = target.mutation_for(entry.model)
        value = self._inputs.row(entry, mutation, target.source.models.get(entry.model))
        item = Item(
            digest(target.graph.identity, mutation.calls, source_row.id, number), entry, value
        )
        if self._config.dry_run:
            self._show(item)
        elif (
            self._backlog.count  # After one row has had to wait, all do, to keep their order.
            or source_row.may_be_early
            or target.is_guessing
            or self._source.is_destination  # It must not read our writes back.
            or (mask and mask.paths.is_in_doubt)  # A typo could leak values.
        ):
            self._backlog.add(item, source_row)
        else:
            self._sender.add(item)

    def _show(self, item: Item) -> None:
        checked, made = self._counts["checked"], {item.entry.model: item.value}
        checked[item.entry.model] += 1
        if self._config.log_records:
            self._output.send(messages.record("dry_run", made, messages.now_millis()))

    def _send_backlog(self) -> None:
        if mask := self._converter.mask:
            mask.paths.validate()
        for item, has_parents in self._backlog:
            self._sender.add(item, in_order=has_parents)

    def _take_state(self, message: JsonObject) -> None:
        if self._config.dry_run or self._source.error or not messages.is_checkpoint(message):
            return
        self._states[stream_of(message)] = message
        # With a journal, that alone says what a rerun leaves out, so to delete it starts over.
        must_wait = self._backlog.count or self._converter.anonymizer.has_redacted_keys
        if self._config.idempotent and not must_wait:
            self._sender.finish()
            self._confirm_states()

    def _confirm_states(self) -> None:
        self._rejects.sync()
        self._output.send(*self._states.values())
        self._states.clear()

    def _report_omissions(self) -> None:
        masked = masker.changed if (masker := self._converter.anonymizer.masker) else {}
        self._output.report(Progress(self._counts, masked=masked))
        self._converter.transformer.warn_if_it_made_nothing()
        self._rejects.report_omissions(self._inputs.dropped)
