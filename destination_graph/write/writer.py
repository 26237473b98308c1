"""Applies operations to the graph. When a batch is refused, it finds the row at fault."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import dropwhile, takewhile

from destination_graph.config import DestinationConfig
from destination_graph.records.entries import Entry
from destination_graph.records.row_parser import RowParser, key_selection
from destination_graph.records.source_status import SourceStatus
from destination_graph.rejects import Rejects
from destination_graph.write import operations
from destination_graph.write.batches import Batch, Batches, counts_of
from destination_graph.write.commit import Commit
from destination_graph.write.deferred import DeferredEntries, Sized
from destination_graph.write.operations import Deletion, Operation
from destination_graph.write.plain_tables import PlainTableWriter
from graph_core.airbyte import messages
from graph_core.airbyte.progress import LastWrite, Progress
from graph_core.dialects.interface import Graph
from graph_core.errors import RowError, ServerError
from graph_core.exact_json import JsonObject
from graph_core.model.rows import Row, row_object
from graph_core.model.schema import ORIGIN, Model, Schema

log = logging.getLogger(__name__)


class Writer:
    """Writes rows in batches and runs deletions, with the same result as one at a time."""

    def __init__(
        self, config: DestinationConfig, graph: Graph, source: SourceStatus, output: messages.Output
    ) -> None:
        size = config.edition_configs.batch_size
        self.rows = RowParser(graph.schema, drop_unknown=config.unknown_fields == "drop")
        self.rejects = Rejects(config, graph.schema, output)
        self.commit = Commit(graph, source, self.rejects, output.report)
        self.batches = Batches(graph.schema, self._store, size=size, jobs=config.jobs)
        self.plain = PlainTableWriter(graph, self.rejects, self.commit.report, size)
        self.is_dry_run = config.dry_run
        self._graph, self._schema, self._source = graph, graph.schema, source
        self._max_delete = 1 if config.max_delete is None else config.max_delete
        self._postponed, self._deferred = DeferredEntries(), DeferredEntries()
        self.started_models: set[str] = set()

    @property
    def is_holding_back(self) -> bool:
        """Whether something that has been added will not be stored before the input ends."""
        return self.commit.is_staged or not (self._postponed.is_empty and self._deferred.is_empty)

    def add(self, operation: Operation, entry: Entry, size: int, *, postpone: bool) -> None:
        """Takes the next operation. After one is postponed, all are, to keep their order."""
        if self._source.is_destination:  # Its ids are ours, and it must not read our writes back.
            entry.has_foreign_id, postpone = False, True
        if (at := operations.deferred_until(entry)) is not None:
            self._deferred.add(entry, at)
        elif postpone or not self._postponed.is_empty:
            self._postponed.add(entry)
        else:
            self._apply(operation, entry, size)

    def write_deferred(self) -> None:
        """Applies what has waited for the end of the input, up to the first deferred deletion."""
        self._replay(self._postponed)
        self._replay(takewhile(_is_no_deletion, self._deferred))

    def write_remaining(self) -> None:
        """Applies the first deferred deletion and all that follows it, and stores every row."""
        self._replay(dropwhile(_is_no_deletion, self._deferred))
        self.flush()

    def report_omissions(self) -> None:
        """Reports the values that were dropped, and the rows that were skipped."""
        self.rejects.report_omissions(self.rows.dropped)

    def _replay(self, entries: Iterable[Sized]) -> None:
        # Unknown fields were refused, or counted, when the entries came.
        rows = RowParser(self._schema, drop_unknown=True)
        for entry, size in entries:
            self._apply(operations.parse(entry, rows), entry, size)
        self.batches.finish()

    def _apply(self, operation: Operation, entry: Entry, size: int) -> None:
        if isinstance(operation, Row):
            if operation.model not in self.started_models:
                self._start_model(operation.model)
            if not (entry.operation or self._schema.models[entry.model].is_plain):
                entry.body = {}  # To save memory. Its row can give it back.
            self.batches.add(operation, entry, size)
            return
        self.batches.finish()
        if isinstance(operation, Deletion):
            self.flush()
            try:
                self._delete(operation, entry)
            except RowError as error:
                self.rejects.entry(entry, error)
            except ServerError as error:
                raise ServerError(f"Could not delete from {entry.model}. {error}") from error

    def flush(self) -> None:
        """Stores all the rows so far. One that is still blocked or an orphan is rejected."""
        self.batches.finish()
        self.plain.finish()

    def _start_model(self, model: str) -> None:
        """When a new model starts, retries the rows that lacked a parent."""
        orphans = self.plain.orphans
        if self._schema.models[model].foreign_keys or not orphans.is_empty:
            self.batches.finish()
            if orphans.awaited <= self.started_models and not orphans.has_blocked:
                self.plain.release(may_wait=True)
        self.started_models.add(model)

    def _store(self, batch: Batch) -> None:
        by_model = defaultdict[str, Batch](list)
        for pair in batch:
            by_model[pair[0].model].append(pair)
        for model in sorted(by_model, key=self._schema.order.__getitem__):
            try:
                if self._schema.is_plain(model):
                    self.plain.store(by_model[model])
                else:
                    self._write(model, by_model[model])
            except ServerError as error:
                raise ServerError(f"Could not write {model}. {error}") from error

    def _write(self, model: str, batch: Batch) -> None:
        try:
            stamp = self._graph.write(self._schema.models[model], [row for row, _ in batch])
        except RowError as error:
            if len(batch) == 1:
                [(row, entry)] = batch
                entry.body = entry.body or row_object(self._schema, row)
                self.rejects.entry(entry, error)
            else:
                self._write(model, batch[: len(batch) // 2])
                self._write(model, batch[len(batch) // 2 :])
            return
        origin = next(filter(None, (row.values.get(ORIGIN) for row, _ in reversed(batch))), None)
        last_write = {model: LastWrite(origin, stamp)} if origin and stamp else {}
        self.commit.report(Progress(counts_of(batch), last_write))

    def _delete(self, deletion: Deletion, entry: Entry) -> None:
        model, schema = deletion.model, self._schema
        deleted = self._graph.delete(model, deletion.where, most=self._max_delete)
        by_id = list(_models_tested_by_id(schema, model, entry.body["where"]))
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
        self.commit.report(Progress({"deleted": {model.name: deleted}}, withdrawn))


def _is_no_deletion(item: Sized) -> bool:
    return item[0].operation != "Deletion"


def _models_tested_by_id(schema: Schema, model: Model, where: JsonObject) -> Iterator[Model]:
    if "id" in where and not model.is_plain:
        yield model
    for name, reference in model.references.items():
        target = schema.models[reference.model]
        if where.get(reference.column):
            yield target
        if where.get(name):
            yield from _models_tested_by_id(schema, target, where[name])
