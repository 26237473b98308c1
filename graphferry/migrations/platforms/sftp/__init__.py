"""Files on an SFTP server."""

import posixpath
from typing import Annotated, Any, Self

import paramiko
from paramiko.ssh_exception import NoValidConnectionsError
from pydantic import AfterValidator, Field, model_validator

from graph_core.config.base import Name
from graphferry.migrations.credentials.login import Login
from graphferry.migrations.formats.options import FormatOptions
from graphferry.migrations.platforms.sftp.connection import Account
from graphferry.migrations.platforms.sftp.server import Server
from graphferry.migrations.platforms.shared.files.base import FileDestination, Files, FileSource
from graphferry.migrations.syntax.section import Password, Port


class SftpOptions(FormatOptions):
    passphrase: Password | None = Field(None, alias="pemPassphrase")
    """Opens an encrypted pemfilepath."""
    port: Port | None = None
    """Stands in for the key `port`."""


class Sftp(Login, Files):
    host: Annotated[Name, AfterValidator(str.lower)]
    port: Port | None = None
    """The default is 22."""
    path: Name
    """A file, a folder or a pattern. It is written as one file unless it ends with a slash."""
    pemfilepath: str = ""
    """A private key, in place of a password."""
    hostkey: Annotated[str, AfterValidator(str.strip)] = ""
    """The server's fingerprint (SHA256:...) or public key. It wins over known hosts."""
    knownhosts: str = ""
    """A file to use in place of ~/.ssh/known_hosts."""
    sparkoptions: SftpOptions = Field(default_factory=SftpOptions)

    @model_validator(mode="after")
    def _has_a_login(self) -> Self:
        if not self.login:
            raise ValueError("login is required")
        if "://" in self.host or "@" in self.host:
            raise ValueError(
                "host is a name or an address alone. Use the keys login, port and path"
            )
        return self

    @property
    def secret_host(self) -> str:
        return f"sftp-{self.host}"

    def with_secrets(self) -> Self:
        return self if self.pemfilepath and not self.secret_name else super().with_secrets()

    @property
    def _port(self) -> int:
        return self.port or self.sparkoptions.port or 22

    @property
    def store(self) -> Server:
        phrase = self.sparkoptions.passphrase
        account = Account(
            host=self.host,
            port=self._port,
            login=self.login,
            password=self.plain_password,
            pemfilepath=self.pemfilepath,
            passphrase=phrase.get_secret_value() if phrase else None,
            hostkey=self.hostkey,
            knownhosts=self.knownhosts,
        )
        return Server(account)

    @property
    def root(self) -> str:
        path = posixpath.normpath(self.path.removeprefix("~/"))
        if path.startswith("/"):
            return f"/{path.lstrip('/')}"
        return "." if path in (".", "~") else f"./{path}"

    @property
    def server(self) -> str:
        return self.host if self._port == 22 else f"{self.host}:{self._port}"

    @property
    def location(self) -> str:
        path = self.root if self.root.startswith("/") else f"/~{self.root[1:]}"
        return f"{self.login}@{self.server}{path}"

    def is_retryable(self, error: Exception) -> bool:
        if isinstance(error, paramiko.AuthenticationException | paramiko.IncompatiblePeer):
            return False
        is_lost = isinstance(error, paramiko.SSHException | NoValidConnectionsError | EOFError)
        return is_lost or str(error) == "Socket is closed" or super().is_retryable(error)

    def explain(self, error: Exception) -> str:
        if isinstance(error, paramiko.AuthenticationException):
            return f"The server refused the {'key' if self.pemfilepath else 'password'}."
        if str(error) == "Failure":  # All that the protocol says.
            return "The server failed to do what was asked. Its disk may be full."
        return super().explain(error)


class SftpSource(Sftp, FileSource):
    pass


class SftpDestination(Sftp, FileDestination):
    @model_validator(mode="before")
    @classmethod
    def _replaces_a_file(cls, given: Any) -> Any:
        """DataPull uploads one file, over whatever has its name."""
        if isinstance(given, dict) and not given.get("savemode") and _is_one_file(given):
            return given | {"savemode": "Overwrite"}
        return given

    @model_validator(mode="after")
    def _appends_to_a_folder(self) -> Self:
        if self.is_one_file and self.savemode == "Append":
            raise ValueError("Append adds files to a folder. End the path with a slash")
        return self

    @property
    def is_one_file(self) -> bool:
        return _is_one_file(vars(self))


def _is_one_file(keys: dict[str, Any]) -> bool:
    is_split = keys.get("groupbyfields") or str(keys.get("coalescefilecount") or 1) != "1"
    return not (is_split or str(keys.get("path")).endswith("/"))


SOURCE, DESTINATION = SftpSource, SftpDestination
