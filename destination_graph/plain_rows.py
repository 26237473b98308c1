"""Stores the rows of plain models, whose parents cannot be made up and may come after them."""

from collections import Counter
from itertools import chain

from destination_graph.batches import Batch
from destination_graph.rejects import Rejects
from destination_graph.waiting import Waiting
from graph_core import airbyte
from graph_core.errors import RowError, ServerError
from graph_core.graph import Graph, Relational
from graph_core.parents import EarlyError

# With neither origin nor time to go by, a later run can only see that a table is not empty.
_WITNESS = {"origin": None, "stamp": None}


class PlainRows:
    def __init__(self, graph: Graph, rejects: Rejects, output: airbyte.Output, size: int) -> None:
        self._graph, self._rejects, self._output, self._size = graph, rejects, output, size
        self.waiting = Waiting(graph.schema)

    def store(self, batch: Batch) -> None:
        self._write([[pair] for pair in batch], may_wait=True)

    def release(self, *, may_wait: bool) -> None:
        """Tries the waiting rows again. Call it only while no batch is being stored."""
        for circles in self.waiting.release(self._size):
            try:
                self._write(circles, may_wait=may_wait)
            except ServerError as error:
                raise ServerError(f"Could not write {circles[0][0][0].model}. {error}") from error

    def _write(self, circles: list[Batch], *, may_wait: bool) -> None:
        """Narrows a refusal down to one circle: a row, or rows that cannot be parted."""
        assert isinstance(self._graph, Relational)
        circles = self.waiting.take_in_successors(circles)
        if not (batch := list(chain.from_iterable(circles))):
            return
        try:
            self._graph.write_together([row for row, _ in batch])
        except EarlyError as error:
            batch = self._set_aside(batch, error, may_wait=may_wait)
        except RowError as error:
            if len(circles) == 1:
                for _, entry in batch:
                    self._rejects.entry(entry, error)
            else:
                self._write(circles[: len(circles) // 2], may_wait=may_wait)
                self._write(circles[len(circles) // 2 :], may_wait=may_wait)
            return
        written = Counter(row.model for row, _ in batch)
        witnesses = dict.fromkeys(written, _WITNESS)
        self._output.send(airbyte.counts({"written": written}, witnesses=witnesses))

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
