"""The connection settings of a database server, given as keys or as a JDBC URL."""

import re
import ssl
from functools import cache
from typing import Any, ClassVar, Self
from urllib.parse import unquote

from pydantic import model_validator

from graph_core.errors import GraphferryError
from graphferry.migrations.credentials.login import Login
from graphferry.migrations.platforms.shared.sql.database import Database
from graphferry.migrations.platforms.shared.sql.options import TUNING
from graphferry.migrations.syntax.section import LocalPath, Password, Port

CONNECT_SECONDS = 30
ADDRESS = r"(?P<server>\[[\da-f:.]+\]|[\w.-]+)(?::(?P<port>\d+))?"
_KEYS = {"user": "login", "password": "password", "sslrootcert": "sslcafile", "dbs_port": "port"}
_KEYS |= {"database": "database", "databasename": "database", "portnumber": "port"}
_TLS = ("ssl", "usessl", "requiressl", "encrypt", "sslmode")
_OPTIONAL_TLS = ("false", "no", "off", "disable", "disabled", "allow", "prefer", "preferred")
_UNCHECKED = (("trustservercertificate", "true"), ("verifyservercertificate", "false"))


class Server(Database, Login):
    """An SQL database that is reached over the network, with a login and optional TLS."""

    ALIASES: ClassVar = Login.ALIASES | {"isWindowsAuthenticated": "iswindowsauthenticated"}

    PORT: ClassVar[int]
    URL: ClassVar[str]
    """A regular expression for its JDBC URLs. The named groups are keys, or `properties`."""
    PROPERTIES: ClassVar[dict[str, str]] = {}
    """This database's own URL properties, and the keys that they set."""
    HAS_WINDOWS_LOGIN: ClassVar[bool] = False

    server: str = ""
    port: Port | None = None
    database: str = ""
    url: Password | None = None
    """A JDBC URL. Its parts override the other keys."""
    sslenabled: bool = False
    """Require TLS, and check the server's certificate and name."""
    sslcafile: LocalPath = ""
    """A PEM file of authorities to trust in place of the system's. It turns `sslenabled` on."""
    iswindowsauthenticated: bool = False
    """Log in with NTLM on SQL Server, and with LDAP on Teradata."""

    @model_validator(mode="before")
    @classmethod
    def _with_url(cls, given: Any) -> Any:
        if not isinstance(given, dict) or (url := given.get("url")) in (None, ""):
            return given
        if url == "1":  # What a check puts in place of a variable.
            return given | {"server": url}
        if not (found := re.fullmatch(cls.URL, str(url).strip(), re.IGNORECASE)):
            raise ValueError("url must be this platform's JDBC URL, with one host. Or give server")
        keys = {key: value for key, value in found.groupdict().items() if value}
        keys |= {"sslenabled": "true"} if "sslenabled" in keys else {}
        keys["server"] = keys["server"].strip("[]")
        return given | cls.from_properties(keys.pop("properties", "")) | keys

    @classmethod
    def from_properties(cls, text: str) -> dict[str, Any]:
        """Gives the keys that the properties of a URL set."""
        keys: dict[str, Any] = {}
        for name, value in cls.properties(text):
            setting = (name.lower(), value.lower())
            if key := (_KEYS | cls.PROPERTIES).get(name.lower()):
                keys[key] = value
            elif name.lower() in _TLS:
                keys |= {} if value.lower() in _OPTIONAL_TLS else {"sslenabled": True}
            elif setting in _UNCHECKED:
                raise ValueError(f"url: {name} cannot turn certificate checks off. Give sslcafile")
            elif name.lower() not in TUNING | dict(_UNCHECKED).keys():
                raise ValueError(
                    f"url: the property {name} is not supported. Drop it; a setting of the "
                    "session can go in jdbcoptions.sessionInitStatement"
                )
        return keys

    @classmethod
    def properties(cls, text: str) -> list[tuple[str, str]]:
        """Splits the properties of a URL into names and values."""
        pairs = (item.partition("=") for item in text.split("&") if item)
        return [(name, unquote(value.replace("+", " "))) for name, _, value in pairs]

    @model_validator(mode="after")
    def _can_connect(self) -> Self:
        if not self.server:
            raise ValueError("server or url is required")
        if self.iswindowsauthenticated and not self.HAS_WINDOWS_LOGIN:
            raise ValueError("iswindowsauthenticated is for mssql and teradata. Give a login")
        return self

    @property
    def address(self) -> str:
        return f"{self.server}:{self.port or self.PORT}/{self.database}"

    @property
    def secret_host(self) -> str:
        return self.server

    @property
    def is_encrypted(self) -> bool:
        return self.sslenabled or bool(self.sslcafile)

    def tls(self) -> ssl.SSLContext:
        return _tls_context(self.ca_file())

    def ca_file(self) -> str:
        """The path of the trusted CA certificates.

        Drivers that bring their own OpenSSL do not find the system's by themselves.
        """
        import certifi

        path = self.sslcafile or ssl.get_default_verify_paths().cafile or certifi.where()
        try:
            _tls_context(path)
        except OSError:
            raise GraphferryError(f"sslcafile: {path} is not a PEM file of certificates.") from None
        return path


def host_name(host: str) -> str:
    """Spells a host one way, so that two can be compared."""
    return "localhost" if host in ("127.0.0.1", "::1") else host.lower()


@cache
def _tls_context(path: str) -> ssl.SSLContext:
    return ssl.create_default_context(cafile=path)
