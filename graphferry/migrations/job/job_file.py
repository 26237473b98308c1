"""Loads a job: reads its document, fills in its placeholders, and validates it."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import msgspec
import pydantic

from graph_core import exact_json
from graph_core.config import files
from graph_core.config.base import describe
from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject
from graphferry.migrations.credentials import find_literals, stores
from graphferry.migrations.included_file import IncludedFile
from graphferry.migrations.job import connections, yaml_job
from graphferry.migrations.job.model import Job, Migration
from graphferry.migrations.syntax import placeholders
from graphferry.migrations.syntax.section import last_key, leaves

_ENCODER = msgspec.json.Encoder(enc_hook=os.fspath, decimal_format="number")
_STAND_IN = "1"
"""Fills a placeholder during a check, since it is valid as text, as a number and as a flag."""


def read(job: str | os.PathLike[str] | Mapping[str, Any]) -> JsonObject:
    """Gives the document of a job's file or dict, with nothing filled in."""
    if not isinstance(job, Mapping):
        return _of_text(files.read_text(os.fspath(job)), os.fspath(job))
    try:
        text = _ENCODER.encode(dict(job)).decode()
    except (TypeError, RecursionError) as error:
        raise ConfigError(f"The job has a value that JSON cannot hold: {error}.") from None
    return as_document(files.parse_json(text, "job"), "job")


def _of_text(text: str, name: str) -> JsonObject:
    parse = yaml_job.parse if yaml_job.is_yaml(name) else files.parse_json
    return as_document(parse(text, name), name)


def as_document(given: Any, name: str) -> JsonObject:
    """Validates a job's outline, puts a lone migration into `migrations`, and resolves names."""
    if not isinstance(given, dict):
        raise ConfigError(f"{name} is not a migration job: expected an object with `migrations`.")
    try:
        exact_json.check_depth(given)
    except ValueError as error:
        raise ConfigError(f"{name} is not a migration job: {error}.") from None
    if "migrations" not in given and given.keys() & {"source", "sources", "destination"}:
        lone = {key: given[key] for key in given.keys() & Migration.model_fields}
        given = {key: given[key] for key in given if key not in lone} | {"migrations": [lone]}
    return connections.resolved(given, partial(_place, name))


def _place(name: str, path: Sequence[str | int], fault: str = "") -> str:
    """Names the job's file and, if it is YAML, the line of the value at this path."""
    is_at_hand = yaml_job.is_yaml(name) and files.local_path(name).is_file()
    return yaml_job.place_of(files.read_text(name), name, path, fault) if is_at_hand else name


def with_input_file(document: JsonObject, name: str, *, is_offline: bool = False) -> JsonObject:
    """Adds the keys of the job's `jsoninputfile`, which win. Offline, one in S3 stays unread."""
    seen: list[str] = []
    _without_literal_secrets(document, name)
    while pointer := document.get("jsoninputfile"):
        fillers = _STAND_INS if is_offline else _FILLERS
        file = IncludedFile.parse(placeholders.fill_all(pointer, fillers), f"{name}: jsoninputfile")
        if is_offline and file.s3path:
            break
        if str(file) in seen:
            raise ConfigError(f"{name}: jsoninputfile leads back to {file}, in a cycle.")
        seen.append(str(file))
        outer = {key: value for key, value in document.items() if key != "jsoninputfile"}
        inner = _of_text(file.read(), str(file))
        document = outer | _without_literal_secrets(inner, str(file))
    return document


def load(document: JsonObject, name: str, evaluate: Callable[[str], str]) -> Job:
    """Gives the job with all placeholders filled in. `evaluate` runs an inlineexpr.

    It validates the job first, so that a typo costs no connection.
    """
    stores.forget()
    document = with_input_file(document, name)
    check(document, name)
    return _parse(document, name, {**_FILLERS, "inlineexpr": evaluate})


def check(document: JsonObject, name: str) -> Job | None:
    """Validates the job without connecting, with stand-ins for what only a run can know.

    Gives None if the job itself is in S3.
    """
    document = with_input_file(document, name, is_offline=True)
    if document.get("jsoninputfile"):
        return None
    try:
        return _parse(document, name, _STAND_INS)
    except ConfigError as error:
        at_fault = [value for path, value in leaves(document) if last_key(path) in str(error)]
        if unset := sorted(v for v in variables(at_fault) if not placeholders.find_variable(v)):
            raise ConfigError(
                f"{error} ${{{unset[0]}}} is not set, so {_STAND_IN} was tried in its place. "
                "Set it, even for a check."
            ) from None
        raise


def variables(document: object) -> set[str]:
    """Gives the names that the document uses as `${NAME}`."""
    names = set[str]()
    placeholders.fill_all(document, {"$": lambda name: names.add(name) or ""})  # type: ignore[func-returns-value]
    return names


def _parse(document: JsonObject, name: str, fillers: placeholders.Fillers) -> Job:
    job = {key: value for key, value in document.items() if key != "jsoninputfile"}
    try:
        return Job.model_validate(placeholders.fill_all(job, fillers))
    except pydantic.ValidationError as error:
        faults = error.errors(include_input=False)
        places = groupby(faults, lambda fault: _place(name, fault["loc"], fault["msg"]))
        told = (f"{place}: {' '.join(map(describe, some))}" for place, some in places)
        raise ConfigError(" ".join(told)) from None


def _without_literal_secrets(document: JsonObject, name: str) -> JsonObject:
    if placeholders.is_restricted():
        find_literals.refuse(document, name)
    return document


def _checked_secret(body: str) -> str:
    stores.Inline.of(body)
    return _STAND_IN


_FILLERS: placeholders.Fillers = {"$": placeholders.variable, "inlinesecret": stores.inline_secret}
_STAND_INS: placeholders.Fillers = {
    "$": lambda name: placeholders.find_variable(name) or _STAND_IN,
    "inlineexpr": lambda _: _STAND_IN,
    "inlinesecret": _checked_secret,
}
