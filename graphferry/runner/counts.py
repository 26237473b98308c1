"""Counts what a run has done so far."""

import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from threading import Lock

from graph_core.airbyte.progress import MAX_REJECTIONS, Progress
from graph_core.exact_json import JsonObject


class RunCounts:
    """The sum of a run's `Progress`. The pipe adds to it while other threads read it."""

    def __init__(self) -> None:
        self.dropped_fields, self.masked = Counter[str](), Counter[str]()
        self.originals: dict[str, int] | None = None
        self.rejects_file: str | None = None
        self.rejections: list[str] = []
        self.examples: list[JsonObject] = []
        self._models = defaultdict[str, Counter[str]](Counter)
        self._started, self._lock = time.monotonic(), Lock()

    def add(self, counts: Mapping[str, Mapping[str, int]]) -> None:
        """Adds rows by outcome and model, as in `{"read": {"vcs_User": 5}}`."""
        with self._lock:
            for what, by_model in counts.items():
                for model, count in by_model.items():
                    self._models[model][what] += count

    def add_progress(self, progress: Progress) -> None:
        self.add(progress.counts)
        self.dropped_fields.update(progress.dropped_fields)
        self.masked.update(progress.masked)
        if progress.originals is not None:
            self.originals = dict(progress.originals)
        self.rejects_file = progress.rejects_file or self.rejects_file
        self.rejections += progress.rejections[: MAX_REJECTIONS - len(self.rejections)]
        if progress.example:
            self.examples.append(progress.example)

    def as_progress(self) -> Progress:
        """The counts of a part of a run, such as a bucket, to add to those of the whole."""
        counts = defaultdict[str, dict[str, int]](dict)
        for model, outcomes in self.models().items():
            for what, count in outcomes.items():
                counts[what][model] = count
        return Progress(counts, {}, self.dropped_fields, self.masked, rejections=self.rejections)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def models(self) -> dict[str, Counter[str]]:
        """A copy of the counts, by model and outcome."""
        with self._lock:
            return {model: counts.copy() for model, counts in self._models.items()}
