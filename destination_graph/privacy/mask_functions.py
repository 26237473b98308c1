"""The mask functions (hash, email, name…), and how a path applies one inside JSON and lists."""

import hmac
import re
from collections.abc import Callable, Collection, Sequence
from enum import Enum
from functools import lru_cache, partial
from typing import Any, NamedTuple, cast

from destination_graph.privacy.scramble import PHONE_WORDS, scramble, scramble_number
from destination_graph.privacy.shift import MAX_DAYS
from graph_core.model.key_folding import fold
from graph_core.model.schema import Field
from graph_core.model.values import key_converter

Mask = Callable[[Any], Any]

EMAIL_DOMAIN = "masked.example"
_KEY_BYTES = 16
_MAX_RECENT, _MAX_RECENT_LENGTH = 1000, 100
_SYLLABLES = [consonant + vowel for consonant in "bdfgjklmnprstvxz" for vowel in "aeiou"]
_HASH, _SYLLABLE = f"[0-9a-f]{{{2 * _KEY_BYTES}}}", f"(?:{'|'.join(_SYLLABLES)})"
_CAPITAL = f"(?:{'|'.join(map(str.title, _SYLLABLES))})"
PSEUDONYM_FORMS = {
    "hash": re.compile(_HASH),
    "email": re.compile(f"{_HASH}@{re.escape(EMAIL_DOMAIN)}"),
    "name": re.compile(f"{_CAPITAL}{_SYLLABLE}{{2}} {_CAPITAL}{_SYLLABLE}{{3}}"),
    "word": re.compile(f"{_CAPITAL}{_SYLLABLE}{{4}}"),
    "phone": re.compile(".*", re.DOTALL),
    "scramble": re.compile(".*", re.DOTALL),
}
"""What each of these masks makes, under any key."""
canonical_json = cast(Callable[[Any], bytes], key_converter(Field("", "jsonb")))


class Pseudonyms:
    """Makes pseudonyms from a secret and a value, so equal values match in any field and run."""

    def __init__(self, key: str) -> None:
        self._key = key.encode()
        self._secret = hmac.digest(self._key, b"scramble", "sha256")

    def mask(self, kind: str, key: Field | None, kept: Collection[str] = ()) -> Mask:
        """Makes a mask such as `hash`, which takes lists item by item and keeps nulls.

        With `key`, values that this field takes for equal (`Bob`, `bob`) get the same pseudonym.
        """
        pseudonym = partial(self.scramble, kept=kept) if kept else getattr(self, kind)

        def one(value: Any) -> Any:
            return pseudonym(fold(key, value) if key else value)

        recent = lru_cache(_MAX_RECENT)(one)  # A key comes again in every reference to its row.

        def each(value: Any) -> Any:
            if type(value) is str and len(value) <= _MAX_RECENT_LENGTH:
                return recent(value)
            if type(value) is list:
                return [each(item) for item in value]
            return None if value is None else one(value)

        return each

    def hash(self, value: Any) -> str:
        return self._digest(value)[:_KEY_BYTES].hex()

    def email(self, value: Any) -> str:
        return f"{self.hash(value)}@{EMAIL_DOMAIN}"

    def name(self, value: Any) -> str:
        """Makes up a name from syllables, since one from a list would often be a real person's."""
        parts = self._syllables(value, 7)
        return f"{''.join(parts[:3])} {''.join(parts[3:])}".title()

    def word(self, value: Any) -> str:
        """A first name or a surname. It is long enough not to be a real one by chance."""
        return "".join(self._syllables(value, 5)).title()

    def scramble(self, value: Any, kept: Collection[str] = ()) -> str | int:
        if type(value) is int:
            return scramble_number(self._secret, value)
        return scramble(self._secret, value, kept) if type(value) is str else self.hash(value)

    def phone(self, value: Any) -> str | int:
        return self.scramble(value, PHONE_WORDS)

    def days(self, row: bytes) -> int:
        """How far the dates of the row with this key token move. Never by nothing."""
        return 1 + int.from_bytes(hmac.digest(self._key, b"d" + row, "sha256")) % MAX_DAYS

    def _syllables(self, value: Any, count: int) -> list[str]:
        return [_SYLLABLES[byte % len(_SYLLABLES)] for byte in self._digest(value)[-count:]]

    def _digest(self, value: Any) -> bytes:
        # The first byte tells the text "1" from the number 1.
        data = b"t" + value.encode() if type(value) is str else b"j" + canonical_json(value)
        return hmac.digest(self._key, data, "sha256")


def keep(value: Any) -> Any:
    return value


class Every(Enum):
    """A step of a path that matches every item of a list, or every member of an object."""

    ITEM = "[]"
    MEMBER = "*"


Path = tuple[str | Every, ...]


def rule_name(column: tuple[str, str], path: Path) -> str:
    """Formats a rule's name for messages and reports: `vcs_PullRequest.state.by[].id`."""

    def text_of(step: str | Every) -> str:
        if isinstance(step, Every):
            return "[]" if step is Every.ITEM else ".*"
        return f".{step}" if re.fullmatch(r"[\w-]+", step) else f'."{step}"'

    return ".".join(column) + "".join(map(text_of, path))


class Rule(NamedTuple):
    """A mask, and the path within a field that it applies to."""

    path: Path
    mask: Mask


def masked(value: Any, rules: Sequence[Rule], outer: Mask = keep) -> Any:
    """Applies rules to a value. A longer path wins, and of two that end together, the first."""
    if value is None:
        return None
    if len(rules) == 1 and not rules[0].path:
        return rules[0].mask(value)
    if type(value) is not list:
        rules = [_past_items(rule) for rule in rules]  # A lone value may stand for a list of one.
    mask = next((rule.mask for rule in rules if not rule.path), outer)
    if not (deeper := [rule for rule in rules if rule.path]) or type(value) not in (dict, list):
        return mask(value)
    if type(value) is list:
        # A path that names a member passes through a list, with or without `[]`.
        inner = [Rule(r.path[1:], r.mask) if r.path[0] is Every.ITEM else r for r in deeper]
        return [masked(item, inner, mask) for item in value]
    return {name: masked(member, _within(name, deeper), mask) for name, member in value.items()}


def _within(name: str, rules: Sequence[Rule]) -> list[Rule]:
    """The rules that lead into an object's member, with the rest of their paths."""
    return [Rule(r.path[1:], r.mask) for r in rules if r.path[0] in (name, Every.MEMBER)]


def _past_items(rule: Rule) -> Rule:
    while rule.path[:1] == (Every.ITEM,):
        rule = Rule(rule.path[1:], rule.mask)
    return rule
