"""Decides from the facts about one key whether its row matches, is missing, extra or different."""

from typing import Any, Literal, NamedTuple

from graph_core import exact_json
from graph_core.exact_json import JsonObject
from graph_core.model.rows import Row, merged
from graph_core.model.schema import ORIGIN, Model
from graph_core.model.values import is_same
from graphferry.runner.compare import sorted_rows
from graphferry.runner.compare.sorted_rows import Fact

Kind = Literal[
    "matching",
    "missing",
    "extra",
    "different",
    "changed",  # in the source, since the copy began
    "spared",  # extra, but a mirror leaves it
    "filled",  # a phantom in the source, and a row with an origin in the destination
    "undeleted",  # extra, and a copy would delete it
    "implied",  # missing, and only referred to
]


class Verdict(NamedTuple):
    """The outcome for one key."""

    kind: Kind
    fields: dict[str, tuple[Any, Any]] | None = None
    """The expected and the found value of each field that differs."""


_MATCHING = Verdict("matching")


def judge(model: Model, facts: list[Fact]) -> Verdict | None:
    """Gives the verdict on a key. None if, in the end, neither side has it."""
    written: list[bytes] = []
    phantoms: list[bytes] = []
    found = None
    is_needed = is_there = is_deleted = has_changed = False
    for _, _, role, body in facts:
        if role == sorted_rows.WRITTEN:
            written.append(body)
        elif role == sorted_rows.FOUND:
            found, is_there = body, True
        elif role == sorted_rows.REFERRED_TO:
            is_needed = True
        elif role == sorted_rows.FOUND_REFERRED_TO:
            is_there = True
        elif role == sorted_rows.WRITTEN_AS_PHANTOM:
            phantoms.append(body)
        elif role == sorted_rows.DELETED:
            written, phantoms, is_needed, is_deleted = [], [], False, True
        else:  # A row that was drawn in may be absent, but it may not differ.
            has_changed |= role == sorted_rows.CHANGED or not is_there

    if bodies := written or phantoms:
        verdict = _compared(model, bodies, found, not written) if is_there else Verdict("missing")
    elif is_needed:
        verdict = _MATCHING if is_there else Verdict("implied")
    elif found is None:
        return None
    else:
        verdict = Verdict("undeleted" if is_deleted else "extra")
    return Verdict("changed") if has_changed and verdict is not _MATCHING else verdict


def _compared(model: Model, bodies: list[bytes], found: bytes | None, is_phantom: bool) -> Verdict:
    if bodies == [found]:
        return _MATCHING
    stored: JsonObject = exact_json.decode(found) if found else {}
    if is_phantom and stored.get(ORIGIN) is not None:
        return Verdict("filled")  # A phantom never overwrites a row that has an origin.
    [[row]] = merged(Row(model.name, (), exact_json.decode(body)) for body in bodies)
    fields = {
        name: (value, stored.get(name))
        for name, value in row.values.items()
        if not _is_same(model, name, value, stored.get(name))
    }
    return Verdict("different", fields) if fields else _MATCHING


def _is_same(model: Model, name: str, expected: Any, found: Any) -> bool:
    # Inside JSON, Python would take `true` for 1.
    if type(expected) is str and expected == found:
        return True
    if expected is None or found is None or name in model.references:
        return bool(expected == found)
    try:
        return is_same(model.fields[name], expected, found)
    except ValueError:
        return False  # A format that only the database can read.
