"""Draws the models that `inspect` has found as a Mermaid entity-relationship diagram."""

import re
from collections.abc import Iterator

from graphferry.inspection.report import InspectReport, Link, ModelReport

# Mermaid has no escape in an attribute, so its markup is defused with characters that look alike.
_WORD_JOINER, _WIDE_UNDERSCORE = "\u2060", "\uff3f"
_BEFORE_KEYWORD = re.compile(r"^(?=[pfu]k$|direction$|\d)", re.IGNORECASE)
_END_OF_EMPHASIS = re.compile(r"_(?=_*(?:$|\ufffd))")


def to_mermaid(report: InspectReport) -> str:
    """Several models show their keys. A single one shows all its fields, and its neighbours."""
    is_single, lines = len(report.models) == 1, ["erDiagram"]
    for name, model in report.models.items():
        count = "" if model.rows is None else f" ({model.rows:,})"
        lines.append(f'    "{_word(name)}"["{_word(name)}{count}"] {{')
        lines += (f"        {line}" for line in _attributes(model, only_key=not is_single))
        lines.append("    }")
    for name, model in report.models.items():
        for link in model.references:
            if link.model not in report.empty:
                is_required = all(model.fields[field].required for field in link.fields)
                lines.append(_edge(name, link.model, link, is_required=is_required))
        for link in model.referrers:
            if link.model not in (*report.models, *report.empty):
                lines.append(_edge(link.model, name, link, is_required=False))
    return "\n".join(lines) + "\n"


def _attributes(model: ModelReport, *, only_key: bool) -> Iterator[str]:
    linked = {field for link in model.references for field in link.fields}
    for name in model.key if only_key else model.fields:
        kind = model.fields[name].type
        marks = ["PK"] * (name in model.key) + ["FK"] * (name in linked)
        shown = _word(kind.strip("[]")) + "[]" * kind.startswith("[")
        yield f"{shown} {_word(name)} {', '.join(marks)}".rstrip()


def _edge(child: str, parent: str, link: Link, *, is_required: bool) -> str:
    label, end = ", ".join(map(_word, link.fields)), "||" if is_required else "o|"
    return f'    "{_word(child)}" }}o--{end} "{_word(parent)}" : "{label}"'


def _word(name: str) -> str:
    """A GraphQL name has only letters, digits and underscores, but a server may send anything."""
    word = _END_OF_EMPHASIS.sub(_WIDE_UNDERSCORE, re.sub(r"\W", "\ufffd", name, flags=re.ASCII))
    return _BEFORE_KEYWORD.sub(_WORD_JOINER, word)
