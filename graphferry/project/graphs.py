"""A graph that the project file names: where it is, and how to connect to it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from graph_core.config.base import DESCRIBED, Config, Name
from graph_core.config.files import local_path
from graph_core.config.headers import checked_headers
from graph_core.config.yaml_text import Node
from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject
from graphferry.project.sections import filled


class GraphSettings(Config):
    """A graph. `${NAME}` in a text stands for an environment variable."""

    model_config = DESCRIBED

    url: Name
    """Its address, as `copy` takes it. The path of a local graph starts from this file."""
    key: Name | None = None
    """`${NAME}`, for the variable that holds its API key or admin secret."""
    protected: bool = False
    """Refuse every write to this graph."""
    headers: dict[str, str] = Field(default={})
    """More HTTP headers for every request."""
    ca_file: Name | None = None
    """The certificates to trust, in PEM."""
    proxy_url: Name | None = None
    """An HTTP proxy for all requests."""
    tenant_id: Name | None = None
    """Stop unless the key belongs to this tenant."""
    timeout_seconds: Annotated[float, Field(gt=0, le=3600)] | None = None
    """The longest wait for one reply."""
    max_retries: Annotated[int, Field(ge=0, le=100)] | None = None
    """How often a request that failed is sent again."""


@dataclass(frozen=True)
class NamedGraph:
    """A graph of the project file. A variable is read only when its value is asked for."""

    name: str
    settings: GraphSettings
    node: Node
    folder: Path

    def value(self, key: str) -> Any:
        """A setting, with its variables filled in."""
        return filled(getattr(self.settings, key), self.node.value.get(key, self.node))

    @property
    def address(self) -> str:
        """Its URL or path. A mistyped one is refused, since it would protect nothing."""
        # It loads every dialect, which would double the time that a migration takes to start.
        from graph_core.dialects.urls import FORMS, located_by, with_dialect

        address = from_folder(self.folder, self.value("url").strip())
        with self._at("url"):
            if "://" in address:
                located_by(with_dialect(address)[0], "graph")
            elif not (address.lower().endswith(".db") or Path(address).is_file()):
                raise ConfigError(f"url is not the address of a graph. Use {FORMS}")
        return address

    def endpoint(self, given: JsonObject) -> JsonObject:
        """The keys of a connector's config that this graph adds to those `given`."""
        names = self.settings.model_fields_set - {"url", "key", "protected"}
        added = {name: self.value(name) for name in names if given.get(name) is None}
        if "ca_file" in added:
            added["ca_file"] = from_folder(self.folder, added["ca_file"])
        if type(headers := given.get("headers")) is dict and "headers" in names:
            taken = {name.lower() for name in headers}
            others = {k: v for k, v in self.settings.headers.items() if k.lower() not in taken}
            added["headers"] = filled(others, self.node.value["headers"])
        with self._at("headers"):
            checked_headers(added.get("headers", {}))
        return added

    @contextmanager
    def _at(self, key: str) -> Iterator[None]:
        """Gives an error the line of a setting."""
        try:
            yield
        except (ConfigError, ValueError) as error:
            raise self.node.value[key].error(f"{str(error).removesuffix('.')}.") from None


def from_folder(folder: Path, text: str) -> str:
    """Makes a path start from `folder`. A URL, or a certificate's PEM, stays as it is."""
    return text if "://" in text or "-----BEGIN" in text else str(folder / local_path(text))
