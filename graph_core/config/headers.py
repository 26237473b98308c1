"""The HTTP headers that a user gives for a server. Their values are secrets."""

import base64
import hashlib
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BeforeValidator, SecretStr, WithJsonSchema

from graph_core import exact_json, secrets

PUBLIC = frozenset({"x-hasura-role", "accept", "user-agent"})
"""Their values are common words, and hiding those would garble messages."""
CREDENTIAL = re.compile("(?i)auth|key|token|secret|password|cookie|session|sig|jwt|csrf")
"""Finds the names whose values may be renewed, and so do not choose the rows."""
_SESSION_VARIABLE = re.compile("(?i)x-hasura-(?!admin-secret)")
NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_OURS = ("content-length", "content-encoding", "transfer-encoding", "accept-encoding")
_TOKEN = re.compile(r"[^\s;,=\"]{8,}=*")
_JWT_CLAIMS = re.compile(r"eyJ[\w-]+\.([\w-]+)\.")
_FORM = "Give each as headers.NAME VALUE, or all as a JSON object"


def checked_headers(given: Any) -> dict[str, str]:
    """Validates headers, and hides their values from here on. Names come back in lower case."""
    if isinstance(given, str):
        with suppress(ValueError):
            given = exact_json.decode(given.strip() or "{}")
    if not isinstance(given, Mapping):
        raise ValueError(f"expected names with their values. {_FORM}")
    headers: dict[str, str] = {}
    for spelt, value in given.items():
        if not NAME.fullmatch(name := str(spelt).lower()):  # Not quoted: it may hold its value.
            raise ValueError(f"a header's name has a space, a colon or the like. {_FORM}")
        if headers.setdefault(name, text := _value(name, value)) != text:
            raise ValueError(f"{name} is given twice, and letter case does not tell them apart")
    return headers


def _value(name: str, given: Any) -> str:
    given = given.get_secret_value() if isinstance(given, SecretStr) else given
    if type(given) not in (str, int):
        raise ValueError(f"the value of {name} must be text. Put it in quotes")
    text = str(given).strip()
    if name not in PUBLIC:
        # A server may quote a token without its `Bearer`, or one cookie of several.
        for secret in (text, text.rpartition(" ")[2], *_TOKEN.findall(text)):
            secrets.hide(secret)
    if name in _OURS:
        raise ValueError(f"graphferry sets {name} itself. Leave it out")
    if not text:
        raise ValueError(f"{name} has no value. If it was a variable, that variable is empty")
    if not (text.isascii() and text.isprintable()):
        fault = "a line break" if len(text.splitlines()) > 1 else "a character that is not ASCII"
        raise ValueError(f"the value of {name} has {fault}. It must be one line of ASCII text")
    return text


def fingerprint(headers: Mapping[str, str], *, with_keys: bool = False) -> str | None:
    """A digest of what may choose the rows, such as a tenant, a role or a JWT's subject.

    It stays the same when a token is renewed. `with_keys`, that holds only for a JWT.
    """
    choices = {}
    for name, value in headers.items():
        is_credential = CREDENTIAL.search(name) and not _SESSION_VARIABLE.match(name)
        if choice := (_subject(value) or value * with_keys) if is_credential else value:
            choices[name] = choice
    return hashlib.sha256(exact_json.encode_sorted(choices)).hexdigest() if choices else None


def _subject(credential: str) -> Any:
    with suppress(ValueError, AttributeError):
        for part in _JWT_CLAIMS.findall(credential):
            claims = exact_json.decode(base64.urlsafe_b64decode(f"{part}=="))
            return {name: v for name, v in claims.items() if name == "sub" or "hasura" in name}
    return None


# Airbyte's forms keep only text secret, so there it is an object's JSON.
_AS_SECRET_TEXT = {
    "type": "string",
    "airbyte_secret": True,
    "additionalProperties": {"type": "string", "airbyte_secret": True},
}
Headers = Annotated[
    dict[str, SecretStr], BeforeValidator(checked_headers), WithJsonSchema(_AS_SECRET_TEXT)
]
