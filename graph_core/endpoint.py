"""Where a graph is and how to reach it: the one place that picks a dialect."""

from typing import Literal

from pydantic import Field

from graph_core.config import BaseUrl, Config, Name, ProxyUrl, Secret
from graph_core.faros_v2.client import Client
from graph_core.faros_v2.graph import FarosV2
from graph_core.graph import Graph
from graph_core.http import Http

LOCK_EXPIRATION = "5 seconds"


class Endpoint(Config):
    api_url: BaseUrl = Field("https://prod.api.faros.ai", title="API URL")
    """The Faros API."""
    api_key: Secret = Field(title="API key")
    """The key for that API."""
    graph: Name = "default"
    """The graph's name."""
    graphql_api: Literal["v1", "v2"] = Field("v2", title="GraphQL API")
    """The graph's API version."""
    tenant_id: Name | None = Field(None, title="Tenant ID")
    """Stop unless the key belongs to this tenant."""
    proxy_url: ProxyUrl | None = Field(None, title="Proxy URL")
    """An HTTP proxy for all requests."""
    timeout_seconds: float = Field(60, gt=0, le=3600)
    """The longest wait for one reply."""
    max_retries: int = Field(6, ge=0, le=100)
    """How often a request that failed is sent again."""
    check_connection: bool = True
    """If false, `check` succeeds without a request. Reading and writing still check."""

    @property
    def address(self) -> str:
        return f"{'v1+' * (self.graphql_api == 'v1')}{self.api_url}/graphs/{self.graph}"

    @property
    def lock_expiration(self) -> str:
        return LOCK_EXPIRATION

    def open(self, *, rows_per_request: int = 1000) -> Graph:
        """Makes no request."""
        is_v1 = self.graphql_api == "v1"
        version = {} if is_v1 else {"x-faros-graph-version": "v2"}
        http = Http(
            self.api_url,
            {"authorization": self.api_key.get_secret_value(), **version},
            compress=not is_v1,
            timeout=self.timeout_seconds,
            retries=self.max_retries,
            proxy=self.proxy_url.get_secret_value() if self.proxy_url else None,
        )
        if is_v1:
            from graph_core.faros_v1.graph import FarosV1  # Most runs need not load Avro.

            return FarosV1(
                http,
                self.graph,
                self.tenant_id,
                rows_per_request=rows_per_request,
                lock_expiration=self.lock_expiration,
            )
        return FarosV2(Client(http, self.graph), self.tenant_id, rows_per_request)
