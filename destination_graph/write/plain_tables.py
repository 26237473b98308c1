"""Stores the rows of plain models. A row waits while it lacks a parent, or while it is blocked.

A stored row blocks it by holding one of its unique values. Later writes or a mirror may free that.
"""

from collections import Counter
from itertools import chain

from destination_graph.rejects import Rejects
from destination_graph.write.batches import Batch
from destination_graph.write.orphans import OrphanRows
from graph_core.airbyte.progress import LastWrite, OnProgress, Progress
from graph_core.dialects.interface import Constrained, Graph, Ids, Relational
from graph_core.errors import RowError, ServerError
from graph_core.http.graphql_client import RefusalError
from graph_core.model.foreign_keys import MAX_ROWS_TOGETHER, BlockedError, EarlyError

# Finding the one blocked row in every few would take more requests than there are rows.
_ROWS_BLOCKED_TOGETHER = 32


class PlainRows:
    def __init__(self, graph: Graph, rejects: Rejects, report: OnProgress, size: int) -> None:
        self._graph, self._rejects, self._report, self._size = graph, rejects, report, size
        self.waiting = OrphanRows(graph.schema)
        self._blocked_together = _ROWS_BLOCKED_TOGETHER
        self._failed_exchange = ""

    def store(self, batch: Batch) -> None:
        self._write([[pair] for pair in batch], may_wait=True)

    def release(self, *, may_wait: bool) -> None:
        """Tries the waiting rows again. Call it only while no batch is being stored."""
        for circles in self.waiting.release(self._size):
            try:
                self._write(circles, may_wait=may_wait)
            except ServerError as error:
                raise ServerError(f"Could not write {circles[0][0][0].model}. {error}") from error

    def retry(self) -> bool:
        """Stores the waiting rows that can be by now. True if stored rows still block some."""
        while before := self.waiting.count:
            self.release(may_wait=True)
            if self.waiting.has_blocked or self.waiting.count == before:
                break
        if self.waiting.count > MAX_ROWS_TOGETHER and self._blocked_together > 1:
            self._blocked_together = 1
            self.release(may_wait=True)
        return self.waiting.has_blocked

    def finish(self) -> None:
        """Stores or refuses every waiting row."""
        if not self._failed_exchange and self.retry():
            self.exchange({})
        self.release(may_wait=False)

    def exchange(self, stale: Ids) -> bool:
        """Stores all the waiting rows at once, in place of the stale ones. False if that fails."""
        assert isinstance(self._graph, Constrained)
        if self.waiting.count + sum(map(len, stale.values())) > MAX_ROWS_TOGETHER:
            self._failed_exchange = f"They are more than {MAX_ROWS_TOGETHER:,}."
            return False
        batch = list(chain.from_iterable(chain.from_iterable(self.waiting.release(self._size))))
        try:
            self._graph.replace_together([row for row, _ in batch], stale)
        except (RowError, RefusalError) as error:
            self._failed_exchange = str(error)
            self.waiting.add(batch)
            return False
        self._count(batch)
        return True

    def _write(self, circles: list[Batch], *, may_wait: bool) -> None:
        """Narrows a refusal down to one circle: a row, or rows that cannot be parted."""
        assert isinstance(self._graph, Relational)
        circles = self.waiting.take_in_successors(circles)
        if not (batch := list(chain.from_iterable(circles))):
            return
        try:
            self._graph.write_together([row for row, _ in batch])
        except EarlyError as error:
            self._count(self._set_aside(batch, error, may_wait=may_wait))
        except RowError as error:
            is_blocked = isinstance(error, BlockedError)
            if is_blocked and may_wait and len(circles) <= self._blocked_together:
                self.waiting.add(batch)
            elif len(circles) > 1:
                self._write(circles[: len(circles) // 2], may_wait=may_wait)
                self._write(circles[len(circles) // 2 :], may_wait=may_wait)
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
        written = Counter(row.model for row, _ in batch)
        # With neither origin nor time to go by, a later run can only see that a table is not empty.
        self._report(Progress({"written": written}, dict.fromkeys(written, LastWrite())))

    def _set_aside(self, batch: Batch, error: EarlyError, *, may_wait: bool) -> Batch:
        """Gives the rows that were written."""
        early = [(row, entry) for row, entry in batch if (row.model, row.key) in error.missing]
        if may_wait:
            self.waiting.add(early, {parent.model for parent in error.missing.values()})
        else:
            for row, entry in early:
                orphan = RowError(
                    f"It refers to {error.missing[row.model, row.key]}, which is neither in the "
                    "destination nor among the rows written. Copy that row too."
                )
                self._rejects.entry(entry, orphan)
        return [(row, entry) for row, entry in batch if (row.model, row.key) not in error.missing]
