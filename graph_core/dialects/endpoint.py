"""A graph's connection settings. This is the only module that picks a dialect.

A dialect is imported when a graph is opened: a run needs one or two, and a config needs none.
"""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, WrapValidator, model_validator

from graph_core.config.base import (
    MAX_JOBS,
    BaseUrl,
    Config,
    Name,
    ProxyUrl,
    Secret,
)
from graph_core.config.certificates import read_certificates
from graph_core.config.headers import Headers
from graph_core.dialects.any_api.reading import Reading
from graph_core.dialects.interface import Graph, Scan
from graph_core.exact_json import JsonObject

if TYPE_CHECKING:
    from graph_core.http.client import Http

_EMPTY_BOXES = (("hasura_admin_secret", ""), ("ca_file", ""))
LOCK_EXPIRATION = "5 seconds"
_URL_KEYS = {"community": "hasura_url", "graphql": "graphql_url"}
# Some servers, such as Django, tell /graphql/ from /graphql.
_ExactUrl = Annotated[
    BaseUrl, WrapValidator(lambda url, check: check(url) + "/" * (url[-1] == "/"))
]
_Certificates = Annotated[str, BeforeValidator(read_certificates)]


class Endpoint(Config):
    """Where a graph is, and how to connect to it."""

    edition: Literal["cloud", "community", "graphql"] = "cloud"
    """`cloud` is a Faros API. `community` is Hasura: Faros Community Edition, or any other.
    `graphql` is any other GraphQL API."""
    api_url: BaseUrl = Field("https://prod.api.faros.ai", title="API URL")
    """The Faros API."""
    api_key: Secret | None = Field(None, title="API key")
    """The key for that API, which requires one. For `graphql`, an optional Bearer token."""
    graph: Name = "default"
    """The graph's name."""
    graphql_api: Literal["v1", "v2"] = Field("v2", title="GraphQL API")
    """The graph's API version."""
    tenant_id: Name | None = Field(None, title="Tenant ID")
    """Stop unless the key belongs to this tenant."""
    hasura_url: BaseUrl = Field("http://localhost:8080", title="Hasura URL")
    """For `community`, in place of the keys above: Hasura's address, without `/v1/graphql`."""
    hasura_admin_secret: Secret | None = None
    """Its admin secret, if it has one."""
    graphql_url: _ExactUrl | None = Field(None, title="GraphQL URL")
    """For `graphql`: the API's whole address, such as `https://HOST/graphql`."""
    graphql_schema: str | None = Field(
        None, title="GraphQL schema", repr=False, json_schema_extra={"multiline": True}
    )
    """That API's schema, as SDL or introspection JSON, if it does not allow introspection."""
    headers: Headers = Field(default_factory=dict)
    """More HTTP headers for every request, as in `{"X-Hasura-Role": "reader"}`. They are kept
    secret, and `Authorization` takes the place of an API key."""
    ca_file: _Certificates | None = Field(
        None, title="CA file", repr=False, json_schema_extra={"multiline": True}
    )
    """The certificate of a private CA, to trust in place of the public ones: a file, or its PEM."""
    proxy_url: ProxyUrl | None = Field(None, title="Proxy URL")
    """An HTTP proxy for all requests."""
    timeout_seconds: float = Field(60, gt=0, le=3600)
    """The longest wait for one reply."""
    max_retries: int = Field(6, ge=0, le=100)
    """How often a request that failed is sent again."""
    check_connection: bool = True
    """If false, `check` succeeds without a request. Reading and writing still check."""

    @model_validator(mode="before")
    @classmethod
    def _implied(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        given = {key: value for key, value in given.items() if (key, value) not in _EMPTY_BOXES}
        if not given.get("edition") and edition_of(given) == "community" and given.get("api_key"):
            raise ValueError("it has keys for both Faros and Hasura. Set edition to choose")
        return given | {"edition": edition_of(given)}

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.edition == "graphql") != bool(self.graphql_url):
            raise ValueError("the edition graphql and graphql_url go together. Set both or neither")
        if self.edition != "graphql" and self.graphql_schema:
            raise ValueError("graphql_schema is for a graphql+ address")
        if self.edition == "cloud" and self.api_key is None and "authorization" not in self.headers:
            raise ValueError("api_key is required")
        if self.edition == "cloud" and self.graphql_api == "v1" and self._cursor_field():
            raise ValueError("cursor_field is for plain Hasura tables. V1 goes by refreshedAt")
        if self.edition != "cloud" and self.tenant_id:
            raise ValueError("only Faros has tenants, so tenant_id cannot be checked")
        return self

    @property
    def address(self) -> str:
        if self.graphql_url:
            return f"graphql+{self.graphql_url}"
        if self.edition == "community":
            return f"hasura+{self.hasura_url}"
        return f"{'v1+' * (self.graphql_api == 'v1')}{self.api_url}/graphs/{self.graph}"

    @property
    def lock_expiration(self) -> str:
        return LOCK_EXPIRATION

    def open(
        self, *, rows_per_request: int = 1000, jobs: int = MAX_JOBS, fire_triggers: bool = False
    ) -> Graph:
        """Returns the graph in its dialect, without making a request."""
        connect = partial(self._http, jobs=jobs)
        if self.graphql_url:
            from graph_core.dialects.any_api.api import Api
            from graph_core.dialects.any_api.graph import AnyApi
            from graph_core.dialects.any_api.throttling import limit_error

            key = self.api_key and self.api_key.get_secret_value().removeprefix("Bearer ")
            headers = {"authorization": f"Bearer {key}"} if key else {}
            http = connect(self.graphql_url, headers, limit_error=limit_error)
            reading = self._reading()
            return AnyApi(Api(http, self.graphql_schema, reading.jobs), rows_per_request, reading)
        if self.edition == "community":
            from graph_core.dialects.hasura.graph import Hasura
            from graph_core.dialects.hasura.roles import names_role

            secret = self.hasura_admin_secret
            headers = {"x-hasura-admin-secret": secret.get_secret_value()} if secret else {}
            if secret or not names_role(self.headers):
                headers["x-hasura-role"] = "admin"
            http = connect(self.hasura_url, headers)
            return Hasura(http, rows_per_request, self._cursor_field(), fire_triggers=fire_triggers)
        headers = {"authorization": self.api_key.get_secret_value()} if self.api_key else {}
        if self.graphql_api == "v1":
            from graph_core.dialects.faros_v1.graph import FarosV1

            http = connect(self.api_url, headers)
            return FarosV1(http, self.graph, self.tenant_id, rows_per_request, self.lock_expiration)
        from graph_core.dialects.faros_v2.graph import FarosV2

        http = connect(self.api_url, headers | {"x-faros-graph-version": "v2"}, compress=True)
        return FarosV2(http, self.graph, self.tenant_id, rows_per_request, self._cursor_field())

    def _cursor_field(self) -> str | None:
        """The user's cursor field. Only the source's config has one."""
        return None

    def _reading(self) -> Reading:
        return Reading()

    def _http(
        self, url: str, ours: dict[str, str], *, compress: bool = False, **more: Any
    ) -> "Http":
        from graph_core.http.client import Http

        return Http(
            url,
            ours | {name: value.get_secret_value() for name, value in self.headers.items()},
            timeout=self.timeout_seconds,
            retries=self.max_retries,
            proxy=self.proxy_url.get_secret_value() if self.proxy_url else None,
            compress=compress,
            certificates=self.ca_file,
            **more,
        )


def scan_v1_query(graph: Graph, query: str, packed_schema: str) -> tuple[Scan, str]:
    """Translates a V1 query for a V2 graph. Returns the scan, and the query that is sent."""
    from graph_core.dialects.faros_v1.on_v2.scan import AdaptedScan

    scan = AdaptedScan(graph, query, packed_schema)
    return scan, scan.v2_query


def edition_of(settings: JsonObject) -> Any:
    """Returns the edition of unvalidated settings. An edition's own keys imply it."""
    if settings.get("graphql_url"):
        return settings.get("edition") or "graphql"
    names_hasura = settings.get("hasura_url") or settings.get("hasura_admin_secret")
    return settings.get("edition") or ("community" if names_hasura else "cloud")


def url_of(settings: JsonObject) -> Any:
    """Returns the server's URL from unvalidated settings."""
    key = _URL_KEYS.get(str(edition_of(settings)), "api_url")
    return settings.get(key) or Endpoint.model_fields[key].default
