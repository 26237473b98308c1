"""Reads secrets from Vault and AWS Secrets Manager. They are kept only in memory."""

import json
import os
from contextlib import suppress
from functools import cache
from threading import Lock
from typing import Annotated, Any, ClassVar, Literal

from graph_core import extras, secrets
from graph_core.config.base import Name
from graph_core.errors import ConfigError
from graphferry.migrations.syntax.section import JobSection, any_case

Store = Annotated[Literal["vault", "aws_secrets_manager"], any_case("vault", "aws_secrets_manager")]
Content = str | dict[str, Any]

_PREFIXES = {"vault": "VAULT_PATH_PREFIX", "aws_secrets_manager": "SECRETS_MANAGER_PREFIX"}
_lock = Lock()


class Inline(JobSection):
    """The members of an `inlinesecret{{…}}`."""

    ALIASES: ClassVar[dict[str, str]] = {"awsenv": "vaultenv"}

    secretstore: Store = "vault"
    secretname: Name
    secretkeyname: str = ""
    vaultenv: str = ""

    @classmethod
    def of(cls, body: str) -> "Inline":
        try:
            given = json.loads(f"{{{body}}}")
        except ValueError:
            raise ConfigError(
                "An inlinesecret is malformed. It takes the members of a JSON object: "
                'inlinesecret{{"secretstore": "vault", "secretname": "n", "secretkeyname": "k"}}.'
            ) from None
        return cls.parse(given, "inlinesecret")


def inline_secret(body: str) -> str:
    asked = Inline.of(body)
    return named(asked.secretstore, asked.secretname, asked.secretkeyname, asked.vaultenv)


def named(store: str, name: str, key: str, env: str) -> str:
    """Gives a field of a secret.

    With no key, that is the whole text in Secrets Manager, or the only field in Vault.
    """
    if store == "vault":
        prefix = os.environ.get(_PREFIXES[store], "").strip().strip("/")
        # DataPull's jobs give the whole path.
        name = _under_prefix(store, name.lstrip("/").removeprefix(f"{prefix}/"))
    content = _fetched(store, name, env)
    if key:
        value = _field(content, key, name)
    elif isinstance(content, str):
        value = content
    elif len(content) == 1:
        value = _field(content, next(iter(content)), name)
    else:
        raise ConfigError(f"The secret {name} has {len(content)} fields. Give the key of one.")
    secrets.hide(value)
    return value


def credentials(store: str, host: str, login: str, env: str) -> tuple[str, str]:
    """Gives the user and password for a host. A `username` in the secret wins over `login`."""
    name = _under_prefix(store, f"{host}/{login}")
    content = _fetched(store, name, env)
    secrets.hide(password := _field(content, "password", name))
    with suppress(ConfigError):
        login = _field(content, "username", name) or login
    return login, password


def has_default() -> bool:
    """Tells whether the environment sets Vault up, for logins that name no store."""
    return all(os.environ.get(name) for name in ("VAULT_ADDR", _PREFIXES["vault"]))


def forget() -> None:
    """Clears the cache. Each run starts with this, so that it sees a secret that has changed."""
    _fetch.cache_clear()
    _vault.cache_clear()


def _under_prefix(store: str, name: str) -> str:
    setting = _PREFIXES[store]
    needed = ["VAULT_ADDR", setting] if store == "vault" else [setting]
    if unset := [variable for variable in needed if not os.environ.get(variable)]:
        raise ConfigError(
            f"The job leaves a secret to {store}, which is not configured. "
            f"Set {' and '.join(unset)}, or give the value as ${{NAME}}."
        )
    parts = list(filter(None, name.split("/")))
    if not parts or {".", ".."} & set(parts):
        raise ConfigError(f"The secret's name, {name}, is empty or leads outside {setting}.")
    prefix = os.environ[setting].strip().rstrip("/")
    return "/".join([prefix.lstrip("/") if store == "vault" else prefix, *parts])


def _field(content: Content, key: str, name: str) -> str:
    fields: Any = content
    if isinstance(content, str):
        with suppress(ValueError):
            fields = json.loads(content, parse_float=str)
    if not isinstance(fields, dict):
        raise ConfigError(f"The secret {name} is not a JSON object, so it has no field {key}.")
    if (value := fields.get(key)) is None:
        raise ConfigError(f"The secret {name} has no field {key}.")
    return value if isinstance(value, str) else json.dumps(value)


def _fetched(store: str, name: str, env: str) -> Content:
    has_envs = store == "vault" and "VAULTENV" in os.environ["VAULT_ADDR"]
    with _lock:  # Parallel migrations ask at once.
        return _fetch(store, name, env if has_envs else "")


@cache
def _fetch(store: str, name: str, env: str) -> Content:
    return dict(_vault(env).read(name)) if store == "vault" else _from_aws(name)


@cache
def _vault(env: str) -> Any:
    extras.require("vault", "hvac", purpose="Vault")
    from graphferry.migrations.credentials.vault import Vault

    return Vault(env)


def _from_aws(name: str) -> str:
    extras.require("aws", "boto3", purpose="AWS Secrets Manager")
    from graphferry.migrations.credentials import aws

    region = name.split(":")[3] if name.startswith("arn:") and name.count(":") > 3 else ""
    with aws.explaining_errors(f"Cannot read {name} from AWS Secrets Manager"):
        reply = aws.client("secretsmanager", region).get_secret_value(SecretId=name)
    try:
        return str(reply.get("SecretString") or reply.get("SecretBinary", b"").decode())
    except UnicodeDecodeError:
        raise ConfigError(f"The secret {name} is not text.") from None
