"""For a graph that stores nothing before its commit: nothing counts as done until then."""

import io
from collections.abc import Collection

from destination_graph.privacy.mask_rules import MaskFile
from destination_graph.records.entries import Entry
from destination_graph.records.source_status import UNDER_AIRBYTE, SourceStatus
from destination_graph.rejects import Rejects
from graph_core import exact_json
from graph_core.airbyte import messages
from graph_core.dialects.interface import Staged
from graph_core.errors import GraphferryError


class StagedCommit:
    def __init__(self, graph: Staged, streams: Collection[str]) -> None:
        self._graph, self._stream = graph, min(streams, default="")
        self._held = io.BytesIO()
        self.counts = messages.Output(self._held)
        """Takes the counts of what is written and deleted, and holds them."""

    def reject_misfits(self, rejects: Rejects, mask: MaskFile | None) -> None:
        masked_by = mask.fingerprint if mask else ""
        for model, row, error in self._graph.refusals():
            rejects.entry(Entry(model, "", row, self._stream, masked_by=masked_by), error)
            self.counts.send(messages.counts({"written": {model: -1}}))

    def release(self, output: messages.Output) -> None:
        self._held.seek(0)
        for line in self._held:
            output.send(exact_json.decode(line))


def require_success(evidence: SourceStatus) -> None:
    if evidence.failure:
        raise GraphferryError(f"Nothing was committed, because {evidence.failure}.")
    if not evidence.is_success:
        raise GraphferryError(
            f"Nothing was committed, because the source did not report success. {UNDER_AIRBYTE}. "
            "To commit whatever arrives, set skip_source_success_check."
        )
