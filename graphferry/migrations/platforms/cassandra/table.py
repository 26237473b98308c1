"""The settings of a Cassandra table, its sessions, and its columns."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self, get_args

import cassandra
from cassandra import policies
from cassandra.auth import PlainTextAuthProvider
from cassandra.cluster import EXEC_PROFILE_DEFAULT, Cluster, ExecutionProfile, NoHostAvailable
from cassandra.connection import ConnectionException
from cassandra.query import tuple_factory
from pydantic import Field, model_validator

from graph_core.config.base import Name
from graph_core.http.client import LOOPBACK
from graphferry.migrations.credentials.login import Login
from graphferry.migrations.credentials.tls import KeyStore, StorePath, tls_context
from graphferry.migrations.platform_api import MissingError, QueryCommands
from graphferry.migrations.platforms.shared.sql.names import quoted
from graphferry.migrations.syntax.section import Names, Options, Password, Port, Positive, any_case

_CONNECTION, _INPUT, _OUTPUT = (f"spark.cassandra.{p}." for p in ("connection", "input", "output"))
_TRUST, _KEY = f"{_CONNECTION}ssl.trustStore.", f"{_CONNECTION}ssl.keyStore."
_CONNECT_SECONDS, _MOST_RETRIES = 30, 5
_Level = Literal[
    "LOCAL_QUORUM", "QUORUM", "EACH_QUORUM", "ALL", "LOCAL_ONE", "ONE", "TWO", "THREE", "ANY"
]
Level = Annotated[_Level, any_case(*get_args(_Level))]


class CassandraOptions(Options):
    """The options of Cassandra's Spark connector."""

    IGNORES_CASE = True
    IGNORED = frozenset(
        {f"{_OUTPUT}batch.{name}" for name in ("size.bytes", "size.rows", "grouping.key")}
        | {f"{_OUTPUT}batch.grouping.buffer.size", f"{_TRUST}type", f"{_KEY}type"}
        | {f"{_INPUT}split.size{unit}" for unit in ("InMB", "_in_mb")}
        | {f"{_CONNECTION}{n}" for n in ("keepAliveMS", "keep_alive_ms", "timeoutMS", "timeout_ms")}
        | {f"{_CONNECTION}ssl.clientAuth.enabled", f"{_CONNECTION}compression"}
    )
    ALIASES: ClassVar = {
        "spark.input.consistency.level": f"{_INPUT}consistency.level",
        f"{_CONNECTION}local_dc": f"{_CONNECTION}localDC",
        f"{_INPUT}fetch.size_in_rows": f"{_INPUT}fetch.sizeInRows",
        "spark.cassandra.read.timeout_ms": "spark.cassandra.read.timeoutMS",
    }
    REFUSED: ClassVar = {f"{_OUTPUT}ifNotExists": "leave out the rows that exist with an anti-join"}

    port: Port = Field(9042, alias=f"{_CONNECTION}port")
    local_dc: str = Field("", alias=f"{_CONNECTION}localDC")
    """The datacenter to use. It overrides the key `local_dc`."""
    read_level: Level = Field("LOCAL_QUORUM", alias=f"{_INPUT}consistency.level")
    write_level: Level = Field("LOCAL_QUORUM", alias=f"{_OUTPUT}consistency.level")
    page_rows: Positive = Field(1000, alias=f"{_INPUT}fetch.sizeInRows")
    timeout_ms: Positive = Field(120_000, alias="spark.cassandra.read.timeoutMS")
    """The longest wait for any answer."""
    writes_at_once: Positive = Field(100, alias=f"{_OUTPUT}concurrent.writes")
    ttl: int | None = Field(None, ge=0, alias=f"{_OUTPUT}ttl")
    """Seconds until written values expire. With 0, the table's default applies."""
    ignores_nulls: bool | None = Field(None, alias=f"{_OUTPUT}ignoreNulls")
    """If true, a null keeps a stored value. If false, it deletes it. If unset, it is an error."""
    uses_tls: bool | None = Field(None, alias=f"{_CONNECTION}ssl.enabled")
    """Use TLS.

    By default it is used with a key or trust store, or if a password goes to another machine.
    """
    trust_path: StorePath = Field("", alias=f"{_TRUST}path")
    """The authorities to trust, as PEM or PKCS#12."""
    trust_password: Password | None = Field(None, alias=f"{_TRUST}password")
    key_path: StorePath = Field("", alias=f"{_KEY}path")
    """The client's certificate and its key, as PEM or PKCS#12."""
    key_password: Password | None = Field(None, alias=f"{_KEY}password")


class Column(NamedTuple):
    """A table's column, as `system_schema.columns` describes it."""

    name: str
    kind: str
    position: int
    cql: str

    @property
    def is_key(self) -> bool:
        return self.kind in ("partition_key", "clustering")


class Table(Login, QueryCommands):
    """A table in Cassandra, and how to connect to its cluster."""

    WRITING_KEYS = frozenset(f"sparkoptions.{_OUTPUT}{name}" for name in ("ttl", "ignoreNulls"))

    cluster: Names = ()
    """Hosts to start from, each with an optional `:port`."""
    cluster_key: str = ""
    """Without `cluster`: a Consul service, found through DNS."""
    consul_dc: str = ""
    """That service's Consul datacenter."""
    keyspace: Name
    table: Name
    local_dc: str = ""
    """The datacenter to use. By default, that of the first host which answers."""
    checkhostname: bool = True
    """With TLS, a node's certificate must name its IP address."""
    savemode: str = "Append"
    """Only Append, which upserts."""
    sparkoptions: CassandraOptions = CassandraOptions()

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if not (self.cluster or (self.cluster_key and self.consul_dc)):
            raise ValueError("give cluster, or cluster_key and consul_dc")
        if self.savemode.lower() not in ("append", "upsert"):
            raise ValueError(
                f"savemode {self.savemode} is not supported, since Cassandra can only upsert. "
                "To empty the table first, give a TRUNCATE as pre_migrate_command"
            )
        return self

    @property
    def hosts(self) -> tuple[str, ...]:
        return self.cluster or (f"{self.cluster_key}.service.{self.consul_dc}.consul",)

    @property
    def secret_host(self) -> str:
        return ",".join(self.hosts)

    @property
    def location(self) -> str:
        return f"{','.join(sorted(self.hosts))}/{self.keyspace}.{self.table}"

    @property
    def cql_name(self) -> str:
        return f"{quoted(self.keyspace)}.{quoted(self.table)}"

    @property
    def uses_tls(self) -> bool:
        options = self.sparkoptions
        if options.uses_tls is not None:
            return options.uses_tls
        is_remote = any(_address(host, 0)[0].lower() not in LOOPBACK for host in self.hosts)
        return bool(options.trust_path or options.key_path or (self.plain_password and is_remote))

    @contextmanager
    def session(self, level: str) -> Iterator[Any]:
        options, tls = self.sparkoptions, None
        if self.uses_tls:
            trusted = KeyStore(options.trust_path, options.trust_password)
            tls = tls_context(trusted, KeyStore(options.key_path, options.key_password))
            tls.check_hostname = self.checkhostname
        nearby = policies.DCAwareRoundRobinPolicy(options.local_dc or self.local_dc)
        password = self.plain_password
        if password and not tls and options.uses_tls is None:
            # A node on this machine may name peers that are elsewhere.
            nearby = policies.HostFilterPolicy(nearby, lambda host: host.address in LOOPBACK)
        profile = ExecutionProfile(
            load_balancing_policy=nearby,
            retry_policy=_RetryIfIdempotent(),
            consistency_level=cassandra.ConsistencyLevel.name_to_value[level],
            request_timeout=options.timeout_ms / 1000,
            row_factory=tuple_factory,
        )
        with Cluster(
            [_address(host, options.port) for host in self.hosts],
            port=options.port,
            auth_provider=PlainTextAuthProvider(self.login, password) if password else None,
            ssl_context=tls,
            execution_profiles={EXEC_PROFILE_DEFAULT: profile},
            protocol_version=4,
            connect_timeout=_CONNECT_SECONDS,
            control_connection_timeout=_CONNECT_SECONDS,
            schema_metadata_enabled=False,  # Each partition connects, and this is the slow part.
            token_metadata_enabled=False,
            monitor_reporting_enabled=False,
        ) as cluster:
            session = cluster.connect()
            session.default_fetch_size = options.page_rows
            yield session

    def columns(self, session: Any) -> list[Column]:
        """Lists the table's columns, with those of the primary key first and in order."""
        found = session.execute(
            "select column_name, kind, position, type from system_schema.columns "
            "where keyspace_name = %s and table_name = %s",
            (self.keyspace, self.table),
        )
        if not (columns := [Column(*row) for row in found]):
            raise MissingError("There is no such table. Letter case counts in its name.")
        return sorted(columns, key=lambda c: (c.kind != "partition_key", not c.is_key, c.position))

    def commands(self, stage: Literal["pre", "post"]) -> list[Callable[[], None]]:
        """Lists the commands.

        Each has its own session, so a USE is repeated before those after it.
        """
        commands: list[Callable[[], None]] = []
        uses: list[str] = []
        for command in super().commands(stage):
            (text,) = command.args  # type: ignore[attr-defined]
            commands.append(partial(self.execute, *uses, text))
            uses = [text] if re.match(r"\s*use\b", text, re.IGNORECASE) else uses
        return commands

    def execute(self, *commands: str) -> None:
        with self.session(self.sparkoptions.write_level) as session:
            with suppress(cassandra.InvalidRequest):  # A command may be about to create it.
                session.execute(f"use {quoted(self.keyspace)}")
            for command in commands:
                session.execute(command)

    def is_retryable(self, error: Exception) -> bool:
        if isinstance(error, NoHostAvailable):
            return any(map(self.is_retryable, _causes(error).values()))
        kinds = (cassandra.Timeout, cassandra.Unavailable, cassandra.OperationTimedOut)
        # The driver turns every fault of a socket, a bad certificate too, into a plain OSError.
        is_down = isinstance(error, OSError) and re.search("refused|timed out", str(error))
        return bool(is_down) or isinstance(error, (*kinds, ConnectionException, ConnectionError))

    def explain(self, error: Exception) -> str:
        if isinstance(error, NoHostAvailable):
            causes = "; ".join(f"{host}: {cause}" for host, cause in _causes(error).items())
            told = f"Cannot connect to any node. {causes or 'Check local_dc'}"
            if self.uses_tls and self.sparkoptions.uses_tls is None:
                told += (
                    ". TLS was tried. To send the password in the clear, set "
                    f"{_CONNECTION}ssl.enabled to false in sparkoptions"
                )
            return told
        if isinstance(error, cassandra.UnresolvableContactPoints):
            return "None of the host names can be resolved"
        return super().explain(error)


class _RetryIfIdempotent(policies.RetryPolicy):  # type: ignore[misc]
    """Retries only idempotent statements. The driver's default would resend a counter update."""

    def _decide(self, query: Any, *_: Any, retry_num: int, **__: Any) -> tuple[int, None]:
        is_harmless = getattr(query, "is_idempotent", False) and retry_num < _MOST_RETRIES
        return self.RETRY if is_harmless else self.RETHROW, None

    on_read_timeout = on_write_timeout = on_unavailable = on_request_error = _decide


def _causes(error: Any) -> dict[Any, Exception]:
    """The error of each node. If no node is in the datacenter, the driver lists only addresses."""
    return error.errors if isinstance(error.errors, dict) else {}


def _address(host: str, port: int) -> tuple[str, int]:
    parts = re.fullmatch(r"(?:\[(.+)\]|([^:]+))(?::(\d+))?", host)
    return (parts[1] or parts[2], int(parts[3] or port)) if parts else (host, port)
