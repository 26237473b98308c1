"""The source as a class of the Airbyte CDK."""

import logging
from collections.abc import Iterator, Mapping
from typing import Any

from airbyte_cdk import AirbyteEntrypoint, Source, models
from airbyte_cdk.logger import PRINT_BUFFER
from airbyte_cdk.models import AirbyteCatalog, AirbyteConnectionStatus, AirbyteMessage

from graph_core.airbyte.cdk import OwnConfig, connection_status
from graph_core.config import files
from source_graphql import source
from source_graphql.config import SourceConfig


class SourceGraphql(OwnConfig, Source):
    """Adapts the functions of `source.py` to the CDK's `Source` interface."""

    def spec(self, logger: logging.Logger) -> models.ConnectorSpecification:
        return models.ConnectorSpecificationSerializer.load(source.spec())

    def check(self, logger: logging.Logger, config: Mapping[str, Any]) -> AirbyteConnectionStatus:
        return connection_status(lambda: source.check(SourceConfig.parse(config)))

    def discover(self, logger: logging.Logger, config: Mapping[str, Any]) -> AirbyteCatalog:
        catalog = source.discover(SourceConfig.parse(config))
        return models.AirbyteMessageSerializer.load({"type": "CATALOG", "catalog": catalog}).catalog

    @classmethod
    def read_state(cls, state_path: str) -> Any:
        return files.read_json(state_path) if state_path else None

    @classmethod
    def read_catalog(cls, catalog_path: str) -> Any:
        return files.read_json(catalog_path)

    def read(
        self, logger: logging.Logger, config: Mapping[str, Any], catalog: Any, state: Any = None
    ) -> Iterator[AirbyteMessage]:
        """Yields the messages as CDK objects, for hosts that run a source in their own process."""
        for messages in source.read(SourceConfig.parse(config), catalog, state):
            yield from map(models.AirbyteMessageSerializer.load, messages)


class _Entrypoint(AirbyteEntrypoint):
    @staticmethod
    def validate_connection(source_spec: models.ConnectorSpecification, config: Any) -> None:
        """Skips the CDK's validation. `check` validates the config, and names the key at fault."""


def launch(args: list[str]) -> int:
    """Runs `spec`, `check` or `discover` through the CDK, and returns the exit code."""
    logging.disable(logging.INFO)  # It would announce a memory monitor that only `read` uses.
    entrypoint = _Entrypoint(SourceGraphql())
    logging.disable(logging.NOTSET)
    for line in entrypoint.run(entrypoint.parse_args(args or ["--help"])):
        PRINT_BUFFER.flush()
        print(line, flush=True)
    return 0
