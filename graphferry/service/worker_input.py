"""What a run's worker process is given: its call of the library, and its environment."""

import os
import re
from hashlib import sha256
from pathlib import Path

from graph_core import exact_json
from graphferry import project, worker
from graphferry.migrations.reports import mail
from graphferry.migrations.syntax import placeholders
from graphferry.runner.processes.workspace import BASIC_VARIABLES, NETWORK_VARIABLES
from graphferry.service.copy_request import CopyRequest
from graphferry.service.settings import Settings
from graphferry.service.store import Pipeline

_FOR_MIGRATIONS = re.compile(
    rf"{mail.URL_VARIABLE}|{mail.SENDER_VARIABLE}|JAVA_HOME|SPARK_DRIVER_MEMORY"
    r"|(AWS|SECRETS_MANAGER|VAULT|GRAPHFERRY_EMR)_\w+"
)


def starting_environment() -> dict[str, str]:
    """Gives the variables that a run starts with. /proc shows them, so none is a secret."""
    basics = {name: value for name, value in os.environ.items() if BASIC_VARIABLES.fullmatch(name)}
    return basics | worker.VARIABLES


def request(pipeline: Pipeline, folder: Path, settings: Settings) -> bytes:
    """Gives the line for the worker's standard input. The run keeps its files in `folder`."""
    is_copy = pipeline.kind == "copy"
    variables = {
        name: value
        for name, value in os.environ.items()
        if name in (*settings.allowed, placeholders.ALLOWED, project.VARIABLE)
        or NETWORK_VARIABLES.fullmatch(name)
        or (not is_copy and _FOR_MIGRATIONS.fullmatch(name))
    }
    if is_copy:
        copy = CopyRequest.parse(exact_json.decode(pipeline.job))
        identity = sha256(exact_json.encode([pipeline.name, copy.src, copy.dst])).hexdigest()[:32]
        arguments = copy.arguments(settings.folder / "state" / f"{identity}.json")
    else:
        # A run that fails early goes by its file's name, which has room for 255 bytes.
        job = folder / f"{pipeline.name.encode()[:250].decode(errors='ignore')}.json"
        job.write_bytes(pipeline.job.encode())
        arguments = {"job": str(job), "engine": settings.engine}
    variables["XDG_STATE_HOME"] = str(settings.folder.absolute())  # For a mutation's journal.
    if settings.master and (arguments.get("engine") == "spark" or (is_copy and copy.job)):
        variables["SPARK_REMOTE"] = settings.master
    arguments["report"] = str(folder / "report")
    if not is_copy:
        return worker.request("migrate", arguments, variables)
    return worker.request("run" if "job" in arguments else "copy", arguments, variables)
