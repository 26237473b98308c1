"""The base class of every part of a job, and the field types that the parts share."""

import os
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, SecretStr, model_validator

from graph_core import exact_json, secrets
from graph_core.config.base import DESCRIBED, Config
from graph_core.errors import suggestion


def _hidden(password: SecretStr) -> SecretStr:
    secrets.hide(password.get_secret_value())
    return password


def _split(given: Any) -> Any:
    if isinstance(given, str):
        return [name.strip() for name in given.split(",") if name.strip()]
    return given


def _format_bool(given: Any) -> Any:
    return str(given).lower() if isinstance(given, bool) else given


def _as_json(given: Any) -> Any:
    return exact_json.encode(given).decode() if isinstance(given, list | dict) else given


JsonText = Annotated[str, BeforeValidator(_as_json)]
"""JSON as text, which Spark's options need. A job may also give the object or list itself."""
Settings = dict[str, Annotated[str, BeforeValidator(_format_bool)]]
Password = Annotated[SecretStr, AfterValidator(_hidden)]
LocalPath = Annotated[str, AfterValidator(os.path.expanduser)]
"""A file on this machine, which may start with `~`."""
Port = Annotated[int, Field(ge=1, le=65535)]
Positive = Annotated[int, Field(ge=1)]
Names = Annotated[tuple[str, ...], BeforeValidator(_split)]
"""A list, or text with commas."""


def any_case(*choices: str) -> BeforeValidator:
    """Makes a validator that takes a choice in any case. Put it beside a `Literal` of them."""
    by_lower = {choice.lower(): choice for choice in choices}

    def chosen(given: Any) -> str:
        if (name := str(given).lower()) not in by_lower:
            hint = suggestion(name, choices) or f" Use one of {', '.join(choices)}."
            raise ValueError(f"{given} is not supported.{hint}")
        return by_lower[name]

    return BeforeValidator(chosen)


class JobSection(Config):
    """A part of a job. It allows comments, and suggests a key for one that is misspelt.

    Null and empty text stand for a key that is left out, as they do for DataPull.
    """

    model_config = DESCRIBED | ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    IGNORED: ClassVar[frozenset[str]] = frozenset()
    """DataPull's keys that are accepted and have no effect, since no row depends on them."""
    ALIASES: ClassVar[dict[str, str]] = {}
    """DataPull's other names for keys."""
    REFUSED: ClassVar[dict[str, str]] = {}
    """Keys that are refused unless they are off, each with the reason or what to do."""
    IGNORES_CASE: ClassVar[bool] = False
    UNSET: ClassVar[tuple[str | None, ...]] = (None, "")

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        known = [field.alias or name for name, field in cls.model_fields.items()]
        listed = [*known, *cls.IGNORED, *cls.ALIASES, *cls.REFUSED] if cls.IGNORES_CASE else []
        kept, cased = {}, {name.lower(): name for name in listed}
        for key, value in given.items():
            name = cased.get(key.lower(), str(key))
            name = cls.ALIASES.get(name, name)
            if is_comment(key) or name in cls.IGNORED or value in cls.UNSET:
                continue
            if name in cls.REFUSED:
                if str(value).lower() in ("false", "off"):
                    continue
                raise ValueError(f"{key} is not supported: {cls.REFUSED[name]}")
            if name not in known:
                raise ValueError(f"there is no key {key}.{suggestion(key, [*known, *cls.IGNORED])}")
            if name in kept:
                raise ValueError(f"{name} is given twice, under two names")
            kept[name] = value
        return kept


class Options(JobSection):
    """An option object of a Spark connector. Unlike elsewhere, empty text is a value."""

    UNSET = (None,)


def leaves(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Gives each plain value of a document, after the keys and list indexes that lead to it."""
    if isinstance(value, dict | list | tuple):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(member, (*path, str(key)))
    else:
        yield path, value


def last_key(path: tuple[str, ...]) -> str:
    return next((part for part in reversed(path) if not part.isdigit()), "")


def is_comment(key: str) -> bool:
    return key.lower().startswith("comment")
