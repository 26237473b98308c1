"""The typed reports of a copy and of a diff. Their members are those of the commands' JSON."""

from dataclasses import asdict, dataclass, field
from typing import Literal

from graph_core.exact_json import JsonObject
from graphferry.json_text import to_json

Status = Literal["succeeded", "skipped_rows", "failed", "interrupted", "unfinished"]
Awaited = Literal["source", "destination", "cluster", "comparison"]
StepName = Literal[
    "connecting", "preparing", "copying", "finishing", "planning", "verifying", "comparing",
    "watching",
]  # fmt: skip


@dataclass(frozen=True)
class CopyCounts:
    """What a copy has done with the rows of one model, or of all."""

    read: int = 0
    written: int = 0
    inserted: int = 0
    """In a mirror, the written rows that were new."""
    updated: int = 0
    """In a mirror, the written rows that differed."""
    unchanged: int = 0
    """In a mirror, the rows that the destination held already."""
    deleted: int = 0
    rejected: int = 0
    filtered: int = 0
    """Records of which a transform made no row."""
    checked: int = 0
    """In a dry run, rows that would be written."""
    deletions: int = 0
    """In a dry run, deletion records that would be applied."""
    compared: int = 0
    """Rows that were read again, for `verify` or for a dry run's plan."""

    def __str__(self) -> str:
        shown = vars(self) | {"written": self.written - self.inserted - self.updated}
        return ", ".join(f"{count:,} {what}" for what, count in shown.items() if count)


@dataclass(frozen=True)
class DiffCounts:
    """How the rows of one model, or of all, compare."""

    matching: int = 0
    missing: int = 0
    extra: int = 0
    different: int = 0
    changed: int = 0
    """Changed in the source since the copy began."""
    spared: int = 0
    """Extra, but of a kept origin or needed by a row that stays."""
    filled: int = 0
    """Phantoms in the source, with values in the destination that a copy leaves alone."""


@dataclass(frozen=True)
class PlanCounts:
    """What a copy would do to the rows of one model, or of all."""

    insert: int = 0
    update: int = 0
    delete: int = 0
    unchanged: int = 0


@dataclass(frozen=True)
class SchemaReport:
    """How the two schemas differ in the models that were compared."""

    destination_lacks: dict[str, int]
    """Models and `model.field`s, each with the number of rows or values that have no place."""
    source_lacks: list[str]
    types: dict[str, dict[str, str]]
    """For each field whose types differ, that of the `source` and that of the `destination`."""
    loses_values: bool
    """Some values have no place in the destination, and no option allows dropping them."""


@dataclass(frozen=True, kw_only=True)
class DiffReport(DiffCounts):
    """The result of a comparison: the totals, and then the details."""

    version: int = 1
    equal: bool
    objection: str | None
    """Why the graphs do not count as equal even where no row differs."""
    skipped: int
    """Records that a copy would leave out as invalid."""
    originals: dict[str, int] | None
    """Under a mask, how many rows still hold an unmasked value in each field."""
    models: dict[str, DiffCounts]
    fields: dict[str, int]
    """How many rows differ in each `model.field`."""
    schema: SchemaReport
    examples: list[JsonObject]

    @property
    def has_differences(self) -> bool:
        return bool(self.missing or self.extra or self.different or self.schema.loses_values)

    def to_json(self) -> str:
        return to_json(asdict(self), indent=True)


@dataclass(frozen=True, kw_only=True)
class PlanReport(PlanCounts):
    """What a dry run found that the copy would do."""

    models: dict[str, PlanCounts]
    schema: SchemaReport


@dataclass(frozen=True)
class Activity:
    """What a run is doing at this moment."""

    step: StepName = "connecting"
    done: int = 0
    """The rows that this step has read from the source."""
    total: int | None = None
    """The rows that it will have read in the end. None until every model is counted."""
    totals: dict[str, int] = field(default_factory=dict)
    """The same for each model that has rows to read, and could be counted."""
    waits_for: Awaited | None = None


@dataclass(frozen=True, kw_only=True)
class CopyReport:
    """What a copy has done. While it runs, its status is `unfinished`."""

    version: int = 1
    status: Status
    exit_code: int
    error: str | None
    source: str | None
    destination: str | None
    dry_run: bool
    resumed: bool
    started_at: str
    ended_at: str | None
    seconds: float
    release: str | None
    """The version of graphferry."""
    options: JsonObject
    """The options that were given. A text that could be a secret or a row's value is withheld."""
    sha256: dict[str, str]
    """The digest of each query, subset, transform and mask, by its file's name."""
    masks: dict[str, str]
    """The mask of each field or path, such as `email`."""
    restrictions: list[str]
    """Why a key may have seen only a part of its graph."""
    totals: CopyCounts
    models: dict[str, CopyCounts]
    dropped_fields: dict[str, int]
    """How many values `drop_unknown` has left out of each field."""
    masked: dict[str, int]
    """How many values each rule of the mask has changed."""
    originals: dict[str, int] | None
    """How many rows still hold an unmasked value in each field. None if the run did not look."""
    rejections: list[str]
    """The reasons for the first few rows that were skipped."""
    rejects_file: str | None
    buckets: list[JsonObject] | None
    plan: PlanReport | None
    verify: DiffReport | None
    examples: list[JsonObject]
    """In a dry run, the first few records `before` and `after` the transform."""
    activity: Activity

    def to_json(self) -> str:
        """Gives the text of `--report`, which leaves out the example rows and the activity."""
        report = asdict(self)
        del report["examples"], report["activity"]
        for counts in () if self.dry_run else (report["totals"], *report["models"].values()):
            del counts["checked"], counts["deletions"], counts["compared"]
        return to_json(report, indent=True)
