"""Sends rows through their mutation, and counts, rejects or reports each by its outcome."""

from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial
from typing import NamedTuple

from destination_graph.config import DestinationConfig
from destination_graph.mutate.journal import Journal
from destination_graph.mutate.mutation_file import Mutation
from destination_graph.mutate.source_rows import digest
from destination_graph.mutate.target import MutationTarget
from destination_graph.records.entries import Entry
from destination_graph.rejects import Rejects
from destination_graph.write.batches import MAX_BATCH_BYTES
from graph_core import exact_json
from graph_core.airbyte.progress import LastWrite, OnProgress, Progress
from graph_core.errors import ConfigError, RowError, ServerError
from graph_core.exact_json import JsonObject
from graph_core.mutations.outcome import BatchError, Fate, confirm

_BATCH_SIZE = 100


class Item(NamedTuple):
    """A row that is ready to send."""

    id: bytes
    """The same for this row in every run."""
    entry: Entry
    value: JsonObject
    """The row as the mutation takes it."""


class Sender:
    """Sends batches in order, or up to `jobs` at once. Two models never overlap."""

    def __init__(
        self,
        config: DestinationConfig,
        target: MutationTarget,
        journal: Journal | None,
        rejects: Rejects,
        report: OnProgress,
    ) -> None:
        self._config, self._target, self._journal = config, target, journal
        self._rejects, self._report = rejects, report
        # Only the user knows whether the order of the rows matters to the API.
        self._jobs = config.jobs if "jobs" in config.model_fields_set else 1
        # A batch that fails in part leaves all its rows in doubt, and none could be skipped.
        is_skipping = config.invalid_record_strategy == "SKIP" and not config.idempotent
        self._size = config.mutation_batch_size or (1 if is_skipping else _BATCH_SIZE)
        self._threads = ThreadPoolExecutor(self._jobs)
        self._running: dict[Future[None], set[bytes]] = {}
        self._open: list[Item] = []
        self._open_bytes, self._model = 0, ""
        self._written_models: set[str] = set()

    def add(self, item: Item, *, in_order: bool = False) -> None:
        """With `in_order`, the item is sent only once the requests before it are confirmed."""
        if item.entry.model != self._model:
            self.finish()
            self._model = item.entry.model
        if in_order or any(item.id in ids for ids in self._running.values()):
            self._wait(most=0)
        self._open.append(item)
        self._open_bytes += len(exact_json.encode(item.value))
        size = self._size if self._target.mutation_for(self._model).slot.takes_list else 1
        if len(self._open) >= size or self._open_bytes >= MAX_BATCH_BYTES:
            self._start()

    def finish(self) -> None:
        """Sends what is left, and waits for every reply. Raises the first failure."""
        self._start()
        self._wait(most=0)

    def close(self) -> None:
        """Waits for the requests in flight, even after a failure, so that few stay in doubt."""
        self._threads.shutdown()

    def _start(self) -> None:
        if self._open:
            self._wait(most=self._jobs - 1)
            batch, self._open, self._open_bytes = self._open, [], 0
            sending = self._threads.submit(
                self._send, self._target.mutation_for(self._model), batch
            )
            self._running[sending] = {item.id for item in batch}

    def _wait(self, *, most: int) -> None:
        while len(self._running) > most or any(future.done() for future in self._running):
            for future in wait(self._running, return_when=FIRST_COMPLETED).done:
                future.result()
                del self._running[future]

    def _send(self, mutation: Mutation, batch: Sequence[Item]) -> None:
        if not (batch := self._unsent(mutation, batch)):
            return
        rows, is_safe = [item.value for item in batch], self._config.idempotent
        request = partial(self._target.api.mutate, mutation.request(rows), repeatable=is_safe)
        sent, is_one = exact_json.encode(rows), len(rows) == 1
        try:
            confirm(request, mutation.check, sent, is_one_record=is_one, needs_result=True)
        except BatchError as error:
            self._failed(mutation, batch, error)
        else:
            self._settle(batch, has_run=True)
            model = batch[0].entry.model
            self._report(Progress({"written": {model: len(batch)}}, self._witness(model)))

    def _witness(self, model: str) -> dict[str, LastWrite]:
        """Notes that the API shows the model's rows, so a later run can tell if they are gone."""
        is_first = model not in self._written_models
        self._written_models.add(model)
        if not (is_first and self._target.shows_rows(model)):
            return {}
        if self._journal:
            self._journal.readable(model)
        return {model: LastWrite()}

    def _describe(self, item: Item) -> str:
        return f"{item.entry.describe(self._target.schema)} ({item.entry.place})"

    def _failed(self, mutation: Mutation, batch: Sequence[Item], error: BatchError) -> None:
        if error.fate != Fate.UNKNOWN:
            self._settle(batch, has_run=False)
        if not error.blames_records or (error.fate == Fate.UNKNOWN and self._journal):
            kind = ConfigError if isinstance(error.__cause__, ConfigError) else ServerError
            raise kind(f"Could not write {batch[0].entry.model}. {error}") from error
        if len(batch) == 1:
            self._rejects.entry(batch[0].entry, RowError(str(error)))
        else:
            self._send(mutation, batch[: len(batch) // 2])
            self._send(mutation, batch[len(batch) // 2 :])

    def _unsent(self, mutation: Mutation, batch: Sequence[Item]) -> Sequence[Item]:
        """Notes the batch in the journal, and leaves out the rows that it lists already."""
        if not (journal := self._journal):
            return batch
        notes = [(i.id, digest(mutation.arguments, i.value), self._describe(i)) for i in batch]
        earlier = journal.claim(notes)
        unsent = [item for item, was in zip(batch, earlier, strict=True) if not was]
        changed = [
            i for i, n, was in zip(batch, notes, earlier, strict=True) if was and was != n[1]
        ]
        if same := len(batch) - len(unsent) - len(changed):
            self._report(Progress({"unchanged": {batch[0].entry.model: same}}))
        try:
            for item in changed:
                self._rejects.entry(item.entry, _changed(journal))
        except Exception:
            self._settle(unsent, has_run=False)
            raise
        return unsent

    def _settle(self, batch: Sequence[Item], *, has_run: bool) -> None:
        if self._journal:
            self._journal.settle((item.id for item in batch), has_run=has_run)


def _changed(journal: Journal) -> RowError:
    return RowError(
        f"It has been sent before with other values, according to {journal.path}, and to send it "
        "again could make a second row. If the mutation updates the row, add --idempotent."
    )
