"""The destination as a class of the Airbyte CDK."""

import io
import logging
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from airbyte_cdk import Destination, models
from airbyte_cdk.models import AirbyteConnectionStatus, AirbyteMessage, AirbyteMessageSerializer

from destination_graph import destination
from destination_graph.config import DestinationConfig
from graph_core import exact_json
from graph_core.airbyte import messages
from graph_core.airbyte.cdk import OwnConfig, connection_status
from graph_core.errors import GraphferryError
from graph_core.exact_json import JsonObject


class DestinationGraph(OwnConfig, Destination):
    """Answers `spec` and `check`, and serves hosts that load a destination as a class."""

    def spec(self, logger: logging.Logger) -> models.ConnectorSpecification:
        return models.ConnectorSpecificationSerializer.load(destination.spec())

    def check(self, logger: logging.Logger, config: Mapping[str, Any]) -> AirbyteConnectionStatus:
        return connection_status(lambda: destination.check(DestinationConfig.parse(config)))

    def write(
        self,
        config: Mapping[str, Any],
        configured_catalog: models.ConfiguredAirbyteCatalog,
        input_messages: Iterable[AirbyteMessage],
    ) -> Iterator[AirbyteMessage]:
        """Writes the messages in the host's own process. Its states are given only at the end."""
        catalog = models.ConfiguredAirbyteCatalogSerializer.dump(configured_catalog)
        lines = (exact_json.encode(_as_object(message)) for message in input_messages)
        settings, output = DestinationConfig.parse(config), io.BytesIO()
        code = destination.write_messages(
            settings, catalog, enumerate(lines, 1), messages.Output(output)
        )
        for line in output.getvalue().splitlines():
            yield AirbyteMessageSerializer.load(messages.parse(line))
        if code:
            raise GraphferryError("Some rows were skipped. They are in the rejects file.")


def _as_object(message: AirbyteMessage) -> JsonObject:
    dumped: JsonObject = AirbyteMessageSerializer.dump(message)
    if message.record:
        dumped["record"]["data"] = message.record.data  # With the nulls that the CDK takes out.
    return dumped


def launch(args: list[str]) -> int:
    """Runs `spec` or `check` from the command line."""
    connector, logger = DestinationGraph(), logging.getLogger("airbyte")
    parsed = connector.parse_args(args or ["--help"])
    # The CDK's own `run` would check the config against the spec, and quote values in its errors.
    if parsed.command == "spec":
        message = AirbyteMessage(models.Type.SPEC, spec=connector.spec(logger))
    else:
        status = connector.check(logger, connector.read_config(parsed.config))
        message = AirbyteMessage(models.Type.CONNECTION_STATUS, connectionStatus=status)
    print(exact_json.encode(AirbyteMessageSerializer.dump(message)).decode())
    return 0
