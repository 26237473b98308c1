"""Snowflake's connection settings, sessions and commands."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, Self

import snowflake.connector
from pydantic import AfterValidator, BeforeValidator, Field
from snowflake.connector import errors

from graph_core.config.base import Name
from graphferry.migrations.credentials.login import Login
from graphferry.migrations.platform_api import MissingError, QueryCommands, SaveMode
from graphferry.migrations.syntax.section import LocalPath, Options, Password

_LOGIN_SECONDS, _REQUEST_SECONDS, _STATEMENT_SECONDS = 60, 600, 24 * 3600
_NO_SUCH_OBJECT = 2003


def _host(url: str) -> str:
    if not (parts := re.fullmatch(r"(?:https://)?([\w.-]+)(?::443)?/?", url.strip())):
        raise ValueError("expected a host such as myorg-myaccount.snowflakecomputing.com")
    return parts[1].lower()


def _by_name(given: Any) -> str:
    if str(given).lower() != "name":
        raise ValueError("columns always go by name. Rename them with mappings or sql")
    return "name"


def _without_settings(actions: str) -> str:
    if re.search(r"(^|;)\s*(use|set|alter\s+session|begin)\b", actions, re.IGNORECASE):
        raise ValueError(
            "preactions run in their own session, so USE, SET, ALTER SESSION and BEGIN would not "
            "affect the rows. Give sfRole, sfWarehouse or sfTimezone"
        )
    return actions


class SnowflakeOptions(Options):
    """The options of Snowflake's Spark connector."""

    IGNORES_CASE = True
    IGNORED = frozenset(
        {"autopushdown", "parallelism", "partition_size_in_mb", "purge", "s3MaxFileSize"}
        | {"sfCompress", "use_cached_result", "use_copy_unload"}
        | {"usestagingtable", "truncate_table"}
    )
    ALIASES: ClassVar = {"role": "sfRole", "warehouse": "sfWarehouse"}
    REFUSED: ClassVar = {
        "continue_on_error": "it drops rows. Leave the bad ones out with sql",
        "truncate_columns": "it cuts text short. Widen the column, or use substr in sql",
    }

    warehouse: str = Field("", alias="sfWarehouse")
    role: str = Field("", alias="sfRole")
    account: str = Field("", alias="sfAccount")
    """By default, the first part of `url`."""
    timezone: str = Field("UTC", alias="sfTimezone")
    """The session's time zone, for subqueries and commands."""
    authenticator: str = Field("", alias="sfAuthenticator")
    """How to log in, such as `oauth` with `sfToken`."""
    token: Password | None = Field(None, alias="sfToken")
    pem_private_key: Password | None = None
    """For key-pair login: an unencrypted PKCS#8 key, with or without its first and last lines."""
    private_key_file: LocalPath = ""
    """For key-pair login: a PEM file."""
    private_key_file_pwd: Password | None = None
    query_tag: str = ""
    keep_column_case: bool = False
    """Keep the case of new columns' names. Otherwise plain names become upper case."""
    preactions: Annotated[str, AfterValidator(_without_settings)] = ""
    """Statements with `;` between them, run before the rows move. `%s` stands for the table."""
    postactions: str = ""
    """Like `preactions`, but run after the rows have moved."""
    column_mapping: Annotated[Literal["name"], BeforeValidator(_by_name)] = "name"


class Account(Login, QueryCommands):
    """A table in a Snowflake account, and how to log in to it."""

    ALIASES: ClassVar = {"login": "user"}

    url: Annotated[str, AfterValidator(_host)]
    """The account's host."""
    login: str = Field("", alias="user")
    database: Name
    schema_name: Name = Field(alias="schema")
    table: Name
    """The table's name, as in SQL. A source may also give a query, as `(select …) alias`."""
    savemode: SaveMode = "Append"
    options: SnowflakeOptions = SnowflakeOptions()

    @property
    def secret_host(self) -> str:
        return f"{self.url}/{self.database}/{self.schema_name}"

    @property
    def is_query(self) -> bool:
        return self.table.lstrip().startswith("(")

    @property
    def location(self) -> str:
        table = "(query)" if self.is_query else self.table
        return f"{self.url}/{self.database}.{self.schema_name}.{table}"

    def with_secrets(self) -> Self:
        options = self.options
        needs_none = options.pem_private_key or options.private_key_file or options.token
        return self if needs_none else super().with_secrets()

    @contextmanager
    def session(self, **parameters: str) -> Iterator["Session"]:
        options = self.options
        settings = {"TIMEZONE": options.timezone, "QUERY_TAG": options.query_tag or "graphferry"}
        quiet = {"CLIENT_TELEMETRY_ENABLED": False, "CLIENT_OUT_OF_BAND_TELEMETRY_ENABLED": False}
        connection = snowflake.connector.connect(
            **{name: value for name, value in self._identity().items() if value},
            host=self.url,
            account=options.account or self.url.partition(".")[0],
            database=self.database,
            schema=self.schema_name,
            autocommit=True,
            arrow_number_to_decimal=True,  # Otherwise fractions come as doubles.
            login_timeout=_LOGIN_SECONDS,
            network_timeout=_REQUEST_SECONDS,
            platform_detection_timeout_seconds=0.0,  # No probing of cloud metadata addresses.
            log_imported_packages_in_telemetry=False,
            session_parameters=settings | quiet | parameters,
        )
        with closing(connection):
            yield Session(connection.cursor())

    def _identity(self) -> dict[str, str | None]:
        options = self.options
        key, token, key_password = (
            secret.get_secret_value() if secret else ""
            for secret in (options.pem_private_key, options.token, options.private_key_file_pwd)
        )
        return {
            "user": self.login,
            "password": self.plain_password,
            "private_key": re.sub(r"-----[A-Z ]+-----|\s", "", key),
            "private_key_file": options.private_key_file,
            "private_key_file_pwd": key_password,
            "authenticator": options.authenticator,
            "token": token,
            "warehouse": options.warehouse,
            "role": options.role,
        }

    def commands(self, stage: Literal["pre", "post"]) -> list[Callable[[], None]]:
        """Adds `preactions` after the pre commands, and `postactions` before the post commands.

        They are split and filled in as Spark's connector does.
        """
        text = self.options.preactions if stage == "pre" else self.options.postactions
        actions = [one.replace("%s", self.table) for one in text.split(";") if one.strip()]
        own: list[Callable[[], None]] = [partial(self.execute, *actions)] if actions else []
        return super().commands(stage) + own if stage == "pre" else own + super().commands(stage)

    def execute(self, command: str, *more: str) -> None:
        with self.session() as session:
            for statement in (command, *more):
                session.run(statement)

    def is_retryable(self, error: Exception) -> bool:
        kinds = (errors.OperationalError, errors.ServiceUnavailableError, errors.BadGatewayError)
        return isinstance(error, kinds) or super().is_retryable(error)

    def explain(self, error: Exception) -> str:
        text = " ".join(super().explain(error).split())
        is_about_a_value = str(getattr(error, "sqlstate", "")).startswith("22")
        return re.sub(r"['\"].*['\"]", "'…'", text) if is_about_a_value else text


class Session:
    """An open Snowflake session."""

    def __init__(self, cursor: Any) -> None:
        self._cursor = cursor

    def run(self, statement: str) -> Any:
        """Executes a statement and returns the cursor."""
        return self._cursor.execute(statement, timeout=_STATEMENT_SECONDS)

    def columns(self, table: str) -> list[Any]:
        try:
            return list(self._cursor.describe(f"select * from {table}"))
        except errors.ProgrammingError as error:
            if error.errno == _NO_SUCH_OBJECT:
                raise MissingError(" ".join(str(error).split())) from error
            raise
