"""Carries operations out on the graph, and finds the very row that it refuses."""

import logging
from collections import defaultdict

from destination_graph.config import DestinationConfig
from destination_graph.records.entries import Entry
from destination_graph.rejects import Rejects
from destination_graph.transform.foreign_ids import key_selection, models_tested_by_id
from destination_graph.write.batches import Batch, Batches
from destination_graph.write.operations import Deletion, Operation
from destination_graph.write.plain_tables import PlainRows
from graph_core.airbyte import messages
from graph_core.airbyte.progress import LastWrite, Progress
from graph_core.dialects.interface import Graph
from graph_core.errors import RowError, ServerError
from graph_core.model.rows import Row
from graph_core.model.schema import ORIGIN

log = logging.getLogger(__name__)


class Writer:
    def __init__(
        self, config: DestinationConfig, graph: Graph, rejects: Rejects, output: messages.Output
    ) -> None:
        self._graph, self._rejects, self._output = graph, rejects, output
        self._max_delete = 1 if config.max_delete is None else config.max_delete
        size = config.edition_configs.batch_size
        self.batches = Batches(graph.schema, self._store, size=size, jobs=config.jobs)
        self.plain = PlainRows(graph, rejects, output, size)
        self._met: set[str] = set()

    @property
    def has_waiting_rows(self) -> bool:
        """Rows of batches that count as stored, but whose parents have yet to come."""
        return not self.plain.waiting.is_empty

    def apply(self, operation: Operation, entry: Entry, size: int) -> None:
        if isinstance(operation, Row):
            if operation.model not in self._met:
                self._meet(operation.model)
            self.batches.add(operation, entry, size)
            return
        self.batches.finish()
        if isinstance(operation, Deletion):
            self.finish()
            try:
                self._delete(operation, entry)
            except RowError as error:
                self._rejects.entry(entry, error)
            except ServerError as error:
                raise ServerError(f"Could not delete from {entry.model}. {error}") from error

    def finish(self) -> None:
        """Stores all that has come. A row that is still blocked or orphaned is refused."""
        self.batches.finish()
        self.plain.finish()

    def _meet(self, model: str) -> None:
        """Models mostly come whole, so the start of one is the time to try waiting rows again."""
        if self._graph.schema.models[model].foreign_keys or self.has_waiting_rows:
            self.batches.finish()
            waiting = self.plain.waiting
            if waiting.awaited <= self._met and not waiting.has_blocked:
                self.plain.release(may_wait=True)
        self._met.add(model)

    def _store(self, batch: Batch) -> None:
        by_model = defaultdict[str, Batch](list)
        for pair in batch:
            by_model[pair[0].model].append(pair)
        for model in sorted(by_model, key=self._graph.schema.order.__getitem__):
            try:
                if self._graph.schema.is_plain(model):
                    self.plain.store(by_model[model])
                else:
                    self._write(model, by_model[model])
            except ServerError as error:
                raise ServerError(f"Could not write {model}. {error}") from error

    def _write(self, model: str, batch: Batch) -> None:
        try:
            stamp = self._graph.write(self._graph.schema.models[model], [row for row, _ in batch])
        except RowError as error:
            if len(batch) == 1:
                self._rejects.entry(batch[0][1], error)
            else:
                self._write(model, batch[: len(batch) // 2])
                self._write(model, batch[len(batch) // 2 :])
            return
        origin = next(filter(None, (row.values.get(ORIGIN) for row, _ in reversed(batch))), None)
        last_write = {model: LastWrite(origin, stamp)} if origin and stamp else {}
        self._output.report(Progress({"written": {model: len(batch)}}, last_write))

    def _delete(self, deletion: Deletion, entry: Entry) -> None:
        model, schema = deletion.model, self._graph.schema
        deleted = self._graph.delete(model, deletion.where, most=self._max_delete)
        by_id = list(models_tested_by_id(schema, model, entry.body["where"]))
        if by_id and not deleted:
            needed = " and ".join(f"`id {key_selection(schema, m)}` of {m.name}" for m in by_id)
            no_match = (
                "No row matches, and ids belong to one graph. For the row to be found by its key, "
                f"the query must select {needed}."
            )
            if entry.has_foreign_id:
                raise RowError(no_match)
            # This may be a second run over a row that the first has deleted.
            log.warning("%s deleted nothing. %s", entry.describe(schema), no_match)
        withdrawn = {model.name: None} if deleted else {}
        self._output.report(Progress({"deleted": {model.name: deleted}}, withdrawn))
