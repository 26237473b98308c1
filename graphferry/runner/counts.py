"""What a run has done so far. The pipe adds to it, and displays read it, from different threads."""

import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from threading import Lock

from destination_graph.rejects import MOST_LOGGED
from graph_core import secrets
from graph_core.airbyte import messages
from graph_core.exact_json import JsonObject
from graphferry.runner.compare.result import Comparison

VERSION = 1
COUNTS = ("read", "written", "deleted", "rejected", "filtered", "checked", "deletions", "compared")
_STATUSES = {0: "succeeded", messages.EXIT_SKIPPED: "skipped_rows", 130: "interrupted"}


class RunCounts:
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
        self._originals: dict[str, int] | None = None
        self._rejections: list[str] = []
        self._dropped_fields = Counter[str]()
        self._models = defaultdict[str, Counter[str]](Counter)
        self._started = time.monotonic()
        self._lock = Lock()

    def add(self, counts: Mapping[str, Mapping[str, int]]) -> None:
        with self._lock:
            for what, by_model in counts.items():
                for model, count in by_model.items():
                    self._models[model][what] += count

    def take(self, facts: JsonObject) -> None:
        """Takes what our connectors put beside a log message."""
        self.add(facts.get("counts", {}))
        self._dropped_fields.update(facts.get("dropped_fields", {}))
        self.masked.update(facts.get("masked", {}))
        self._originals = facts.get("originals", self._originals)
        self.rejects_file = facts.get("rejects_file", self.rejects_file)
        if "rejection" in facts:
            self._rejections.append(facts["rejection"])
        if "example" in facts:
            self.examples.append(facts["example"])

    def absorb(self, part: JsonObject) -> None:
        """Adds what `as_json` gave for a part of this run."""
        for model, counts in part.get("models", {}).items():
            self.add({what: {model: count} for what, count in counts.items() if count})
        self._dropped_fields.update(part.get("dropped_fields", {}))
        self.masked.update(part.get("masked", {}))
        self._rejections = [*self._rejections, *part.get("rejections", ())][:MOST_LOGGED]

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
            "dropped_fields": dict(self._dropped_fields),
            "masked": dict(self.masked),
            "originals": self.verified.originals if self.verified else self._originals,
            "rejections": self._rejections,
            "rejects_file": self.rejects_file,
            "buckets": self.buckets,
            "plan": self.planned and self.planned.plan_as_json(),
            "verify": self.verified and self.verified.as_json(),
        }
