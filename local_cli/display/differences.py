"""Shows a comparison: as the result of `diff` or `--verify`, or as the plan of a dry run."""

from collections import Counter
from collections.abc import Iterator
from os.path import commonprefix
from typing import Any

import msgspec
from rich.console import Console
from rich.text import Text

from graph_core import exact_json, secrets
from graph_core.exact_json import JsonObject
from graphferry.runner.compare.result import COUNTS, DIFFERENCES, PLAN, Comparison
from local_cli.display.copy_progress import table_of
from local_cli.terminal import printable

_MOST_EXAMPLES = 12
_MOST_NAMES = 20
_LONGEST_VALUE = 200
_NOTES = {
    "changed": "changed in the source since the copy began",
    "spared": "extra, but of a kept origin or needed by a row that stays",
    "filled": "phantoms in the source, with values in the destination that a copy leaves alone",
}

_out = Console(soft_wrap=True, markup=False, highlight=False, emoji=False)


def as_json(content: JsonObject) -> bytes:
    return msgspec.json.format(exact_json.encode(_scrubbed(content))) + b"\n"


def _scrubbed(value: Any) -> Any:
    """Only in texts, or a short key could spoil a number or a member's name."""
    if isinstance(value, dict):
        return {name: _scrubbed(member) for name, member in value.items()}
    if isinstance(value, list):
        return [_scrubbed(item) for item in value]
    return secrets.scrub(value) if isinstance(value, str) else value


def show(comparison: Comparison, *, extra_is_fine: bool = False) -> None:
    totals = comparison.totals()
    if comparison.has_differences or totals["changed"]:
        _print_table(comparison.models, COUNTS[:5], always=COUNTS[:4])
        _print_examples(comparison.examples)
        if comparison.fields:
            _print(f"Fields that differ: {_counted(comparison.fields)}")
    _print_schemas(comparison)
    for what, note in _NOTES.items():
        if totals[what]:
            _print(f"{_rows(totals[what])}: {note}.")
    if comparison.skipped:
        _print(f"{_rows(comparison.skipped)}: invalid, and left out.")
    compared = f"{_rows(totals['matching'])}, compared field by field"
    if comparison.is_equal:
        _print(f"The graphs are equal: {compared}.", "bold green")
    elif extra_is_fine and comparison.has_arrived:
        extra = f"The destination has {totals['extra']:,} more."
        _print(f"All has arrived: {compared}. {extra}", "bold green")
    elif comparison.has_differences:
        listed = ", ".join(f"{totals[what]:,} {what}" for what in DIFFERENCES)
        homeless = ", and values with no field to go to" * comparison.schema.loses_values
        _print(f"The graphs differ: {listed}{homeless}.", "bold red")


def show_plan(comparison: Comparison) -> None:
    plan = comparison.plan()
    _print_table(plan, PLAN, always=())
    _print_schemas(comparison)
    totals = sum(plan.values(), Counter[str]())
    _print(
        f"Plan: {totals['insert']:,} to insert, {totals['update']:,} to update, "
        f"{totals['delete']:,} to delete.",
        "bold",
    )


def _print(text: str, style: str = "") -> None:
    _out.print(Text(printable(text), style))


def _print_table(
    models: dict[str, Counter[str]], columns: tuple[str, ...], *, always: tuple[str, ...]
) -> None:
    zeroes = dict.fromkeys(always, 0)
    if shown := {name: Counter(zeroes | counts) for name, counts in sorted(models.items())}:
        _out.print(table_of(shown, columns), soft_wrap=False)
        _out.print()


def _print_examples(examples: list[JsonObject]) -> None:
    # Taken evenly, so that the first models do not hide the others.
    for example in examples[:: -(-len(examples) // _MOST_EXAMPLES) or 1]:
        _print(f"{example['kind']}: {example['model']} {_json(example['key'])}")
        for name, values in example.get("fields", {}).items():
            for line in _sides(values):
                _print(f"  {name} {line}")
    if examples:
        _out.print()


def _sides(values: JsonObject) -> Iterator[str]:
    """Long values are shown from near where they part."""
    texts = {side: exact_json.encode(value).decode() for side, value in values.items()}
    start = len(commonprefix(list(texts.values())))  # noqa: RUF071 (characters are meant)
    skipped = start - 40 if start > _LONGEST_VALUE - 40 and len(texts) > 1 else 0
    for side, text in texts.items():
        yield f"{side + ':':9} {'…' * bool(skipped)}{_shortened(text[skipped:])}"


def _print_schemas(comparison: Comparison) -> None:
    schema = comparison.schema
    if schema.lacking:
        _print(f"The destination lacks: {_counted(schema.lacking)}", "yellow")
    if schema.added:
        _print(f"Only the destination has: {_some(schema.added)}")
    if retyped := [f"{path} ({a} to {b})" for path, (a, b) in schema.retyped.items()]:
        _print(f"Types differ: {_some(retyped)}")


def _counted(counts: Counter[str]) -> str:
    return _some([f"{name} ({f'{n:,}' if n else 'unused'})" for name, n in counts.most_common()])


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more} more" if more > 0 else "")


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"


def _json(value: object) -> str:
    return _shortened(exact_json.encode(value).decode())


def _shortened(text: str) -> str:
    return text[:_LONGEST_VALUE] + "…" * (len(text) > _LONGEST_VALUE)
