"""Adds up what a comparison finds, and gives it as a report or a plan."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, fields
from typing import Any

from destination_graph import describe_unmasked
from graph_core.exact_json import JsonObject
from graph_core.model.rows import decoded_key, key_object, key_of_token
from graph_core.model.schema import Model, Schema
from graphferry.runner.compare.schemas import SchemaDifferences
from graphferry.runner.compare.verdict import Kind, Verdict
from graphferry.runner.report import DiffCounts, DiffReport, PlanCounts, PlanReport

DIFFERENCES = ("missing", "extra", "different")
_EXAMPLES_PER_KIND = 3


@dataclass
class Comparison:
    """The findings of one comparison, filled in while it runs."""

    models: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """By model, the DiffCounts, and `deletions`: the extra rows that a copy would delete."""
    fields: Counter[str] = field(default_factory=Counter)
    """How many rows differ in each `model.field`."""
    schema: SchemaDifferences = field(default_factory=SchemaDifferences)
    examples: list[JsonObject] = field(default_factory=list)
    skipped: int = 0
    """Records that a copy would leave out as invalid."""
    refusal: str | None = None
    """Why a copy's pruning would delete nothing."""
    rows_with_originals: int = 0
    originals: Counter[str] | None = None
    """How many rows hold an unmasked value in each masked field. None if nobody looked."""
    emptiness: str | None = None
    """Why there was no row to look for, unless the user allows that."""

    def totals(self) -> Counter[str]:
        return sum(self.models.values(), Counter())

    @property
    def has_arrived(self) -> bool:
        """Whether a copy would have nothing left to do, though the destination may have more."""
        totals = self.totals()
        undone = totals["missing"] or totals["different"] or totals["deletions"]
        return not (undone or self.schema.loses_values or self.originals or self.emptiness)

    @property
    def objection(self) -> str | None:
        """Says why the graphs do not count as equal even where no row differs."""
        if self.originals:
            return describe_unmasked(self.rows_with_originals, self.originals)
        hint = "If an empty result is right, add --allow-empty."
        return self.emptiness and f"Nothing was compared, because {self.emptiness}. {hint}"

    @property
    def is_equal(self) -> bool:
        return self.has_arrived and not self.totals()["extra"]

    def plan(self) -> PlanReport:
        models = {model: _planned(counts) for model, counts in sorted(self.models.items())}
        totals = _planned(self.totals())
        return PlanReport(**vars(totals), models=models, schema=self.schema.report())

    def report(self) -> DiffReport:
        return DiffReport(
            **vars(_compared(self.totals())),
            equal=self.is_equal,
            objection=self.objection,
            skipped=self.skipped,
            originals=None if self.originals is None else dict(self.originals),
            models={model: _compared(counts) for model, counts in sorted(self.models.items())},
            fields=dict(self.fields),
            schema=self.schema.report(),
            examples=self.examples,
        )


def _compared(counts: Counter[str]) -> DiffCounts:
    return DiffCounts(*(counts[what.name] for what in fields(DiffCounts)))


def _planned(counts: Counter[str]) -> PlanCounts:
    unchanged = counts["matching"] + counts["filled"]
    return PlanCounts(counts["missing"], counts["different"], counts["deletions"], unchanged)


class Tally:
    """Counts verdicts into a comparison, and keeps the first few of each kind as examples."""

    def __init__(self, comparison: Comparison, schema: Schema, *, hides_found: bool) -> None:
        self._comparison, self._schema, self._hides_found = comparison, schema, hides_found

    def add(self, name: str, token: bytes, verdict: Verdict) -> None:
        counts = self._comparison.models[name]
        if verdict.kind == "undeleted":
            counts["deletions"] += 1
        kind: Kind = "extra" if verdict.kind == "undeleted" else verdict.kind
        counts[kind] += 1
        if kind not in (*DIFFERENCES, "changed"):
            return
        self._comparison.fields.update(f"{name}.{field}" for field in verdict.fields or ())
        # What the destination holds may have been written before there was a rule to hide it.
        if counts[kind] > _EXAMPLES_PER_KIND or (self._hides_found and kind == "extra"):
            return
        model = self._schema.models[name]
        key = key_object(self._schema, model, key_of_token(self._schema, token))
        example: JsonObject = {"model": name, "kind": kind, "key": key}
        if verdict.fields:
            example["fields"] = {
                field: {"expected": self._shown(model, field, expected)}
                | ({} if self._hides_found else {"found": self._shown(model, field, found)})
                for field, (expected, found) in verdict.fields.items()
            }
        self._comparison.examples.append(example)

    def finish(self) -> None:
        # A row that is only referred to is missing because a referrer is missing or different.
        # Where none is, the reference was overwritten by a later record, or is newer than the copy.
        totals = self._comparison.totals()
        for counts in self._comparison.models.values():
            implied = counts.pop("implied", 0)
            if implied and (totals["missing"] or totals["different"]):
                counts["missing"] += implied

    def _shown(self, model: Model, name: str, value: Any) -> Any:
        if value is None or name not in model.references:
            return value
        target = self._schema.models[model.references[name].model]
        return key_object(self._schema, target, decoded_key(self._schema, target, value))
