"""Finds personal data in free text by its shape, and replaces it with the name of its kind."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import count, groupby
from typing import Any

import regex

from destination_graph.regex_limits import compiled
from graph_core.errors import GraphferryError

_Pattern = regex.Pattern[str]

_SECONDS_PER_TEXT = 5
# Holds the place of the user's replacement, which later patterns could otherwise match.
_GAP = "\uffff"
_WORD = r"\p{Lu}\p{Ll}[\p{L}'’-]*+"  # noqa: RUF001
_STREET = "Street|St|Road|Rd|Avenue|Ave|Drive|Dr|Lane|Ln|Court|Ct|Boulevard|Blvd|Way|Circle|Loop"
_ADDRESSING = "dear|hi|hello|hey|thanks|thank you|thx|regards|cheers|sincerely|mr|mrs|ms|dr"

# Earlier patterns win, so that an address is not first taken apart as digits and names.
_PATTERNS = {
    "URL": r"\b[a-zA-Z][a-zA-Z0-9+.-]{0,30}://\S+",
    "EMAIL_ADDRESS": r"(?<![\w.%+'-])[\w.%+'-]++@[\w-]++(?:\.[\w-]++)*",
    "CREDENTIALS": r"(?i)\bcred(?:ential)?s ?[:=]\s*\S+(?:\s+/\s*\S+|[ ]+\S+)?",
    "USERNAME": r"(?i)\b(?:user ?name|user|login) ?[:=]\s*\S+",
    "PASSWORD": r"(?i)\b(?:password|passphrase|passwd|pass|secret|token) ?[:=]\s*\S+",
    "CREDIT_CARD_NUMBER": r"\b\d{4}(?:[ -]?\d){9,15}\b",
    "US_SOCIAL_SECURITY_NUMBER": r"\b\d{3}[ .-]\d\d[ .-]\d{4}\b",
    "IP_ADDRESS": r"\b\d{1,3}(?:\.\d{1,3}){3}\b"
    r"|(?i:\b[0-9a-f]{1,4}(?:(?::[0-9a-f]{1,4}){7}|(?::[0-9a-f]{1,4}){0,6}::[0-9a-f:]{1,30})\b)",
    "PHONE_NUMBER": r"\+\d(?:[ .()-]{0,2}\d){7,14}\b|(?:\(\d{3}\)|\b\d{3})[ .-]?\d{3}[ .-]?\d{4}\b",
    "STREET_ADDRESS": rf"(?i)\b\d{{1,6}} (?:[\w.]++ ){{1,3}}(?:{_STREET})\b|\bP\.? ?O\.? Box \d+",
    "ZIPCODE": r"\b\d{5}(?:-\d{4})?\b",
    "DIGITS": r"\b\d{4,}\b",
    "PERSON_NAME": r"(?=\p{Lu})(?:"
    rf"\b(?:<first names>\b(?: {_WORD})*|{_WORD}(?: \p{{Lu}}\.)?(?: {_WORD})+)"
    rf"|(?<=\b(?i:{_ADDRESSING})[,.!]?\s{{1,3}}){_WORD})",
}
# What every match of a pattern holds. It is much quicker to look for, and most texts lack it.
_CUES = {
    **dict.fromkeys(("URL", "EMAIL_ADDRESS", "CREDENTIALS", "USERNAME", "PASSWORD"), "[:=@]"),
    **dict.fromkeys(
        ("CREDIT_CARD_NUMBER", "US_SOCIAL_SECURITY_NUMBER", "PHONE_NUMBER"), r"^(?:\D*+\d){8}"
    ),
    "IP_ADDRESS": r":|\.\d",
    "STREET_ADDRESS": r"\d |[xX] \d",
}
_ADDRESS = regex.compile(_PATTERNS["EMAIL_ADDRESS"])


class Redactor:
    """Redacts email addresses, names, numbers and the like, and the user's own patterns."""

    def __init__(self, custom: Sequence[str], replacement: str | None) -> None:
        self._custom = [compiled(pattern, regex.IGNORECASE) for pattern in custom]
        self._replacement = replacement

    @cached_property
    def _steps(self) -> list[tuple[_Pattern | None, list[tuple[_Pattern, str]]]]:
        """The patterns in order, each with its replacement, grouped under their cues."""
        from faker.providers.person.en_US import Provider  # Slow to import, and seldom needed.

        names = _any_of(Provider.first_names)
        patterns = [("REDACTED", pattern) for pattern in self._custom]
        for kind, pattern in _PATTERNS.items():
            patterns.append((kind, regex.compile(pattern.replace("<first names>", names))))
        return [
            (
                regex.compile(cue) if cue else None,
                [(pattern, _GAP if self._replacement else kind) for kind, pattern in group],
            )
            for cue, group in groupby(patterns, lambda pair: _CUES.get(pair[0]))
        ]

    def redact(self, value: Any) -> Any:
        """Redacts a text, or every text in a list or in JSON."""
        if type(value) is dict:
            redacted: dict[str, Any] = {}
            for name, member in value.items():
                redacted[self._name(name, value, redacted)] = self.redact(member)
            return redacted
        if type(value) is list:
            return [self.redact(item) for item in value]
        if type(value) is str:
            try:
                value = self._replaced(value)
            except TimeoutError:
                raise GraphferryError(
                    f"Redacting one text took over {_SECONDS_PER_TEXT} s. Simplify the patterns "
                    "in redact_custom_regex."
                ) from None
            return value.replace(_GAP, self._replacement) if self._replacement else value
        return value

    def _replaced(self, text: str) -> str:
        # Letting other threads run, or naming the arguments, would take as long as the search.
        start, end, concurrent = None, None, False
        for cue, patterns in self._steps:
            if not cue or cue.search(text, start, end, concurrent):
                for pattern, word in patterns:
                    text = pattern.sub(word, text, 0, start, end, concurrent, _SECONDS_PER_TEXT)
        return text

    def _name(self, name: str, given: dict[str, Any], done: dict[str, Any]) -> str:
        """Replaces a JSON member's name if it holds an email address.

        The other patterns would spoil names such as `Due Date`.
        """
        if not _ADDRESS.search(name):
            return name
        numbered = (f"{self._replacement or 'EMAIL_ADDRESS'}_{n}" for n in count(len(done) + 1))
        return next(new for new in numbered if new not in given and new not in done)


def _any_of(words: Iterable[str]) -> str:
    """A pattern for the words, grouped by their first letter so that few have to be tried."""
    groups = (
        f"{initial}(?:{'|'.join(regex.escape(word[1:]) for word in group)})"
        for initial, group in groupby(sorted(words, reverse=True), lambda word: word[0])
    )
    return f"(?:{'|'.join(groups)})"
