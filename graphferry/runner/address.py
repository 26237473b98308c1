"""Parses a graph's address or name, and sets a connector up for it with its key."""

import os
import secrets as random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from pydantic import SecretStr

from destination_graph import MASK_KEY_VARIABLE
from graph_core.config import variables
from graph_core.config.certificates import read_certificates
from graph_core.config.headers import checked_headers
from graph_core.dialects.endpoint import Endpoint, edition_of
from graph_core.dialects.interface import Graph
from graph_core.dialects.urls import FORMS, graph_url, located_by, with_dialect
from graph_core.errors import ConfigError, suggestion
from graph_core.exact_json import JsonObject
from graphferry import project
from graphferry.calls import local_path
from graphferry.local_graph.integrity.completeness import check_finished
from graphferry.local_graph.storage.copy_history import CopyRecord
from graphferry.runner.connector_config import CONNECTION_KEYS, merge, with_connection_nested
from graphferry.runner.processes.connector import OURS, Connector, Side
from source_graphql import SourceConfig

__all__ = ["ConnectorSetup", "Side", "open_graph", "parse_address"]

_LOCATING_KEYS = ("api_url", "graph", "hasura_url", "graphql_url")
_KEYS = {"api_key", "hasura_admin_secret"}
# Of the source's own keys, those that decide which models and rows a graphql+ API has.
_MODEL_KEYS = ("query", "variables", "model_keys", "check_total_count")
_SHARED_KEYS = {"community": ("HASURA_ADMIN_SECRET",), "graphql": ()}


@dataclass(frozen=True)
class ConnectorSetup:
    """A source or a destination, with its config."""

    side: Side
    connector: Connector
    config: JsonObject = field(repr=False)
    file: Path | None = None
    """A local graph, which is served for as long as the run lasts."""
    warm: Graph | None = None
    """In a watch, the same graph as it has been open since its schema last changed."""

    @property
    def endpoint(self) -> JsonObject:
        """The part of the config that says where the graph is."""
        held = self.config if self.side == "source" else self.config.get("edition_configs")
        return held if type(held) is dict else {}

    def with_endpoint(self, settings: JsonObject) -> "ConnectorSetup":
        if not isinstance(self.config.get("edition_configs") or {}, dict):
            raise ConfigError(f"The {self.side}'s edition_configs must be a JSON object.")
        nested = settings if self.side == "source" else {"edition_configs": settings}
        return replace(self, config=merge(self.config, nested))

    def with_keys_from_environment(self, key: SecretStr | None = None) -> "ConnectorSetup":
        """Adds the API key and the mask's key from their variables, unless the config has them."""
        setup, mask_key = (
            self._with_connection()._with_api_key(key),
            os.environ.get(MASK_KEY_VARIABLE),
        )
        if mask_key and self.side == "destination" and self.config.get("mask") is not None:
            return replace(setup, config={"mask_key": mask_key} | setup.config)
        return setup

    def _with_connection(self) -> "ConnectorSetup":
        """Checks the headers, and reads the CA file, which a container or a worker would lack."""
        is_source = self.side == "source"
        setup = self if is_source else replace(self, config=with_connection_nested(self.config))
        given, read = setup.endpoint, dict.fromkeys(CONNECTION_KEYS & setup.endpoint.keys())
        setup = setup.with_endpoint(read) if read else setup
        try:
            if given.get("headers"):
                read["headers"] = checked_headers(given["headers"])
        except ValueError as error:
            raise ConfigError(f"The {self.side}'s headers: {error}.") from None
        if given.get("ca_file"):
            read["ca_file"] = read_certificates(given["ca_file"])
        # A local graph has no server that they could be meant for.
        return setup.with_endpoint(read) if read and not self.file else setup

    def _with_api_key(self, given: SecretStr | None) -> "ConnectorSetup":
        edition = str(edition_of(self.endpoint))
        setting = "hasura_admin_secret" if edition == "community" else "api_key"
        if self.file or setting in self.endpoint:
            return self
        if given:
            return self.with_endpoint({setting: given.get_secret_value()})
        # Hasura would take the other end's admin secret over this end's token.
        has_token = "authorization" in (self.endpoint.get("headers") or ())
        shared = () if has_token else _SHARED_KEYS.get(edition, ("FAROS_API_KEY",))
        names = ("SRC_API_KEY" if self.side == "source" else "DST_API_KEY", *shared)
        for name in names:
            if key := variables.get(name):
                return self.with_endpoint({setting: key})
        if has_token or edition in _SHARED_KEYS:
            return self  # It may need no key, and says so if it does.
        raise ConfigError(f"The {self.side} needs an API key. Set {' or '.join(names)}.")

    def check_unprotected(self) -> None:
        """Raises ConfigError if the project file protects this graph."""
        if self.file:
            project.check_unprotected(self.file)
        elif settings := self.endpoint:  # Another's destination may write to no graph at all.
            project.check_unprotected(graph_url(settings), settings.get("tenant_id"))

    def served(self, stack: ExitStack, copy: CopyRecord | None = None) -> "ConnectorSetup":
        """Serves a local graph on loopback, and returns a setup that has its URL.

        A source must be finished. In a destination, writes are recorded as those of `copy`.
        """
        if self.file is None or "api_url" in self.endpoint:
            return self
        from graphferry.local_graph.server import serve  # A run between servers need not load one.

        if self.side == "source":
            check_finished(self.file)
        key = _serving_key(self.side, self.file)
        server = stack.enter_context(serve(self.file, key=key, copy=copy))
        return self.with_endpoint({"api_url": server.url, "api_key": key, "graph": server.graph})


@lru_cache
def _serving_key(*_: object) -> str:
    """One key serves every round of a watch, since each is kept for good, to be hidden in logs."""
    return random.token_urlsafe(24)


@contextmanager
def open_graph(
    address: str | os.PathLike[str],
    side: Side = "source",
    config: JsonObject | None = None,
    key: str | None = None,
    rows_per_request: int = 1000,
) -> Iterator[Graph]:
    """Yields the graph at an address, once it has answered. A file is served meanwhile."""
    setup = parse_address(os.fspath(address), side, config, SecretStr(key) if key else None)
    with ExitStack() as stack:
        given, name = setup.served(stack).endpoint, f"{side.title()} config"
        chosen = {k: given[k] for k in _MODEL_KEYS if k in given and "graphql_url" in given}
        endpoint = Endpoint.parse({k: v for k, v in given.items() if k not in chosen}, name)
        endpoint = SourceConfig.parse(given) if chosen else endpoint
        graph = endpoint.open(rows_per_request=rows_per_request)
        graph.check()
        yield graph


def parse_address(
    address: str, side: Side, config: JsonObject | None = None, key: SecretStr | None = None
) -> ConnectorSetup:
    """Sets our connector up for the graph at `address`. `key` takes the place of a variable's."""
    setup = ConnectorSetup(side, OURS[side], config or {})
    if named := project.named_graph(address):
        address, setup = named.address, _with_settings_of(named, setup)
        if named.settings.key and not (key or setup.endpoint.keys() & _KEYS):
            key = SecretStr(named.value("key"))
    address, is_guess = with_dialect(address)
    for name in _LOCATING_KEYS:
        if name in setup.endpoint:
            raise ConfigError(f"The {side}'s address already gives its {name}. Leave {name} out.")
    # The connector would ignore the address, and send the key to Hasura's default one.
    if edition_of(setup.endpoint) == "community" and not address.lower().startswith("hasura+"):
        raise ConfigError(
            f"The {side}'s config is for Hasura, but its address does not start with hasura+. "
            "Change the address, or leave edition and hasura_admin_secret out."
        )
    if "://" not in address:
        path = local_path(address)
        if path.suffix.lower() != ".db" and not path.exists():
            raise ConfigError(f"The {side} is not the address of a graph.{_advice(address)}")
        return replace(setup, file=path).with_keys_from_environment()
    setup = setup.with_endpoint(located_by(address, side)).with_keys_from_environment(key)
    secret = setup.endpoint.get("hasura_admin_secret")
    if is_guess and secret and variables.holding([secret.strip()]) == ["HASURA_ADMIN_SECRET"]:
        raise ConfigError(
            f"The {side} may not be Hasura, so it was not sent HASURA_ADMIN_SECRET. Start its "
            "address with hasura+, or with graphql+ for another API."
        )
    return setup


def _with_settings_of(named: project.NamedGraph, setup: ConnectorSetup) -> ConnectorSetup:
    """Adds the graph's headers, CA file and so on, unless the config has its own."""
    if setup.side == "destination":
        setup = replace(setup, config=with_connection_nested(setup.config))
    added = named.endpoint(setup.endpoint)
    return setup.with_endpoint(added) if added else setup


def _advice(address: str) -> str:
    if not ((found := project.current()) and found.graphs):
        return f" Use {FORMS}."
    names = f" Use a name from {found.path} ({', '.join(found.graphs)}), {FORMS}."
    return suggestion(address, found.graphs) or names
