"""Connections to an SFTP server whose key is known."""

import atexit
import logging
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import paramiko
from paramiko.hostkeys import HostKeyEntry, InvalidHostKey

from graph_core.config import files
from graph_core.errors import ConfigError

CONNECT_SECONDS, READ_SECONDS, IDLE_SECONDS = 20, 120, 20
WINDOW_BYTES = 16 << 20

# It logs a traceback for each error that it also raises.
logging.getLogger("paramiko").setLevel(logging.CRITICAL)

_idle: dict["Account", list[tuple[float, Any, Any]]] = defaultdict(list)


@atexit.register
def _hang_up() -> None:
    for connections in list(_idle.values()):
        for _, ssh, _ in connections:
            ssh.close()


@dataclass(frozen=True)
class Account:
    host: str
    port: int
    login: str
    password: str | None = field(repr=False)
    pemfilepath: str
    passphrase: str | None = field(repr=False)
    hostkey: str
    knownhosts: str

    @contextmanager
    def session(self) -> Iterator[Any]:
        """A client for one thread. It is kept for the next, since a handshake is slow."""
        ssh, sftp = self._kept() or self._connect()
        try:
            yield sftp
        except BaseException:
            ssh.close()
            raise
        _idle[self].append((time.monotonic(), ssh, sftp))

    def _kept(self) -> tuple[Any, Any] | None:
        with suppress(IndexError):
            while True:
                since, ssh, sftp = _idle[self].pop()
                if time.monotonic() - since < IDLE_SECONDS and not sftp.get_channel().closed:
                    return ssh, sftp
                ssh.close()
        return None

    def _connect(self) -> tuple[Any, Any]:
        if not (self.password or self.pemfilepath):
            raise ConfigError("Give password or pemfilepath, or name a secret store.")
        ssh = paramiko.SSHClient()
        ssh.set_missing_host_key_policy(self)
        self._trust(ssh.get_host_keys())
        limits = ("timeout", "banner_timeout", "auth_timeout", "channel_timeout")
        try:
            ssh.connect(
                *(self.host, self.port, self.login, self.password, self._private_key()),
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
        phrase = self.passphrase.encode() if self.passphrase else None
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
        """Paramiko's own loader fails on marker lines, and would trust a revoked key."""
        name = self.host if self.port == 22 else f"[{self.host}]:{self.port}"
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
        """Paramiko asks this before it sends any credential."""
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
