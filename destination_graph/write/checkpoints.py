"""Confirms the source's states, each only once all the records before it are stored.

A state is confirmed by sending it back. The next run resumes from the last confirmed one, so a
state that is confirmed too early loses rows.
"""

from functools import partial

from destination_graph.privacy.anonymizer import Anonymizer
from destination_graph.records.source_status import SourceStatus
from destination_graph.write.writer import Writer
from graph_core import exact_json
from graph_core.airbyte import messages
from graph_core.exact_json import JsonObject


class Checkpoints:
    """Holds the latest state of each stream until it is safe to confirm."""

    def __init__(
        self, source: SourceStatus, anonymizer: Anonymizer, writer: Writer, output: messages.Output
    ) -> None:
        self._source, self._anonymizer = source, anonymizer
        self._writer, self._output = writer, output
        self._after_orphans: dict[bytes, JsonObject] = {}
        self._at_the_end: dict[bytes, JsonObject] = {}

    def add(self, state: JsonObject) -> None:
        """Takes any message but a record, and ignores all that are not states to resume from."""
        if self._writer.is_dry_run or not messages.is_checkpoint(state):
            return
        if self._source.error:
            return  # After an error, Faros's sources checkpoint past the rows that they have lost.
        if self._anonymizer.has_redacted_keys:
            return  # Only a run that meets all those keys can tell whether two would merge.
        if self._source.is_truncation:
            return  # A retry would resume, and take the rows of the first attempt for stale.
        if self._writer.is_holding_back:
            self._at_the_end[stream_of(state)] = state
        else:
            self._writer.batches.when_stored(partial(self._on_stored, state))

    def finish(self) -> None:
        """Confirms the states that are still held. Call it after the commit."""
        self._confirm(self._after_orphans | self._at_the_end)

    def _on_stored(self, state: JsonObject) -> None:
        """Called in order, on another thread, once the batches before the state are done."""
        self._after_orphans[stream_of(state)] = state
        if self._writer.plain.orphans.is_empty:
            self._confirm(self._after_orphans)
            self._after_orphans.clear()

    def _confirm(self, states: dict[bytes, JsonObject]) -> None:
        self._writer.rejects.sync()
        self._output.send(*states.values())


def stream_of(state: JsonObject) -> bytes:
    return exact_json.encode((state["state"].get("stream") or {}).get("stream_descriptor"))
