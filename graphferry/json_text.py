"""Text for reports and configs, in which numbers keep every digit and no secret shows."""

import re

import msgspec

from graph_core import exact_json, secrets
from graph_core.config.files import read_json, read_text
from graph_core.exact_json import JsonObject
from graph_core.exact_json import decode as from_json
from graph_core.secrets import scrub as hide_secrets

__all__ = [
    "JsonObject",
    "from_json",
    "hide_secrets",
    "printable",
    "read_json",
    "read_text",
    "to_json",
]

# With those that reorder or break a line, and the halves of a pair, which UTF-8 cannot hold.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Hides secrets and escapes control characters, so that no text can drive a terminal."""
    return _CONTROL.sub(lambda found: _escaped(ord(found[0])), hide_secrets(text))


def _escaped(code: int) -> str:
    return f"\\x{code:02x}" if code < 256 else f"\\u{code:04x}"


def to_json(value: object, *, indent: bool = False) -> str:
    text = exact_json.encode(_scrubbed(value))
    return (msgspec.json.format(text) if indent else text).decode()


def _scrubbed(value: object) -> object:
    """Hides secrets only in texts, or a short key could spoil a number or a member's name."""
    if isinstance(value, dict):
        return {name: _scrubbed(member) for name, member in value.items()}
    if isinstance(value, list):
        return [_scrubbed(item) for item in value]
    return secrets.scrub(value) if isinstance(value, str) else value
