"""Finds personal data in free text by its shape, and replaces it with the name of its kind."""

from collections.abc import Sequence
from functools import partial
from itertools import count
from typing import Any

import regex

from destination_graph.regex_limits import compiled
from graph_core.errors import GraphferryError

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
    "PERSON_NAME": rf"\b(?:\L<first_names>\b(?: {_WORD})*|{_WORD}(?: \p{{Lu}}\.)?(?: {_WORD})+)"
    rf"|(?<=\b(?i:{_ADDRESSING})[,.!]?\s{{1,3}}){_WORD}",
}
_ADDRESS = regex.compile(_PATTERNS["EMAIL_ADDRESS"])


class Redactor:
    """Redacts email addresses, names, numbers and the like, and the user's own patterns."""

    def __init__(self, custom: Sequence[str], replacement: str | None) -> None:
        from faker.providers.person.en_US import Provider  # Slow to import, and seldom needed.

        lists: dict[str, Any] = {"first_names": list(Provider.first_names), "ignore_unused": True}
        patterns = [("REDACTED", compiled(pattern, regex.IGNORECASE)) for pattern in custom]
        patterns += [(kind, regex.compile(p, **lists)) for kind, p in _PATTERNS.items()]
        self._replacement = replacement
        self._steps = [partial(p.sub, _GAP if replacement else kind) for kind, p in patterns]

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
                for step in self._steps:
                    value = step(value, timeout=_SECONDS_PER_TEXT)
            except TimeoutError:
                raise GraphferryError(
                    f"Redacting one text took over {_SECONDS_PER_TEXT} s. Simplify the patterns "
                    "in redact_custom_regex."
                ) from None
            return value.replace(_GAP, self._replacement) if self._replacement else value
        return value

    def _name(self, name: str, given: dict[str, Any], done: dict[str, Any]) -> str:
        """Replaces a JSON member's name if it holds an email address.

        The other patterns would spoil names such as `Due Date`.
        """
        if not _ADDRESS.search(name):
            return name
        numbered = (f"{self._replacement or 'EMAIL_ADDRESS'}_{n}" for n in count(len(done) + 1))
        return next(new for new in numbered if new not in given and new not in done)
