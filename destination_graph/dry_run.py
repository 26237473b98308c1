"""Shows what a run would write."""

from collections import Counter

from destination_graph.records.entries import Entry, sole_entry
from destination_graph.write.operations import Deletion, Operation
from graph_core.airbyte import messages
from graph_core.airbyte.progress import Progress
from graph_core.exact_json import JsonObject
from graph_core.model.rows import Row
from graph_core.model.schema import ORIGIN

# Each outcome has its own share, so that a common one does not hide a rare one.
_EXAMPLES = {"changed": 5, "left out": 2, "unchanged": 1}


class DryRun:
    def __init__(self, output: messages.Output, *, emit_records: bool) -> None:
        self._output, self._emit_records = output, emit_records
        self._counts = {"checked": Counter[str](), "deletions": Counter[str]()}
        self._wanted = Counter(_EXAMPLES)

    @property
    def wants_examples(self) -> bool:
        return self._wanted.total() > 0

    def example(self, before: JsonObject, entries: list[Entry]) -> None:
        outcome = _outcome(sole_entry(before), entries)
        if self._wanted[outcome]:
            self._wanted[outcome] -= 1
            shown = {"before": before, "after": [{entry.name: entry.body} for entry in entries]}
            self._output.report(Progress(example=shown))

    def apply(self, operation: Operation, entry: Entry) -> None:
        if isinstance(operation, Row | Deletion):
            self._counts["checked" if isinstance(operation, Row) else "deletions"][entry.model] += 1
        if self._emit_records:
            now = messages.now_millis()
            self._output.send(messages.record("dry_run", {entry.name: entry.body}, now))

    def finish(self) -> None:
        self._output.report(Progress(self._counts))


def _outcome(given: Entry | None, made: list[Entry]) -> str:
    if not made:
        return "left out"
    if given is None or [entry.name for entry in made] != [given.name]:
        return "changed"
    # A row that came without an origin gets one whatever the expression does.
    is_same = made[0].body == {ORIGIN: made[0].body.get(ORIGIN)} | given.body
    return "unchanged" if is_same else "changed"
