"""Lays the report of a copy or a diff out as a document. It shows counts, and no row's values."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from graphferry.json_text import to_json
from graphferry.reports.document import Color, Document, Section, Table, color_of, duration, utc
from graphferry.runner.report import CopyReport, DiffReport, SchemaReport

_OUTCOMES = {
    "skipped_rows": "left rows out",
    "interrupted": "was interrupted",
    "unfinished": "has not finished",
    "equal": "found the graphs equal",
    "different": "found differences",
}
_COLORS: dict[str, Color] = {
    **dict.fromkeys(("written", "checked", "insert", "inserted"), "blue"),
    **dict.fromkeys(("update", "updated", "extra"), "violet"),
    **dict.fromkeys(("rejected", "different"), "amber"),
    **dict.fromkeys(("deleted", "delete", "missing"), "red"),
    **dict.fromkeys(("unchanged", "filtered"), "grey"),
    "matching": "green",
}
_DIFFERENCES = ("missing", "extra", "different")


def copy_page(report: CopyReport, title: str) -> Document:
    totals = {what: n for what, n in vars(report.totals).items() if what != "compared"}
    always = ("read", "checked" if report.dry_run else "written")
    shown = [what for what, count in totals.items() if count or what in always]
    if 0 < totals["written"] == totals["inserted"] + totals["updated"]:
        shown.remove("written")
    sections = [Section("Rows by model", table=_chart(report.models, shown))]
    if plan := report.plan:
        changes = _chart(plan.models, ["insert", "update", "delete", "unchanged"])
        sections.append(
            Section("What the copy would do", facts=_schema(plan.schema), table=changes)
        )
    if found := report.verify:
        differing = {
            model: counts
            for model, counts in found.models.items()
            if any(getattr(counts, what) for what in _DIFFERENCES)
        }
        sections += _comparison(found, "Verification", differing)
    rejects = {"Saved in": report.rejects_file} if report.rejects_file else {}
    sections += [
        Section("Rows that were left out", report.rejections, rejects),
        Section("Fields that were dropped", table=_counted(report.dropped_fields, "Values")),
    ]
    figures = {what: totals[what] for what in shown} | (
        {"matching": found.matching} if found else {}
    )
    return _page("Dry run" if report.dry_run else title, report.status, report, figures, sections)


def diff_page(report: CopyReport, status: str) -> Document:
    if not (found := report.verify):
        return _page("Diff", status, report, {}, [])
    figures = {what: getattr(found, what) for what in ("matching", *_DIFFERENCES)}
    return _page("Diff", status, report, figures, _comparison(found, "Comparison", found.models))


def _page(
    kind: str, status: str, report: CopyReport, figures: dict[str, int], sections: list[Section]
) -> Document:
    times = (report.started_at, report.ended_at)
    started, ended = (utc(datetime.fromisoformat(time)) if time else "" for time in times)
    run = {
        "Source": report.source,
        "Destination": report.destination,
        "Started": started + ", resuming an earlier run" * report.resumed,
        "Ended": ended,
        "Exit code": ended and str(report.exit_code),
        "graphferry": report.release,
    }
    headline: dict[str, str | int] = {what.capitalize(): count for what, count in figures.items()}
    rules = [(rule, mask, report.masked.get(rule, 0)) for rule, mask in report.masks.items()]
    rules.sort(key=lambda rule: (-rule[2], rule[1] == "keep"))
    columns = ("Field", "Mask", "Values changed")[: 2 if kind == "Diff" else 3]
    return Document(
        f"{kind} {_OUTCOMES.get(status, status)}",
        color_of(status),
        [text for text in (report.error, *report.restrictions) if text],
        # A killed run leaves the file as it began, and its counts would mislead.
        headline | {"Time": duration(report.seconds)} if ended else {},
        [
            Section("The run", facts={label: text for label, text in run.items() if text}),
            *sections,
            Section("Options", facts=dict(map(_flag, report.options.items()))),
            Section("Masks", table=Table(columns, [rule[: len(columns)] for rule in rules])),
            Section("Unmasked values", table=_counted(report.originals or {}, "Rows")),
            Section("SHA-256 of the files", facts=report.sha256),
        ],
    )


def _comparison(found: DiffReport, heading: str, models: Mapping[str, object]) -> list[Section]:
    counts = ", ".join(f"{getattr(found, what):,} {what}" for what in ("matching", *_DIFFERENCES))
    others = {
        "Changed during the copy": found.changed,
        "Spared by the mirror": found.spared,
        "Phantoms with values in the destination": found.filled,
        "Invalid, and left out": found.skipped,
    }
    facts = {label: f"{count:,}" for label, count in others.items() if count}
    verdict = [f"Rows were compared field by field: {counts}."]
    if found.originals == {}:
        verdict.append("No unmasked value was found in the masked fields of the destination.")
    chart = _chart(models, ["matching", *_DIFFERENCES], first=_DIFFERENCES)
    return [
        Section(heading, verdict, facts | _schema(found.schema), chart),
        Section("Fields that differ", table=_counted(found.fields, "Rows")),
    ]


def _chart(models: Mapping[str, object], shown: list[str], first: tuple[str, ...] = ()) -> Table:
    """Orders the models by their counts in `first`, and then by size."""

    def rank(model: str) -> tuple[int, int, str]:
        counts = vars(models[model])
        return -sum(counts[what] for what in first), -sum(counts[what] for what in shown), model

    rows = [(m, *(getattr(models[m], what) for what in shown)) for m in sorted(models, key=rank)]
    bars = {what.capitalize(): _COLORS[what] for what in shown if what in _COLORS}
    return Table(["Model", *map(str.capitalize, shown)], rows, bars)


def _counted(by_field: Mapping[str, int], unit: str) -> Table:
    return Table(("Field", unit), Counter(by_field).most_common())


def _schema(schema: SchemaReport) -> dict[str, str]:
    types = (f"{name} ({t['source']} to {t['destination']})" for name, t in schema.types.items())
    facts = {
        "The destination lacks": (
            f"{name} ({n:,})" for name, n in schema.destination_lacks.items()
        ),
        "Only the destination has": schema.source_lacks,
        "Types differ": types,
    }
    return {label: text for label, names in facts.items() if (text := ", ".join(names))}


def _flag(option: tuple[str, Any]) -> tuple[str, str]:
    name, value = option
    items = value if type(value) is list else [value]
    texts = ("yes" if it is True else it if type(it) is str else to_json(it) for it in items)
    return f"--{name if '.' in name else name.replace('_', '-')}", ", ".join(texts)
