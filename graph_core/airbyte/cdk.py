"""What our two connectors share as classes of the Airbyte CDK."""

from collections.abc import Callable
from typing import Any

from airbyte_cdk.models import AirbyteConnectionStatus, Status

from graph_core import secrets
from graph_core.config import files
from graph_core.errors import GraphferryError


class OwnConfig:
    """Turns off the CDK's config validation: our errors suggest a key and never quote a value."""

    check_config_against_spec = False

    @staticmethod
    def read_config(config_path: str) -> Any:
        return files.read_json(config_path)

    def configure(self, config: Any, temp_dir: str) -> Any:
        return config  # The CDK would write a copy, key and all.


def connection_status(check: Callable[[], None]) -> AirbyteConnectionStatus:
    """Runs a check, and gives its outcome as Airbyte's answer."""
    try:
        check()
    except GraphferryError as error:
        return AirbyteConnectionStatus(status=Status.FAILED, message=secrets.scrub(str(error)))
    return AirbyteConnectionStatus(status=Status.SUCCEEDED)
