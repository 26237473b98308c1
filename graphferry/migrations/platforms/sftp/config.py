"""The SFTP source and destination: their paths, save modes and error messages."""

import posixpath
from typing import Any, Self

import paramiko
from paramiko.ssh_exception import NoValidConnectionsError
from pydantic import model_validator

from graph_core.config.base import Name
from graphferry.migrations.platforms.sftp.connection import Account
from graphferry.migrations.platforms.sftp.store import SftpStore
from graphferry.migrations.platforms.shared.files.base import FileDestination, Files, FileSource


class Sftp(Account, Files):
    """A path on an SFTP server."""

    path: Name
    """A file, a folder or a pattern. It is written as one file unless it ends with a slash."""

    @property
    def store(self) -> SftpStore:
        return SftpStore(self)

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
    """Files on an SFTP server."""


class SftpDestination(Sftp, FileDestination):
    """A file or a folder on an SFTP server."""

    @model_validator(mode="before")
    @classmethod
    def _replaces_a_file(cls, given: Any) -> Any:
        """Makes Overwrite the default for a single file, as it is in DataPull."""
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
