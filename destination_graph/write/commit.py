"""Commits a run's writes. Most graphs store each at once, and a staged one (V1) only at the end."""

from collections.abc import Iterator

from destination_graph.privacy.mask_rules import MaskFile
from destination_graph.records.entries import Entry
from destination_graph.records.source_status import UNDER_AIRBYTE, SourceStatus
from destination_graph.rejects import Rejects
from graph_core.airbyte.progress import OnProgress, Progress
from graph_core.dialects.interface import Graph, Refusal, Staged
from graph_core.errors import GraphferryError


class Commit:
    """Ends a run's writes, and holds back its counts while a staged graph has stored nothing."""

    def __init__(
        self, graph: Graph, source: SourceStatus, rejects: Rejects, report: OnProgress
    ) -> None:
        self._graph, self._source, self._rejects, self._report = graph, source, rejects, report
        self._held: list[Progress] = []
        self.is_staged = isinstance(graph, Staged)
        self.report = self._held.append if self.is_staged else report
        """Takes the counts of writes and deletions. A staged graph's wait for its commit."""

    def refusals(self) -> Iterator[Refusal]:
        """The rows that a staged graph has accepted, but refuses now that all are known."""
        return self._graph.refusals() if isinstance(self._graph, Staged) else iter(())

    def reject_refusals(self, mask: MaskFile | None) -> None:
        stream, masked_by = min(self._source.streams, default=""), mask.fingerprint if mask else ""
        for model, row, error in self.refusals():
            self._rejects.entry(Entry(model, "", row, stream, masked_by=masked_by), error)
            self.report(Progress({"written": {model: -1}}))

    def finish(self, mask: MaskFile | None) -> None:
        """Commits if the source succeeded. If it did not, a staged graph has nothing: an error."""
        if self._source.is_success:
            self.reject_refusals(mask)
            self._graph.commit()
            for progress in self._held:
                self._report(progress)
        elif self.is_staged:
            reason = self._source.failure or (
                f"the source did not report success. {UNDER_AIRBYTE}. "
                "To commit whatever arrives, set skip_source_success_check"
            )
            raise GraphferryError(f"Nothing was committed, because {reason}.")
