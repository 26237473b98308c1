"""A client for HashiCorp Vault. Only the environment, never a job, says where it is."""

import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import hvac
import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry

from graph_core import extras, secrets
from graph_core.errors import ConfigError, GraphferryError

TIMEOUT_SECONDS, BACKOFF_SECONDS = 20, 0.5
_USED_OF_A_LEASE = 0.9
_RETRYABLE = (412, 429, 500, 502, 503, 504)


class Vault:
    """Reads secrets from one Vault, and logs in again before a login expires."""

    def __init__(self, env: str) -> None:
        self._address = _address(env)
        self._client = hvac.Client(
            self._address,
            namespace=_setting("NAMESPACE") or None,
            timeout=TIMEOUT_SECONDS,
            session=_session(),
        )
        self._log_in_at = -math.inf

    def read(self, path: str) -> dict[str, Any]:
        """Gives the fields of a secret. `path` starts with the mount, and has no `data/`."""
        if (moment := time.monotonic()) >= self._log_in_at:  # A job can outlast a login.
            with self._explaining_errors("log in to"):
                self._log_in_at = moment + (self._log_in() or math.inf) * _USED_OF_A_LEASE
            secrets.hide(self._client.token)
        with self._explaining_errors(f"read {path} from"):
            mount = self._get(f"sys/internal/ui/mounts/{path}")
            if (mount.get("options") or {}).get("version") != "2":
                return self._get(path)
            root = mount["path"]
            return dict(self._get(f"{root}data/{path.removeprefix(root)}")["data"])

    def _get(self, path: str) -> dict[str, Any]:
        return dict(self._client.adapter.get(f"/v1/{quote(path)}")["data"])

    def _log_in(self) -> int:
        """Logs in.

        Gives the seconds that the login lasts, or 0 for a token, which is not renewed.
        """
        auth, mount, reply = self._client.auth, _setting("AUTH_PATH"), None
        if token := _setting("TOKEN"):
            secrets.hide(token)
            self._client.token = token
        elif role := _setting("ROLE_ID"):
            secrets.hide(secret := _setting("SECRET_ID"))
            reply = auth.approle.login(role, secret or None, mount_point=mount or "approle")
        elif role := _setting("AWS_ROLE"):
            header = _setting("AWS_HEADER_VALUE") or None
            reply = auth.aws.iam_login(*_aws_keys(), header, role, mount_point=mount or "aws")
        elif not self._client.token:  # hvac has read the one that `vault login` leaves.
            raise ConfigError(
                "There is no way to log in to Vault. "
                "Set VAULT_TOKEN, or VAULT_ROLE_ID and VAULT_SECRET_ID, or VAULT_AWS_ROLE."
            )
        return int(reply["auth"]["lease_duration"]) if reply else 0

    @contextmanager
    def _explaining_errors(self, action: str) -> Iterator[None]:
        try:
            yield
        except hvac.exceptions.InvalidPath:
            reason = "there is nothing at that path"
        except hvac.exceptions.VaultError as error:
            reason = " ".join(" ".join(error.errors or [type(error).__name__]).split())
        except requests.exceptions.SSLError as error:
            reason = f"TLS failed. For a private authority, set VAULT_CACERT. {error}"
        except (requests.ConnectionError, requests.Timeout):
            reason = "it does not answer"
        except OSError as error:
            reason = str(error)
        except (KeyError, TypeError):
            reason = "its reply is not Vault's"
        else:
            return
        raise GraphferryError(f"Cannot {action} Vault at {self._address}: {reason.rstrip('.')}.")


def _setting(name: str) -> str:
    return os.environ.get(f"VAULT_{name}", "").strip()


def _address(env: str) -> str:
    """Gives VAULT_ADDR with `env` in it. Only a listed name goes in, or a job could pick a host."""
    address = _setting("ADDR")
    listed = (_setting("ENVS") or "dev,test,stage,prod").replace(",", " ").split()
    if "VAULTENV" in address and env not in listed:
        raise ConfigError(
            f"VAULT_ADDR has VAULTENV in it, so vaultenv or awsenv must be one of "
            f"{', '.join(listed)}. VAULT_ENVS changes that list."
        )
    return address.replace("VAULTENV", env)


def _session() -> requests.Session:
    session = requests.Session()
    session.verify = _setting("CACERT") or _setting("CAPATH") or True
    if certificate := _setting("CLIENT_CERT"):
        session.cert = certificate, _setting("CLIENT_KEY") or certificate
    retry = Retry(
        3,
        other=0,
        allowed_methods=None,
        status_forcelist=_RETRYABLE,
        backoff_factor=BACKOFF_SECONDS,
        raise_on_status=False,
        respect_retry_after_header=False,
    )
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=retry))
    session.hooks["response"].append(_refuse_redirect)
    return session


def _refuse_redirect(response: requests.Response, **_: object) -> None:
    if response.is_redirect:  # The token would go along.
        raise OSError("it redirects elsewhere. Set VAULT_ADDR to the active node")


def _aws_keys() -> tuple[str, str, str | None]:
    extras.require("aws", "boto3", purpose="Vault's AWS login")
    from graphferry.migrations.credentials import aws

    with aws.explaining_errors("Cannot log in to Vault"):
        if not (found := aws.session().get_credentials()):
            raise ConfigError("VAULT_AWS_ROLE is set, but there are no AWS credentials.")
        keys = found.get_frozen_credentials()
    secrets.hide(keys.token or "")
    return keys.access_key, keys.secret_key, keys.token
