"""Removes known secrets from text, even when a server quotes them back."""

import json
from urllib.parse import quote

HIDDEN = "****"
_SHORTEST = 4  # Hiding less would garble every message and protect nothing.
_known: set[str] = set()


def hide(secret: str) -> None:
    """Registers a secret for `scrub`, along with its JSON-escaped and URL-encoded forms."""
    if len(secret) >= _SHORTEST:
        _known.update((secret, json.dumps(secret)[1:-1], quote(secret, safe="")))


def scrub(text: str) -> str:
    for secret in sorted(hidden(), key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return text


def hidden() -> set[str]:
    """Returns a copy of the known secrets, which stays as it is while other threads add more."""
    return _known.copy()
