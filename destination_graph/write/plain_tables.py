"""Writes the rows of plain tables, where foreign keys and unique constraints impose an order.

A row waits while it lacks a parent, or while a stored row blocks it by holding one of its unique
values. Later writes or a mirror may free that value.
"""

from itertools import chain

from destination_graph.rejects import Rejects
from destination_graph.write.batches import Batch, counts_of
from destination_graph.write.orphans import OrphanRows
from graph_core.airbyte.progress import LastWrite, OnProgress, Progress
from graph_core.dialects.interface import Constrained, Graph, Ids, Relational
from graph_core.errors import RowError, ServerError
from graph_core.http.graphql_client import RefusalError
from graph_core.model.foreign_keys import MAX_ROWS_TOGETHER, OrphanRowsError, RowConflictError

# Finding the one blocked row in every few would take more requests than there are rows.
_ROWS_BLOCKED_TOGETHER = 32


class PlainTableWriter:
    """Writes rows, sets aside those that must wait, and retries them."""

    def __init__(self, graph: Graph, rejects: Rejects, report: OnProgress, size: int) -> None:
        self._graph, self._rejects, self._report, self._size = graph, rejects, report, size
        self.orphans = OrphanRows(graph.schema)
        self._blocked_together = _ROWS_BLOCKED_TOGETHER
        self._failed_exchange = ""

    def store(self, batch: Batch) -> None:
        self._write([[pair] for pair in batch], may_wait=True)

    def release(self, *, may_wait: bool) -> None:
        """Tries the waiting rows again. Call it only while no batch is being stored."""
        for groups in self.orphans.release(self._size):
            try:
                self._write(groups, may_wait=may_wait)
            except ServerError as error:
                raise ServerError(f"Could not write {groups[0][0][0].model}. {error}") from error

    def retry(self) -> bool:
        """Stores the waiting rows that can be by now. True if stored rows still block some."""
        while before := self.orphans.count:
            self.release(may_wait=True)
            if self.orphans.has_blocked or self.orphans.count == before:
                break
        if self.orphans.count > MAX_ROWS_TOGETHER and self._blocked_together > 1:
            self._blocked_together = 1
            self.release(may_wait=True)
        return self.orphans.has_blocked

    def finish(self) -> None:
        """Stores or refuses every waiting row."""
        if not self._failed_exchange and self.retry():
            self.exchange({})
        self.release(may_wait=False)

    def exchange(self, stale: Ids) -> bool:
        """Stores all the waiting rows at once, in place of the stale ones. False if that fails."""
        assert isinstance(self._graph, Constrained)
        if self.orphans.count + sum(map(len, stale.values())) > MAX_ROWS_TOGETHER:
            self._failed_exchange = f"They are more than {MAX_ROWS_TOGETHER:,}."
            return False
        batch = list(chain.from_iterable(chain.from_iterable(self.orphans.release(self._size))))
        try:
            self._graph.replace_together([row for row, _ in batch], stale)
        except (RowError, RefusalError) as error:
            self._failed_exchange = str(error)
            self.orphans.add(batch)
            return False
        self._count(batch)
        return True

    def _write(self, groups: list[Batch], *, may_wait: bool) -> None:
        """Writes groups of rows. After a refusal, it halves them until the bad group is found."""
        assert isinstance(self._graph, Relational)
        groups = self.orphans.hold_rows_of_waiting_keys(groups)
        if not (batch := list(chain.from_iterable(groups))):
            return
        try:
            self._graph.write_together([row for row, _ in batch])
        except OrphanRowsError as error:
            self._count(self._set_aside(batch, error, may_wait=may_wait))
        except RowError as error:
            is_blocked = isinstance(error, RowConflictError)
            if is_blocked and may_wait and len(groups) <= self._blocked_together:
                self.orphans.add(batch)
            elif len(groups) > 1:
                self._write(groups[: len(groups) // 2], may_wait=may_wait)
                self._write(groups[len(groups) // 2 :], may_wait=may_wait)
            else:
                for _, entry in batch:
                    self._rejects.entry(entry, self._explained(error) if is_blocked else error)
        else:
            self._count(batch)

    def _explained(self, error: RowError) -> RowError:
        if self._failed_exchange in str(error):
            return error
        return RowError(f"{error} Writing such rows at once failed too. {self._failed_exchange}")

    def _count(self, batch: Batch) -> None:
        # With neither origin nor time to go by, a later run can only see that a table is not empty.
        self._report(Progress(counts_of(batch), {row.model: LastWrite() for row, _ in batch}))

    def _set_aside(self, batch: Batch, error: OrphanRowsError, *, may_wait: bool) -> Batch:
        """Holds or rejects the rows that lack a parent. Returns the others, which were written."""
        early = [(row, entry) for row, entry in batch if (row.model, row.key) in error.missing]
        if may_wait:
            self.orphans.add(early, {parent.model for parent in error.missing.values()})
        else:
            for row, entry in early:
                orphan = RowError(
                    f"It refers to {error.missing[row.model, row.key]}, which is neither in the "
                    "destination nor among the rows written. Copy that row too."
                )
                self._rejects.entry(entry, orphan)
        return [(row, entry) for row, entry in batch if (row.model, row.key) not in error.missing]
