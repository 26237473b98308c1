"""From a job's file to a Job."""

import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import msgspec

from graph_core import exact_json
from graph_core.config import files
from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject
from graphferry.migrations.credentials import find_literals, stores
from graphferry.migrations.included_file import IncludedFile
from graphferry.migrations.job.model import Job, Migration
from graphferry.migrations.syntax import placeholders

_ENCODER = msgspec.json.Encoder(enc_hook=os.fspath, decimal_format="number")
_STAND_IN = "1"
"""Reads as text, a number and a flag."""


def read(job: str | os.PathLike[str] | Mapping[str, Any]) -> JsonObject:
    """Gives the document of a job's file or dict, with nothing filled in."""
    if not isinstance(job, Mapping):
        return as_document(files.read_json(os.fspath(job)), os.fspath(job))
    try:
        text = _ENCODER.encode(dict(job)).decode()
    except (TypeError, RecursionError) as error:
        raise ConfigError(f"The job has a value that JSON cannot hold: {error}.") from None
    return as_document(files.parse_json(text, "job"), "job")


def as_document(given: Any, name: str) -> JsonObject:
    if not isinstance(given, dict):
        raise ConfigError(f"{name} is not a migration job: expected an object with `migrations`.")
    try:
        exact_json.check_depth(given)
    except ValueError as error:
        raise ConfigError(f"{name} is not a migration job: {error}.") from None
    if "migrations" in given or not given.keys() & {"source", "sources", "destination"}:
        return given
    lone = {key: given[key] for key in given.keys() & Migration.model_fields}
    return {key: given[key] for key in given if key not in lone} | {"migrations": [lone]}


def followed(document: JsonObject, name: str, *, is_offline: bool = False) -> JsonObject:
    """Adds the keys of the `jsoninputfile`, which win. Offline, one in S3 stays unread."""
    seen: list[str] = []
    _permitted(document, name)
    while pointer := document.get("jsoninputfile"):
        fillers = _stand_ins() if is_offline else _fillers()
        file = IncludedFile.parse(placeholders.fill_all(pointer, fillers), f"{name}: jsoninputfile")
        if is_offline and file.s3path:
            break
        if str(file) in seen:
            raise ConfigError(f"{name}: jsoninputfile leads back to {file}.")
        seen.append(str(file))
        outer = {key: value for key, value in document.items() if key != "jsoninputfile"}
        inner = as_document(files.parse_json(file.read(), str(file)), str(file))
        document = outer | _permitted(inner, str(file))
    return document


def load(document: JsonObject, name: str, evaluate: Callable[[str], str]) -> Job:
    """Checks it first, so that a typo costs no connection. `evaluate` runs an inlineexpr."""
    stores.forget()
    document = followed(document, name)
    check(document, name)
    return _parse(document, name, {**_fillers(), "inlineexpr": evaluate})


def check(document: JsonObject, name: str) -> Job | None:
    """Connects to nothing, so stand-ins fill the job. None if the job itself is in S3."""
    document = followed(document, name, is_offline=True)
    if document.get("jsoninputfile"):
        return None
    try:
        return _parse(document, name, _stand_ins())
    except ConfigError as error:
        named = {v for key, text in _texts(document) if key in str(error) for v in variables(text)}
        if unset := sorted(v for v in named if not placeholders.find_variable(v)):
            raise ConfigError(
                f"{error} ${{{unset[0]}}} is not set, so {_STAND_IN} was tried in its place. "
                "Set it, even for a check."
            ) from None
        raise


def _texts(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Each text at any depth, after its key."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict | list):
        pairs = value.items() if isinstance(value, dict) else ((key, item) for item in value)
        for inner, item in pairs:
            yield from _texts(item, inner)


def variables(document: JsonObject | str) -> set[str]:
    names = set[str]()
    placeholders.fill_all(document, {"$": lambda name: names.add(name) or ""})  # type: ignore[func-returns-value]
    return names


def _parse(document: JsonObject, name: str, fillers: placeholders.Fillers) -> Job:
    job = {key: value for key, value in document.items() if key != "jsoninputfile"}
    return Job.parse(placeholders.fill_all(job, fillers), name)


def _fillers() -> placeholders.Fillers:
    return {"$": placeholders.variable, "inlinesecret": stores.inline_secret}


def _stand_ins() -> placeholders.Fillers:
    return {
        "$": lambda name: placeholders.find_variable(name) or _STAND_IN,
        "inlineexpr": lambda _: _STAND_IN,
        "inlinesecret": _checked_secret,
    }


def _permitted(document: JsonObject, name: str) -> JsonObject:
    if placeholders.is_restricted():
        find_literals.refuse(document, name)
    return document


def _checked_secret(body: str) -> str:
    stores.Inline.of(body)
    return _STAND_IN
