"""Validates the body of a request, and makes a pipeline of it to store and run."""

import re

from graph_core import exact_json
from graph_core.config import files
from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject
from graphferry.migrations.credentials import find_literals, stores
from graphferry.migrations.engines.emr.plan import Plan
from graphferry.migrations.job import cron, job_file
from graphferry.migrations.reports.mail import Recipients
from graphferry.migrations.syntax import placeholders
from graphferry.service.copy_request import CopyRequest
from graphferry.service.store import Kind, Pipeline

_JOB, _COPY = "The job", "The copy"
_NAME = re.compile(r"[\w .-]{1,100}")


def migration(body: bytes, engine: str) -> Pipeline:
    """Makes a job's pipeline. A `jsoninputfile` is read now, to check it, and again by each run."""
    document = job_file.as_document(files.parse_json(files.decode(body, _JOB), _JOB), _JOB)
    try:
        whole = job_file.with_input_file(document, _JOB)
    finally:
        stores.forget()
    placeholders.fill_variables(whole)  # Raises if one is not allowed, or is not set.
    job = job_file.check(whole, _JOB)
    assert job
    job.check_engine(engine)
    if engine == "emr":
        Plan(whole, _JOB)
    placeholders.refuse_inline(
        whole.get("cluster"),
        "cluster is read before any run, so it takes no inlineexpr or inlinesecret.",
    )
    cluster, to = job.cluster, Recipients.of(whole)
    _check_name(cluster.pipelinename, "cluster.pipelinename")
    _check_name(cluster.awsenv, "cluster.awsenv")
    return _pipeline(cluster.full_name, "migration", cluster.cronexpression, document, to)


def copy(body: bytes) -> Pipeline:
    document = files.parse_json(files.decode(body, _COPY), _COPY)
    if not isinstance(document, dict):
        raise ConfigError(f"{_COPY} must be a JSON object.")
    try:
        exact_json.check_depth(document)
    except ValueError as error:
        raise ConfigError(f"{_COPY}: {error}.") from None
    find_literals.refuse(document, _COPY)
    given = CopyRequest.parse(document, _COPY)
    given.check()
    _check_name(name := given.pipelinename or given.job, "pipelinename")
    recipients = Recipients.of(document)
    return _pipeline(name, "copy", given.cronexpression, document, recipients)


def _check_name(name: str, key: str) -> None:
    if not _NAME.fullmatch(name):
        raise ConfigError(
            f"The service needs {key}: up to 100 letters, digits, spaces, dots, - and _."
        )


def _pipeline(name: str, kind: Kind, when: str, document: JsonObject, to: Recipients) -> Pipeline:
    try:
        if when := when.strip():
            cron.check(when)
    except ValueError as error:
        raise ConfigError(f"cronexpression: {error}.") from None
    try:
        return Pipeline(name, kind, when, exact_json.encode(document).decode(), to)
    except UnicodeError:
        raise ConfigError("The body has a \\u escape for only half of a character.") from None
