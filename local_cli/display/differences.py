"""Shows a comparison: as the result of `diff` or `--verify`, or as the plan of a dry run."""

from collections import Counter
from collections.abc import Iterator, Mapping
from os.path import commonprefix

from graphferry import DiffReport, JsonObject, PlanReport, SchemaReport, to_json
from local_cli.display.tables import (
    LONGEST_VALUE,
    counted,
    print_result,
    results,
    shortened,
    some,
    table_of,
)

_MOST_EXAMPLES = 12
_NOTES = {
    "changed": "changed in the source since the copy began",
    "spared": "extra, but of a kept origin or needed by a row that stays",
    "filled": "phantoms in the source, with values in the destination that a copy leaves alone",
    "skipped": "invalid, and left out",
}


def show(report: DiffReport, *, extra_is_fine: bool = False) -> None:
    """Prints a comparison. With `extra_is_fine`, rows that only the destination has pass."""
    if report.has_differences or report.changed:
        _print_table(report.models, ("matching", "missing", "extra", "different"))
        _print_examples(report.examples)
        if report.fields:
            print_result(f"Fields that differ: {_ranked(report.fields)}")
    _print_schemas(report.schema)
    for what, note in _NOTES.items():
        if count := getattr(report, what):
            print_result(f"{counted(count, 'row')}: {note}.")
    compared = f"{counted(report.matching, 'row')}, compared field by field"
    if report.equal:
        print_result(f"The graphs are equal: {compared}.", "bold green")
    elif extra_is_fine:
        extra = f"The destination has {report.extra:,} more."
        print_result(f"All has arrived: {compared}. {extra}", "bold green")
    elif report.has_differences:
        rows = f"{report.missing:,} missing, {report.extra:,} extra, {report.different:,} different"
        lost = ", and values with no field to go to" * report.schema.loses_values
        print_result(f"The graphs differ: {rows}{lost}.", "bold red")


def show_plan(plan: PlanReport) -> None:
    _print_table(plan.models, ("insert", "update", "delete", "unchanged"))
    _print_schemas(plan.schema)
    changes = f"{plan.insert:,} to insert, {plan.update:,} to update, {plan.delete:,} to delete"
    print_result(f"Plan: {changes}.", "bold")


def _print_table(models: Mapping[str, object], always: tuple[str, ...]) -> None:
    if models:
        results.print(table_of(models, always=always), soft_wrap=False)
        results.print()


def _print_examples(examples: list[JsonObject]) -> None:
    # Taken evenly, so that the first models do not hide the others.
    for example in examples[:: -(-len(examples) // _MOST_EXAMPLES) or 1]:
        print_result(f"{example['kind']}: {example['model']} {shortened(to_json(example['key']))}")
        for name, values in example.get("fields", {}).items():
            for line in _sides(values):
                print_result(f"  {name} {line}")
    if examples:
        results.print()


def _sides(values: JsonObject) -> Iterator[str]:
    """Long values are shown from near where they part."""
    texts = {side: to_json(value) for side, value in values.items()}
    start = len(commonprefix(list(texts.values())))  # noqa: RUF071 (characters are meant)
    skipped = start - 40 if start > LONGEST_VALUE - 40 and len(texts) > 1 else 0
    for side, text in texts.items():
        yield f"{side + ':':9} {'…' * bool(skipped)}{shortened(text[skipped:])}"


def _print_schemas(schema: SchemaReport) -> None:
    if schema.destination_lacks:
        print_result(f"The destination lacks: {_ranked(schema.destination_lacks)}", "yellow")
    if schema.source_lacks:
        print_result(f"Only the destination has: {some(schema.source_lacks)}")
    if retyped := [f"{f} ({t['source']} to {t['destination']})" for f, t in schema.types.items()]:
        print_result(f"Types differ: {some(retyped)}")


def _ranked(counts: Mapping[str, int]) -> str:
    ranked = Counter(counts).most_common()
    return some([f"{name} ({f'{n:,}' if n else 'unused'})" for name, n in ranked])
