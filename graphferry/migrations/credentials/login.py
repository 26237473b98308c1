"""The keys for a user and a password, which may be kept in a secret store."""

import re
from abc import abstractmethod
from typing import Any, Self

from pydantic import SecretStr, model_validator

from graphferry.migrations.credentials import stores
from graphferry.migrations.platform_api import PlatformConfig
from graphferry.migrations.syntax.section import Password


class Login(PlatformConfig):
    """A source or destination that logs in with a user and a password."""

    login: str = ""
    password: Password | None = None
    """Without it, the password comes from a secret store, if one is named or configured."""
    secretstore: stores.Store | None = None
    """The default is vault."""
    secret_name: str = ""
    """A secret that holds the password. It wins over `password`."""
    secret_key_name: str = ""
    """The field of that secret."""
    vaultenv: str = ""
    """Replaces VAULTENV in VAULT_ADDR."""
    awsenv: str = ""
    """Stands in for vaultenv, but does not by itself ask for Vault."""

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        """Makes these keys count for a platform, whichever parent's lists it extends."""
        cls.IGNORED -= {"awsenv", "vaultenv"}
        cls.ALIASES = cls.ALIASES | {"secret_store": "secretstore"}

    @model_validator(mode="after")
    def _names_a_secret(self) -> Self:
        if self.secret_key_name and not self.secret_name:
            raise ValueError("secret_key_name needs secret_name")
        if self.secretstore and not (self.secret_name or self.login or self.password):
            raise ValueError("secretstore needs login or secret_name")
        return self

    @property
    @abstractmethod
    def secret_host(self) -> str:
        """The part of a stored secret's path that names the server. Consul's domain is left out."""

    @property
    def plain_password(self) -> str | None:
        return self.password.get_secret_value() if self.password else None

    def with_secrets(self) -> Self:
        store, env = self.secretstore or "vault", self.vaultenv or self.awsenv
        is_stored = self.secretstore or self.vaultenv or stores.has_default()
        if self.secret_name:
            login = self.login
            password = stores.named(store, self.secret_name, self.secret_key_name, env)
        elif self.login and not self.password and is_stored:
            host = re.sub(r"\.service\.[\w-]+\.consul$", "", self.secret_host)
            login, password = stores.credentials(store, host, self.login, env)
        else:
            return self
        return self.model_copy(update={"login": login, "password": SecretStr(password)})
