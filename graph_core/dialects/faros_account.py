"""What Faros V1 and V2 share: checking the tenant, and checking or creating a graph."""

from datetime import datetime
from functools import cached_property
from urllib.parse import quote

from graph_core.errors import ConfigError, MissingGraphError
from graph_core.exact_json import JsonObject
from graph_core.http.client import Http, StatusError


class FarosGraph:
    """The base of both Faros dialects: a named graph in the API key's tenant."""

    def __init__(self, http: Http, name: str, expected_tenant: str | None) -> None:
        self._http, self._name, self._path = http, name, f"/graphs/{quote(name, safe='')}"
        self._expected_tenant = expected_tenant

    @cached_property
    def _me(self) -> JsonObject:
        try:
            me = self._http.request("GET", "/users/me")
        except StatusError as error:
            raise ConfigError(f"This is not the address of a Faros API. {error}") from None
        if not isinstance(me, dict) or "tenantId" not in me:
            raise ConfigError(f"{self._http.url} does not answer as a Faros API does.")
        tenant = str(me["tenantId"])
        if self._expected_tenant not in (None, tenant):
            raise ConfigError(
                f"The API key belongs to tenant {tenant}, but tenant_id is "
                f"{self._expected_tenant}. Use that tenant's key."
            )
        return me

    @property
    def identity(self) -> str:
        # A local graph's tenant is its UUID, which holds on whichever port it is served.
        if (tenant := str(self._me["tenantId"])).startswith("local:"):
            return tenant
        url = self._http.url.replace("://localhost", "://127.0.0.1", 1)
        return f"{url}{self._path} (tenant {tenant})"

    @property
    def instance(self) -> str:
        return f"{self.identity} {self._me['file']}" if "file" in self._me else self.identity

    def check(self) -> None:
        self._me  # noqa: B018
        try:
            self._http.request("GET", f"{self._path}/statistics", read=bytes)
        except StatusError as error:
            if error.status != 404:
                raise
            raise MissingGraphError(f"There is no graph {self._name}. {error}") from None

    def create(self) -> None:
        self._me  # noqa: B018
        self._http.request("PUT", self._path, read=bytes)

    def close(self) -> None:
        self._http.close()

    def now(self) -> datetime:
        return self._http.server_time()
