"""Counts what a run has done so far."""

import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from threading import Lock

from graph_core import secrets
from graph_core.airbyte import messages
from graph_core.airbyte.progress import MAX_REJECTIONS, Progress
from graph_core.exact_json import JsonObject
from graphferry.runner.compare.result import Comparison

VERSION = 1
COUNTS = ("read", "written", "deleted", "rejected", "filtered", "checked", "deletions", "compared")
_STATUSES = {0: "succeeded", messages.EXIT_SKIPPED: "skipped_rows", 130: "interrupted"}


class RunCounts:
    """A run's counts. The pipe adds to them while displays read them from other threads."""

    def __init__(self) -> None:
        self.source: str | None = None
        self.destination: str | None = None
        self.is_dry_run = False
        self.resumed = False
        self.examples: list[JsonObject] = []
        self.rejects_file: str | None = None
        self.planned: Comparison | None = None
        self.verified: Comparison | None = None
        self.buckets: list[JsonObject] | None = None
        self.masked = Counter[str]()
        """How many values each rule of the mask has changed."""
        self.originals: dict[str, int] | None = None
        self.rejections: list[str] = []
        self.dropped_fields = Counter[str]()
        self._models = defaultdict[str, Counter[str]](Counter)
        self._started = time.monotonic()
        self._lock = Lock()

    def add(self, counts: Mapping[str, Mapping[str, int]]) -> None:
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
        if progress.rejection:
            self.rejections.append(progress.rejection)
        if progress.example:
            self.examples.append(progress.example)

    def take(self, message: JsonObject) -> None:
        self.add_progress(Progress.from_message(message))

    def absorb(self, part: JsonObject) -> None:
        """Adds what `as_json` gave for a part of this run."""
        for model, counts in part.get("models", {}).items():
            self.add({what: {model: count} for what, count in counts.items() if count})
        self.dropped_fields.update(part.get("dropped_fields", {}))
        self.masked.update(part.get("masked", {}))
        self.rejections = [*self.rejections, *part.get("rejections", ())][:MAX_REJECTIONS]

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def models(self) -> dict[str, Counter[str]]:
        with self._lock:
            return {model: counts.copy() for model, counts in self._models.items()}

    def totals(self) -> Counter[str]:
        return sum(self.models().values(), Counter())

    def as_json(self, exit_code: int, error: str | None) -> JsonObject:
        shown = COUNTS if self.is_dry_run else COUNTS[:5]
        totals = self.totals()
        return {
            "version": VERSION,
            "status": _STATUSES.get(exit_code, "failed"),
            "exit_code": exit_code,
            "error": error and secrets.scrub(error),
            "source": self.source,
            "destination": self.destination,
            "dry_run": self.is_dry_run,
            "resumed": self.resumed,
            "seconds": round(self.seconds, 2),
            "totals": {what: totals[what] for what in shown},
            "models": {
                model: {what: counts[what] for what in shown}
                for model, counts in self.models().items()
            },
            "dropped_fields": dict(self.dropped_fields),
            "masked": dict(self.masked),
            "originals": self.verified.originals if self.verified else self.originals,
            "rejections": self.rejections,
            "rejects_file": self.rejects_file,
            "buckets": self.buckets,
            "plan": self.planned and self.planned.plan_as_json(),
            "verify": self.verified and self.verified.as_json(),
        }
