"""The settings that a graph has as a migration's source or destination."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from graph_core import secrets
from graph_core.config.base import Name, ProxyUrl, Secret
from graph_core.config.certificates import read_certificates
from graph_core.config.headers import Headers
from graph_core.dialects.interface import Graph
from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject
from graph_core.model.schema import Model
from graphferry import project
from graphferry.local_graph.integrity import completeness
from graphferry.local_graph.storage import graph_file
from graphferry.local_graph.storage.copy_history import CopyRecord
from graphferry.migrations.platform_api import PlatformConfig
from graphferry.runner.address import ConnectorSetup, Side, parse_address
from graphferry.runner.connector_config import merge

_KEYS = ("api_key", "hasura_admin_secret")


def _checked(address: str) -> str:
    if "://" not in address:
        return str(Path(address).expanduser().resolve())
    try:
        parse_address(address, "source", {"api_key": None})
    except ConfigError as error:
        raise ValueError(str(error).replace("The source's address", "It")) from None
    return address.rstrip("/")


class GraphAddress(PlatformConfig):
    """A graph's address, key and model."""

    SIDE: ClassVar[Side]

    address: Annotated[Name, AfterValidator(_checked)]
    """As `copy` takes it: a URL, PATH.db, or the name of a graph in graphferry.yaml."""
    api_key: Secret | None = None
    """Or Hasura's admin secret. By default it comes from the variables that `copy` reads."""
    model: str = ""
    tenant_id: Name | None = None
    """Stop unless the key belongs to this tenant."""
    headers: Headers = Field(default_factory=dict)
    """More HTTP headers for every request."""
    ca_file: Annotated[str, BeforeValidator(read_certificates)] | None = None
    """The certificate of a private CA."""
    proxy_url: ProxyUrl | None = None
    timeout_seconds: Annotated[float, Field(gt=0, le=3600)] | None = None
    """The longest wait for one reply, 60 by default."""
    max_retries: Annotated[int, Field(ge=0, le=100)] | None = None
    """How often a request that failed is sent again, 6 by default."""

    @model_validator(mode="before")
    @classmethod
    def _named(cls, given: Any) -> Any:
        """Replaces a graph's name with its settings, since a worker has no project file."""
        address = given.get("address") if isinstance(given, dict) else None
        if not (type(address) is str and (named := project.named_graph(address))):
            return given
        has_key = named.settings.key and not given.get("api_key")
        key = {"api_key": named.value("key")} if has_key else {}
        return merge(given, named.endpoint(given) | key | {"address": named.address})

    @property
    def location(self) -> str:
        return f"{self.address} {self.model or '(query)'}"

    @property
    def is_file(self) -> bool:
        return "://" not in self.address

    def with_secrets(self) -> Self:
        """Copies the key from the environment into the settings, for a worker to use."""
        endpoint = self._setup().endpoint
        for key in filter(None, map(endpoint.get, _KEYS)):
            secrets.hide(key.strip())
            return self.model_copy(update={"api_key": SecretStr(key.strip())})
        return self

    @contextmanager
    def endpoint(self, copy: CopyRecord | None = None) -> Iterator[JsonObject]:
        """Yields the connectors' settings for the graph, and serves a local graph meanwhile.

        A local graph records `copy` as unfinished from its first write until the block succeeds.
        """
        setup = self._setup()
        file_id = graph_file.file_id(setup.file) if setup.file else None
        if setup.file and not setup.file.exists():
            raise ConfigError(
                "There is no such file on this machine. `graphferry copy` makes a local graph, "
                "with the schema of its source."
            )
        with ExitStack() as stack:
            yield setup.served(stack, copy).endpoint
        if setup.file and copy:
            completeness.finish(setup.file, file_id, copy)

    def keyed_model(self, graph: Graph) -> Model:
        model = graph.schema.model(self.model, ConfigError)
        if not model.key:
            raise ConfigError(
                "It has no key, so its rows cannot be told apart. Give it one, or use the "
                "platform of the database that holds it."
            )
        graph.scan(model)  # This refuses a reference that no key can describe.
        return model

    def _setup(self) -> ConnectorSetup:
        given = self.model_dump(include={"tenant_id", "timeout_seconds", "max_retries", "ca_file"})
        given["headers"] = {name: value.get_secret_value() for name, value in self.headers.items()}
        if self.proxy_url:
            given["proxy_url"] = self.proxy_url.get_secret_value()
        config = given if self.SIDE == "source" else {"edition_configs": given}
        return parse_address(self.address, self.SIDE, config, self.api_key)
