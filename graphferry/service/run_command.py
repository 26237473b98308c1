"""The command and the environment of a run."""

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from graph_core import exact_json, extras
from graph_core.errors import ConfigError
from graphferry.migrations.reports import mail
from graphferry.migrations.syntax import placeholders
from graphferry.runner.processes.workspace import BASIC_VARIABLES, NETWORK_VARIABLES
from graphferry.service.copy_request import Copy
from graphferry.service.store import Pipeline

TOKEN_VARIABLE = "GRAPHFERRY_SERVICE_TOKEN"
_FOR_MIGRATIONS = re.compile(
    rf"{mail.URL_VARIABLE}|{mail.SENDER_VARIABLE}|JAVA_HOME|SPARK_DRIVER_MEMORY"
    r"|(AWS|SECRETS_MANAGER|VAULT|GRAPHFERRY_EMR)_\w+"
)
_NEVER_ALLOWED = re.compile(
    rf"{TOKEN_VARIABLE}|{mail.URL_VARIABLE}|VAULT_(TOKEN|ROLE_ID|SECRET_ID)"
)


@dataclass(frozen=True)
class Settings:
    folder: Path
    program: Sequence[str] = (sys.executable, "-Pm", "local_cli.commands.service_worker")
    allowed: Sequence[str] = ()
    """The variables that jobs can see."""
    engine: str = "local"
    master: str | None = None
    most_at_once: int = 2
    grace_seconds: float = 30
    """From asking a run to stop until killing it."""

    def __post_init__(self) -> None:
        for name in self.allowed:
            if not name.isidentifier():  # It is not shown, since it may be NAME=VALUE.
                raise ConfigError("--allow-variable takes the name of a variable, and no value.")
            if _NEVER_ALLOWED.fullmatch(name):
                raise ConfigError(f"{name} is the service's own credential, and not for jobs.")
        if (self.engine == "spark") != bool(self.master):
            raise ConfigError("--engine spark and --master go together.")
        if self.master and not self.master.startswith("sc://"):
            raise ConfigError("--master takes the address of Spark Connect: sc://HOST:PORT.")
        if self.engine == "emr":
            extras.require("aws", "boto3", "cryptography", purpose="--engine emr")
            from graphferry.migrations.engines.emr.launch import staging_root

            staging_root()


def basics() -> dict[str, str]:
    """The environment that a run starts with."""
    return {name: value for name, value in os.environ.items() if BASIC_VARIABLES.fullmatch(name)}


def prepare(
    pipeline: Pipeline, folder: Path, settings: Settings
) -> tuple[list[str], dict[str, str]]:
    """Gives the command, and the variables that it reads from its input."""
    is_copy = pipeline.kind == "copy"
    environment = {
        name: value
        for name, value in os.environ.items()
        if name in (*settings.allowed, placeholders.ALLOWED)
        or NETWORK_VARIABLES.fullmatch(name)
        or (not is_copy and _FOR_MIGRATIONS.fullmatch(name))
    }
    if is_copy:
        copy = Copy.parse(exact_json.decode(pipeline.job))
        identity = sha256(exact_json.encode([pipeline.name, copy.src, copy.dst])).hexdigest()[:32]
        arguments = ["copy", *copy.arguments(settings.folder / "state" / f"{identity}.json")]
        environment |= copy.keys()
    else:
        # A run that fails early goes by its file's name, which has room for 255 bytes.
        job = folder / f"{pipeline.name.encode()[:250].decode(errors='ignore')}.json"
        job.write_bytes(pipeline.job.encode())
        arguments = ["migrate", str(job), f"--engine={settings.engine}"]
        if settings.master:  # It may hold a token, so it is no argument.
            environment["SPARK_REMOTE"] = settings.master
    return [*settings.program, *arguments, f"--report={folder / 'report'}"], environment
