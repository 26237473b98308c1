"""Opens and reuses SFTP connections, after verifying the server's host key."""

import atexit
import logging
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, Self

import paramiko
from paramiko.hostkeys import HostKeyEntry, InvalidHostKey
from pydantic import AfterValidator, Field, model_validator

from graph_core.config import files
from graph_core.config.base import Name
from graph_core.errors import ConfigError
from graphferry.migrations.credentials.login import Login
from graphferry.migrations.formats.options import FormatOptions
from graphferry.migrations.syntax.section import LocalPath, Password, Port

CONNECT_SECONDS, READ_SECONDS, IDLE_SECONDS = 20, 120, 20
WINDOW_BYTES = 16 << 20

# It logs a traceback for each error that it also raises. With no handler, Python would print it.
logging.getLogger("paramiko").addHandler(logging.NullHandler())

_idle: dict[tuple[Any, ...], list[tuple[float, Any, Any]]] = defaultdict(list)


@atexit.register
def _hang_up() -> None:
    for connections in list(_idle.values()):
        for _, ssh, _ in connections:
            ssh.close()


class SftpOptions(FormatOptions):
    """The options of the file format, and those of Spark's SFTP connector."""

    passphrase: Password | None = Field(None, alias="pemPassphrase")
    """The passphrase of an encrypted pemfilepath."""
    port: Port | None = None
    """The same as the key `port`."""


class Account(Login):
    """An SFTP server, the login to it, and the host key that it must have."""

    host: Annotated[Name, AfterValidator(str.lower)]
    port: Port | None = None
    """The default is 22."""
    pemfilepath: LocalPath = ""
    """A private key, in place of a password."""
    hostkey: Annotated[str, AfterValidator(str.strip)] = ""
    """The server's fingerprint (SHA256:...) or public key. It overrides the known hosts."""
    knownhosts: str = ""
    """A file to use in place of ~/.ssh/known_hosts."""
    sparkoptions: SftpOptions = Field(default_factory=SftpOptions)

    @model_validator(mode="after")
    def _has_a_login(self) -> Self:
        if not self.login:
            raise ValueError("login is required")
        if "://" in self.host or "@" in self.host:
            raise ValueError("host must be only a name or an address. Use login, port and path")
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
    def _pool(self) -> list[tuple[float, Any, Any]]:
        """The idle connections that were opened with just these settings."""
        identity = self.login, self.password, self.pemfilepath, self.sparkoptions.passphrase
        return _idle[self.host, self._port, self.hostkey, self.knownhosts, *identity]

    @contextmanager
    def session(self) -> Iterator[Any]:
        """Lends an SFTP client to one thread.

        It is reused afterwards, since a handshake is slow.
        """
        ssh, sftp = self._idle_connection() or self._connect()
        try:
            yield sftp
        except BaseException:
            ssh.close()
            raise
        self._pool.append((time.monotonic(), ssh, sftp))

    def _idle_connection(self) -> tuple[Any, Any] | None:
        with suppress(IndexError):
            while True:
                since, ssh, sftp = self._pool.pop()
                if time.monotonic() - since < IDLE_SECONDS and not sftp.get_channel().closed:
                    return ssh, sftp
                ssh.close()
        return None

    def _connect(self) -> tuple[Any, Any]:
        if not (self.plain_password or self.pemfilepath):
            raise ConfigError("Give password or pemfilepath, or name a secret store.")
        ssh = paramiko.SSHClient()
        ssh.set_missing_host_key_policy(self)
        self._trust(ssh.get_host_keys())
        limits = ("timeout", "banner_timeout", "auth_timeout", "channel_timeout")
        try:
            ssh.connect(
                *(self.host, self._port, self.login, self.plain_password, self._private_key()),
                allow_agent=False,
                look_for_keys=False,
                **dict.fromkeys(limits, CONNECT_SECONDS),
            )
            ssh.get_transport().set_keepalive(30)
            channel = ssh.get_transport().open_session(WINDOW_BYTES)
            channel.settimeout(READ_SECONDS)
            channel.invoke_subsystem("sftp")
            return ssh, paramiko.SFTPClient(channel)
        except BaseException as error:
            ssh.close()
            if isinstance(error, paramiko.BadHostKeyException):
                raise self._changed(error.key) from None
            raise

    def _private_key(self) -> Any:
        if not self.pemfilepath:
            return None
        given = self.sparkoptions.passphrase
        phrase = given.get_secret_value().encode() if given else None
        try:
            return paramiko.PKey.from_path(self.pemfilepath, phrase)
        except OSError as error:
            raise ConfigError(f"Cannot read {self.pemfilepath}: {error.strerror}.") from None
        except (ValueError, TypeError, paramiko.SSHException, paramiko.UnknownKeyType):
            raise ConfigError(
                f"{self.pemfilepath} is not a private key in PEM or OpenSSH format, or "
                "sparkoptions.pemPassphrase is missing, wrong or not needed."
            ) from None

    def _trust(self, keys: Any) -> None:
        """Loads the server's known keys.

        Paramiko's loader fails on markers, and trusts revoked keys.
        """
        name = self.host if self._port == 22 else f"[{self.host}]:{self._port}"
        path = Path(self.knownhosts or "~/.ssh/known_hosts").expanduser()
        if self.hostkey:
            lines = [f"{name} {self.hostkey}"]
        else:
            lines = files.read_text(path).splitlines() if self.knownhosts or path.exists() else []
        rows = [line.split() for line in lines]
        revoked = {row[3] for row in rows if len(row) > 3 and row[0] == "@revoked"}
        for row in rows:
            if len(row) < 3 or row[0].startswith(("#", "@")) or row[2] in revoked:
                continue
            hashed = row[0].startswith("|1|") and keys.hash_host(name, row[0]) == row[0]
            if hashed or name in row[0].lower().split(","):
                with suppress(InvalidHostKey, paramiko.SSHException, ValueError):
                    if entry := HostKeyEntry.from_line(" ".join(row)):
                        keys.add(name, entry.key.get_name(), entry.key)

    def missing_host_key(self, _ssh: Any, _name: str, key: Any) -> None:
        """Accepts an unknown key only by its fingerprint. Paramiko calls this before it logs in."""
        if self.hostkey.rstrip("=") == key.fingerprint:
            return
        if self.hostkey:
            raise self._changed(key)
        raise ConfigError(
            f"The server's {key.get_name()} key is not in {self.knownhosts or 'known_hosts'}. "
            f'If its owner confirms the fingerprint, add "hostkey": "{key.fingerprint}".'
        )

    def _changed(self, key: Any) -> ConfigError:
        where = "hostkey" if self.hostkey else self.knownhosts or "known_hosts"
        return ConfigError(
            f"The server's {key.get_name()} key, {key.fingerprint}, is not the one in {where}. "
            f"Someone may be posing as the server. Change {where} only if the server's owner "
            "confirms this key."
        )
