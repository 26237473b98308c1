"""The settings that the service's operator chooses."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from graph_core import extras, secrets
from graph_core.errors import ConfigError
from graphferry import worker
from graphferry.migrations.reports import mail
from graphferry.runner.copy_options import master_for

TOKEN_VARIABLE = "GRAPHFERRY_SERVICE_TOKEN"
WEBHOOK_VARIABLE = "GRAPHFERRY_FAILURE_WEBHOOK"
_NEVER_ALLOWED = re.compile(
    rf"{TOKEN_VARIABLE}|{WEBHOOK_VARIABLE}|{mail.URL_VARIABLE}|VAULT_(TOKEN|ROLE_ID|SECRET_ID)"
)


@dataclass(frozen=True)
class Settings:
    """Where the service keeps its data, what jobs may see, and how runs are started."""

    folder: Path
    program: Sequence[str] = worker.COMMAND
    allowed: Sequence[str] = ()
    """The variables that jobs can see."""
    engine: str = "local"
    master: str | None = None
    most_at_once: int = 2
    grace_seconds: float = 30
    """From asking a run to stop until killing it."""
    failure_webhook: str = field(default="", repr=False)
    """A URL to post to when a run fails. It is a secret."""

    def __post_init__(self) -> None:
        secrets.hide(self.failure_webhook)
        if self.failure_webhook and not re.fullmatch(r"https?://[^\s/]\S*", self.failure_webhook):
            raise ConfigError(
                f"{WEBHOOK_VARIABLE} takes a URL that starts with https:// or http://."
            )
        for name in self.allowed:
            if not name.isidentifier():  # It is not shown, since it may be NAME=VALUE.
                raise ConfigError("--allow-variable takes the name of a variable, and no value.")
            if _NEVER_ALLOWED.fullmatch(name):
                raise ConfigError(f"{name} is the service's own credential, and not for jobs.")
        object.__setattr__(self, "master", master_for(self.engine, self.master))
        if self.master and not self.master.startswith("sc://"):
            raise ConfigError("--master takes the address of Spark Connect: sc://HOST:PORT.")
        if self.engine == "emr":
            extras.require("aws", "boto3", "cryptography", purpose="--engine emr")
            from graphferry.migrations.engines.emr.launch import staging_root

            staging_root()
