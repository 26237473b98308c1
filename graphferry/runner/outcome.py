"""Gathers what a run finds out while it lasts, and gives its report at any moment."""

from collections import Counter
from dataclasses import dataclass, field

from graph_core.airbyte.messages import EXIT_SKIPPED
from graph_core.exact_json import JsonObject
from graphferry.runner.compare.result import Comparison
from graphferry.runner.counts import RunCounts
from graphferry.runner.report import CopyCounts, CopyReport, Status

EXIT_INTERRUPTED = 130
_STATUSES: dict[int | None, Status] = {
    0: "succeeded",
    EXIT_SKIPPED: "skipped_rows",
    EXIT_INTERRUPTED: "interrupted",
    None: "unfinished",
}


@dataclass
class Outcome:
    """The facts of one run so far. Several threads add to `counts`."""

    counts: RunCounts = field(default_factory=RunCounts)
    source: str | None = None
    destination: str | None = None
    is_dry_run: bool = False
    resumed: bool = False
    buckets: list[JsonObject] | None = None
    planned: Comparison | None = None
    verified: Comparison | None = None

    def add_compared(self, by_model: dict[str, int]) -> None:
        self.counts.add({"compared": by_model})

    def report(self, exit_code: int | None = None, error: str | None = None) -> CopyReport:
        """Without an exit code, gives the report of an unfinished run."""
        models = self.counts.models()
        verify = self.verified.report() if self.verified else None
        return CopyReport(
            status=_STATUSES.get(exit_code, "failed"),
            exit_code=1 if exit_code is None else exit_code,
            error="The run has not finished." if exit_code is None else error,
            source=self.source,
            destination=self.destination,
            dry_run=self.is_dry_run,
            resumed=self.resumed,
            seconds=round(self.counts.seconds, 2),
            totals=CopyCounts(**sum(models.values(), Counter())),
            models={model: CopyCounts(**counts) for model, counts in models.items()},
            dropped_fields=dict(self.counts.dropped_fields),
            masked=dict(self.counts.masked),
            originals=verify.originals if verify else self.counts.originals,
            rejections=list(self.counts.rejections),
            rejects_file=self.counts.rejects_file,
            buckets=self.buckets,
            plan=self.planned.plan() if self.planned else None,
            verify=verify,
            examples=list(self.counts.examples),
        )
