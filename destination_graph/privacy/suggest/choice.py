"""Chooses a mask that hides what was found, and whose results the columns can hold."""

import json
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from destination_graph.privacy.mask_rules import INTEGER_TYPES, takes_text
from destination_graph.privacy.shift import TIME_TYPES
from destination_graph.privacy.suggest.by_type import NUMBER_TYPES
from destination_graph.privacy.suggest.findings import Finding
from destination_graph.privacy.suggest.known_people import KnownPeople
from destination_graph.privacy.suggest.shapes import ISO_TIME
from graph_core.model.schema import Field

_FOR_KIND = {
    "email": "email",
    "phone": "phone",
    "number": "scramble",
    "digits": "scramble",
}
_LENGTHS = {"hash": 32, "email": 47, "name": 15, "word": 10}
_BLANKS: dict[str, object] = {
    "tsvector": "",
    "hstore": "",
    "bytea": "\\x",
    "xml": "<masked/>",
    "ltree": "masked",
    "inet": "192.0.2.1",
    "cidr": "192.0.2.0/24",
    "macaddr": "00:00:00:00:00:00",
    "point": "(0,0)",
    "uuid": "00000000-0000-0000-0000-000000000000",
    **dict.fromkeys(TIME_TYPES, "1970-01-01"),
    **dict.fromkeys(NUMBER_TYPES, 1),
}
_QUOTED = re.compile(r"'((?:[^']|'')*)'")
_PATTERN_SYNTAX = re.compile(r"\[(?:\[:\w+:\]|[^\]])*\]|\{[\d,]*\}|\\[A-Za-z]|.(?=\?)")


class Choice(NamedTuple):
    """A mask as it is written in the file, and why."""

    mask: str
    reason: str
    is_unmasked: bool = False
    """It is kept only because no mask fits."""


class Target(NamedTuple):
    """The columns that are to get one mask, and what that must allow for."""

    fields: Sequence[Field]
    texts: Collection[str]
    is_key: bool
    is_distinct: bool
    """It is a key, or has a unique index."""
    may_shift: bool

    @property
    def checks(self) -> list[str]:
        return [check for field in self.fields for check in field.constraints.checks]

    @property
    def is_closed(self) -> bool:
        """Whether the schema lists the values that are allowed."""
        if any(field.constraints.is_enum for field in self.fields):
            return True
        lists = (check for check in self.checks if re.search(r" = (ANY|')", check))
        allowed = {text.replace("''", "'") for check in lists for text in _QUOTED.findall(check)}
        return bool(self.texts) and allowed.issuperset(self.texts)


def choose(found: Finding, target: Target, people: KnownPeople) -> Choice:
    kind, type_ = found.kind, target.fields[0].type
    if target.is_closed and kind != "trait":
        return Choice("keep", "the schema lists its values")
    if kind == "keep":
        return Choice("keep", found.reason)
    is_partition_key = any(field.constraints.is_partition_key for field in target.fields)
    if is_partition_key and (kind in ("label", "tag") or (kind == "digits" and not target.texts)):
        return Choice("keep", f"{found.reason}, but it chooses the row's partition", True)
    is_dated = type_ in TIME_TYPES or (target.texts and all(map(ISO_TIME.fullmatch, target.texts)))
    if kind == "birth" and is_dated and target.may_shift:
        return Choice("shift", found.reason)
    if takes_text(target.fields[0]) and not target.is_closed:
        return _for_text(found, target, people)
    if type_ in INTEGER_TYPES and kind != "birth" and (target.is_distinct or not target.checks):
        return Choice("scramble", found.reason)
    return blank(found, target)


def pseudonym(found: Finding, texts: Collection[str], *, is_distinct: bool) -> str:
    if found.kind != "name" or is_distinct:
        return _FOR_KIND.get(found.kind, "hash")
    return "name" if sum(" " in text for text in texts) * 2 >= len(texts) else "word"


def blank(found: Finding, target: Target) -> Choice:
    """For a value that has no pseudonym: a constant or null, where the column can take one."""
    field = target.fields[0]
    constant = [] if field.is_list else _BLANKS.get(field.type)
    if found.kind == "birth" and constant == 1:
        constant = 1970
    may_be_null = not any(it.required for it in target.fields)
    may_be_null &= not any("IS NOT NULL" in check for check in target.checks)
    if constant is not None and not target.is_distinct and not (target.checks and may_be_null):
        return Choice(f"{{constant: {json.dumps(constant)}}}", found.reason)
    if may_be_null and not target.is_key:
        return Choice("null", found.reason)
    return Choice("keep", f"{found.reason}, but no mask gives a value that it can hold", True)


def _for_text(found: Finding, target: Target, people: KnownPeople) -> Choice:
    mask = pseudonym(found, target.texts, is_distinct=target.is_distinct)
    if target.checks:
        kept = _texts_to_leave(target, people)
        mask = f"{{scramble: {json.dumps(kept)}}}" if kept else "scramble"
        return Choice(mask, f"{found.reason}; keeps its shape, for a check constraint")
    limits = [it.constraints.max_length for it in target.fields if it.constraints.max_length]
    if limits and min(limits) < _LENGTHS.get(mask, 0):
        return Choice("scramble", f"{found.reason}; holds at most {min(limits)} characters")
    return Choice(mask, found.reason)


def _texts_to_leave(target: Target, people: KnownPeople) -> list[str]:
    """The words that a check constraint spells out, such as `https` in `LIKE 'https://%'`."""
    quoted = " ".join(_QUOTED.findall(" ".join(target.checks)))
    spelt = re.findall(r"[^\W_]+", _PATTERN_SYNTAX.sub(" ", quoted))
    spelt += re.findall(r"(?<![\\\w])[^\W_]+(?=\?)", quoted)
    used = {word for word in spelt if any(word in text for text in target.texts)}
    return sorted(word for word in used if word not in target.texts and not people.has(word))
