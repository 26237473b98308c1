"""The base class and field types of configs: frozen models whose errors name the key."""

from collections.abc import Mapping
from typing import Annotated, Any, Self
from urllib.parse import SplitResult, unquote, urlsplit

import pydantic
from pydantic import AfterValidator, ConfigDict, Field, SecretStr, model_validator
from pydantic_core import ErrorDetails

from graph_core import secrets
from graph_core.errors import ConfigError, suggestion

MAX_JOBS = 32
DESCRIBED = ConfigDict(use_attribute_docstrings=True)
"""Describes each field by its docstring. That is slow, so a connector does it only for its spec."""
_ESCAPES = "its host or port is invalid. In a password, write # / ? [ ] as %23 %2F %3F %5B %5D"


def _hidden_key(key: SecretStr) -> SecretStr:
    text = key.get_secret_value().strip()
    secrets.hide(text)
    if not (text and text.isascii() and text.isprintable()):
        raise ValueError("expected one line of ASCII text")
    return SecretStr(text)


def _proxy_url(url: SecretStr) -> SecretStr:
    parts = _split(url.get_secret_value())
    # Such a character ends the host early, and part of the password would be taken for it.
    if "@" in parts.path + parts.query + parts.fragment:
        raise ValueError(_ESCAPES)
    secrets.hide(parts.password or "")
    secrets.hide(unquote(parts.password or ""))
    return url


def _split(url: str) -> SplitResult:
    try:
        parts = urlsplit(url.strip())
        parts.port  # noqa: B018
    except ValueError:  # Its own words would quote the address.
        raise ValueError(_ESCAPES if "@" in url else "its host or port is invalid") from None
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("expected an address that starts with https:// or http://")
    return parts


def _base_url(url: str) -> str:
    parts = _split(url)
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("expected an address with no user, password or query")
    return parts._replace(netloc=parts.netloc.lower()).geturl().rstrip("/")


_SECRET = Field(json_schema_extra={"airbyte_secret": True})
Secret = Annotated[SecretStr, AfterValidator(_hidden_key), _SECRET]
ProxyUrl = Annotated[SecretStr, AfterValidator(_proxy_url), _SECRET]
BaseUrl = Annotated[str, AfterValidator(_base_url)]
Name = Annotated[str, Field(min_length=1)]
Jobs = Annotated[int, Field(ge=1, le=MAX_JOBS)]


class Config(pydantic.BaseModel):
    """A frozen config that refuses unknown keys, and never quotes a value in an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        # Airbyte adds keys that start with `__`, and its forms send null for an empty box.
        given = {key: value for key, value in given.items() if not key.startswith("__")}
        for key in given:
            if key not in cls.model_fields:
                raise ValueError(f"there is no key {key}.{cls._hint(key)}")
        return {key: value for key, value in given.items() if value is not None}

    @classmethod
    def _hint(cls, key: str) -> str:
        for name, field in cls.model_fields.items():
            if key in getattr(field.annotation, "model_fields", ()):
                return f" Did you mean {name}.{key}?"
        return suggestion(key, cls.model_fields)

    @classmethod
    def parse(cls, given: Mapping[str, Any], name: str = "") -> Self:
        """Validates a mapping. Raises one ConfigError that lists every fault, under `name`."""
        try:
            return cls.model_validate(given)
        except pydantic.ValidationError as error:
            faults = " ".join(map(describe, error.errors(include_input=False)))
            name = name or f"{cls.model_config.get('title')} config"
            raise ConfigError(f"{name}: {faults}") from None


def describe(fault: ErrorDetails) -> str:
    where = ".".join(map(str, fault["loc"]))
    if fault["type"] == "missing":
        return f"{where} is required."
    what = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "model_type":  # Its own words name a Python class.
        what = "expected a JSON object"
    sentence = what if what.endswith((".", "?")) else f"{what}."
    return f"{where}: {sentence[0].lower()}{sentence[1:]}" if where else sentence
