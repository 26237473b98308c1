"""Shows what a run would write."""

from collections import Counter

from destination_graph.entries import Entry
from destination_graph.operations import Deletion, Operation
from graph_core import airbyte
from graph_core.exact_json import Object
from graph_core.rows import Row

_CHANGED_SHOWN, _UNCHANGED_SHOWN = 5, 2


class DryRun:
    def __init__(self, output: airbyte.Output, *, emit_records: bool) -> None:
        self._output, self._emit_records = output, emit_records
        self._counts = {"checked": Counter[str](), "deletions": Counter[str]()}
        self._changed = 0
        self._unchanged: list[Object] = []

    @property
    def wants_examples(self) -> bool:
        return self._changed < _CHANGED_SHOWN

    def example(self, before: Object, entries: list[Entry]) -> None:
        """Prefers records that the expression changed, since most often it passes the rest."""
        after = [{entry.name: entry.body} for entry in entries]
        example = airbyte.log("DEBUG", "An example.", example={"before": before, "after": after})
        if after != [before]:
            self._changed += 1
            self._output.send(example)
        elif len(self._unchanged) < _UNCHANGED_SHOWN:
            self._unchanged.append(example)

    def apply(self, operation: Operation, entry: Entry) -> None:
        if isinstance(operation, Row | Deletion):
            self._counts["checked" if isinstance(operation, Row) else "deletions"][entry.model] += 1
        if self._emit_records:
            now = airbyte.now_millis()
            self._output.send(airbyte.record("dry_run", {entry.name: entry.body}, now))

    def finish(self) -> None:
        self._output.send(airbyte.counts(self._counts), *([] if self._changed else self._unchanged))
