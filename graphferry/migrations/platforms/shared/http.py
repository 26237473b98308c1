"""Settings and error messages for the platforms that connect over HTTP."""

import re
from typing import Annotated, ClassVar, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from graph_core.http.client import LOOPBACK
from graphferry.migrations.credentials.login import Login
from graphferry.migrations.syntax.section import LocalPath, Names, Port

CONNECT_SECONDS, REPLY_SECONDS = 30, 600
REQUEST_BYTES = 5 << 20
"""A request body ends at about this size, which servers accept."""
_ADDRESS = re.compile(r"(?i)(?:(https?)://)?(\[[\da-f:.]+\]|[\w.-]+)(?::(\d{1,5}))?/?")


class HttpServer(Login):
    """The address, TLS settings and login of an HTTP server.

    A login to another machine uses HTTPS by default, so that the password is not sent in the clear.
    """

    PORT: ClassVar[int]

    clustername: Annotated[Names, Field(min_length=1)]
    """A host, with its scheme and port if you like."""
    port: Port | None = None
    sslenabled: bool | None = None
    """Use HTTPS. By default it is used if a login goes to another machine."""
    sslcafile: LocalPath = ""
    """A PEM file of authorities to trust in place of the usual ones. It turns HTTPS on."""

    @model_validator(mode="after")
    def _has_addresses(self) -> Self:
        if not all(map(_ADDRESS.fullmatch, self.clustername)):
            raise ValueError("clustername: expected a host or https://host:port, with no login")
        if self.sslenabled and any(url.startswith("http:") for url in self.urls):
            raise ValueError("clustername starts with http://, but TLS is asked for")
        return self

    @property
    def urls(self) -> list[str]:
        """The URL of each host, as scheme://host:port."""
        found = []
        for address in filter(None, map(_ADDRESS.fullmatch, self.clustername)):
            scheme, host, port = address.groups()
            is_exposed = bool(self.login) and host.strip("[]").lower() not in LOOPBACK
            is_secure = is_exposed if self.sslenabled is None else self.sslenabled
            scheme = scheme or ("https" if is_secure or self.sslcafile else "http")
            found.append(f"{scheme}://{host}:{port or self.port or self.PORT}".lower())
        return found

    @property
    def address(self) -> str:
        """The hosts and ports, sorted and without the login."""
        return ",".join(sorted(urlsplit(url).netloc for url in self.urls))

    @property
    def secret_host(self) -> str:
        return ",".join(self.clustername)

    @property
    def credentials(self) -> tuple[bytes, bytes] | None:
        return (self.login.encode(), (self.plain_password or "").encode()) if self.login else None

    def explain(self, error: Exception) -> str:
        """Describes a connection error by its deepest cause, which says the most."""
        cause: BaseException = error
        while deeper := cause.__cause__ or cause.__context__:
            cause = deeper
        reason = getattr(cause, "strerror", None) or str(cause) or type(cause).__name__
        if "CERTIFICATE_VERIFY_FAILED" in reason:
            return f"{reason}. Name the server's authority in sslcafile"
        if re.search("WRONG_VERSION_NUMBER|RECORD_LAYER_FAILURE", reason):
            return "The server does not use HTTPS. To log in unencrypted, set sslenabled to false"
        return reason
