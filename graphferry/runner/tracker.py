"""Tracks what a run has done so far, and gives its report at any moment."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from threading import Lock

from graph_core.airbyte.messages import EXIT_SKIPPED
from graph_core.airbyte.progress import MAX_REJECTIONS, Progress
from graph_core.exact_json import JsonObject
from graphferry.runner.report import (
    Activity,
    Awaited,
    CopyCounts,
    CopyReport,
    DiffReport,
    PlanReport,
    Status,
    StepName,
)

EXIT_INTERRUPTED = 130
_STATUSES: dict[int | None, Status] = {
    0: "succeeded",
    EXIT_SKIPPED: "skipped_rows",
    EXIT_INTERRUPTED: "interrupted",
    None: "unfinished",
}


@dataclass
class Step:
    """One part of a run, with what other threads have found out about it."""

    name: StepName
    expected: Mapping[str, int | None] | None = None
    """The rows that it will read, by model."""
    due: Collection[str] | None = None
    """The models that have any, once the source has said so."""
    waits_for: Awaited | None = None

    def activity(self, models: dict[str, Counter[str]]) -> Activity:
        what = "compared" if self.name in ("planning", "verifying") else "read"
        read, expected = {name: it[what] for name, it in models.items()}, self.expected or {}
        # Rows may have been added since they were counted.
        totals = {m: max(n, read.get(m, 0)) for m, n in expected.items() if n is not None}
        done, total, side = sum(read.values()), None, self.waits_for
        if expected and len(totals) == len(expected):
            total = max(sum(totals.values()), done)
        if done == total and self.name not in ("copying", "finishing"):
            side = "comparison"
        return Activity(self.name, done, total, {m: n for m, n in totals.items() if n}, side)


class Tracker:
    """The sum of a run's `Progress`, and its other facts. Several threads add to it and read it."""

    source: str | None = None
    destination: str | None = None
    release: str | None = None
    is_dry_run = resumed = False
    originals: dict[str, int] | None = None
    rejects_file: str | None = None
    buckets: list[JsonObject] | None = None
    plan: PlanReport | None = None
    verify: DiffReport | None = None

    def __init__(self, *, is_watched: bool = False) -> None:
        self.is_watched, self.step = is_watched, Step("connecting")
        self.options: JsonObject = {}
        self.restrictions: list[str] = []
        self.sha256, self.masks = dict[str, str](), dict[str, str]()
        self.dropped_fields, self.masked = Counter[str](), Counter[str]()
        self.rejections: list[str] = []
        self.examples: list[JsonObject] = []
        self._models = defaultdict[str, Counter[str]](Counter)
        self._started, self._lock = time.monotonic(), Lock()
        self._started_at = _now()

    def add(self, counts: Mapping[str, Mapping[str, int]]) -> None:
        """Adds rows by outcome and model, as in `{"read": {"vcs_User": 5}}`."""
        with self._lock:
            for what, by_model in counts.items():
                for model, count in by_model.items():
                    self._models[model][what] += count

    def add_progress(self, progress: Progress) -> None:
        self.add(progress.counts)
        self.step.expected = progress.expected or self.step.expected
        self.step.due = progress.due or self.step.due
        self.dropped_fields.update(progress.dropped_fields)
        self.masked.update(progress.masked)
        if progress.originals is not None:
            self.originals = dict(progress.originals)
        self.rejects_file = progress.rejects_file or self.rejects_file
        self.rejections += progress.rejections[: MAX_REJECTIONS - len(self.rejections)]
        if progress.example:
            self.examples.append(progress.example)

    def add_report(self, part: CopyReport) -> None:
        """Adds a round of a watch to the sum of them all."""
        for model, counts in part.models.items():
            self.add({what: {model: count} for what, count in vars(counts).items()})
        more = part.dropped_fields, part.masked, part.originals, part.rejects_file, part.rejections
        self.add_progress(Progress({}, {}, *more))
        self.masks, self.restrictions, self.verify = part.masks, part.restrictions, part.verify

    def as_progress(self) -> Progress:
        """The counts of a part of a run, such as a bucket, to add to those of the whole."""
        counts = defaultdict[str, dict[str, int]](dict)
        for model, outcomes in self.models().items():
            for what, count in outcomes.items():
                counts[what][model] = count
        return Progress(counts, {}, self.dropped_fields, self.masked, rejections=self.rejections)

    def models(self) -> dict[str, Counter[str]]:
        """A copy of the counts, by model and outcome."""
        with self._lock:
            return {model: counts.copy() for model, counts in self._models.items()}

    def report(self, exit_code: int | None = None, error: str | None = None) -> CopyReport:
        """Without an exit code, gives the report of an unfinished run."""
        models = self.models()
        return CopyReport(
            status=_STATUSES.get(exit_code, "failed"),
            exit_code=1 if exit_code is None else exit_code,
            error="The run has not finished." if exit_code is None else error,
            source=self.source,
            destination=self.destination,
            dry_run=self.is_dry_run,
            resumed=self.resumed,
            started_at=self._started_at,
            ended_at=None if exit_code is None else _now(),
            seconds=round(time.monotonic() - self._started, 2),
            release=self.release,
            options=self.options,
            sha256=self.sha256,
            masks=self.masks,
            restrictions=self.restrictions,
            totals=CopyCounts(**sum(models.values(), Counter())),
            models={model: CopyCounts(**counts) for model, counts in models.items()},
            dropped_fields=dict(self.dropped_fields),
            masked=dict(self.masked),
            originals=self.verify.originals if self.verify else self.originals,
            rejections=list(self.rejections),
            rejects_file=self.rejects_file,
            buckets=self.buckets,
            plan=self.plan,
            verify=self.verify,
            examples=list(self.examples),
            activity=self.step.activity(models),
        )


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
