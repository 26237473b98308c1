"""The settings of a MongoDB collection, its connection and its commands."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, Field, field_validator, model_validator
from pymongo import MongoClient, errors
from pymongo.collection import Collection

from graph_core.config.base import Name
from graph_core.errors import GraphferryError
from graph_core.exact_json import JsonObject
from graphferry.migrations.credentials.login import Login
from graphferry.migrations.platform_api import QueryCommands
from graphferry.migrations.platforms.mongodb import extended_json
from graphferry.migrations.syntax.section import (
    JsonText,
    LocalPath,
    Names,
    Options,
    Positive,
    any_case,
)

CONNECT_SECONDS, REPLY_SECONDS = 30, 3600
_PREFERENCES = ("primary", "primaryPreferred", "secondary", "secondaryPreferred", "nearest")


def _readable(text: str) -> str:
    try:
        extended_json.as_json(text or "[]")
    except (ValueError, RecursionError) as error:
        raise ValueError(f"expected JSON, as MongoDB's shell takes it: {error}") from None
    return text


class MongoOptions(Options):
    """The options of MongoDB's Spark connector. They override the keys of the same meaning."""

    IGNORES_CASE = True
    IGNORED = frozenset(
        {"sampleSize", "sample.sampleSize", "samplePoolSize", "batchSize", "localThreshold"}
        | {"partitioner", "registerSQLHelperFunctions", "allowDiskUse", "writeConcern.wTimeoutMS"}
    )
    ALIASES: ClassVar = {"aggregation.pipeline": "pipeline"}
    REFUSED: ClassVar = {
        **dict.fromkeys(("uri", "connection.uri"), "give cluster, login and password"),
        **dict.fromkeys(("database", "collection"), "give it outside sparkoptions"),
        "shardKey": "documents are matched by _id alone. Try forceInsert",
    }

    pipeline: Annotated[JsonText, AfterValidator(_readable)] = ""
    """Aggregation stages, whose result is read in place of the collection."""
    preference: Annotated[str, any_case(*_PREFERENCES)] = Field(
        "primary", alias="readPreference.name"
    )
    level: str | None = Field(None, alias="readConcern.level")
    w: Annotated[str, Field(pattern="^[^0-]")] | None = Field(None, alias="writeConcern.w")
    """How many members must confirm a write, or `majority`."""
    journal: bool | None = Field(None, alias="writeConcern.journal")
    replace: bool | None = Field(None, alias="replaceDocument")
    ignores_nulls: bool | None = Field(None, alias="ignoreNullValues")
    """If false, a null column or member is written as null. Otherwise it is left out."""
    ordered: bool | None = None
    batch_size: Positive | None = Field(None, alias="maxBatchSize")
    only_inserts: bool = Field(False, alias="forceInsert")
    """Only insert, and fail if an `_id` already exists."""

    @model_validator(mode="before")
    @classmethod
    def _without_prefixes(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        prefix = re.compile(r"(?i)^spark\.mongodb\.(input|output|read|write)\.")
        bare = {prefix.sub("", key): value for key, value in given.items()}
        return {k: v for k, v in bare.items() if not re.match(r"(?i)partitioner\.?options\.", k)}

    @field_validator("pipeline")
    @classmethod
    def _only_reads(cls, text: str) -> str:
        if re.search(r'\{\s*"\$(out|merge)"\s*:', extended_json.as_json(text or "[]")):
            raise ValueError("$out and $merge would write more than once. Put them in a command")
        return text


class Mongo(QueryCommands, Login):
    """A collection in MongoDB, and how to connect to its cluster."""

    IGNORED = Login.IGNORED | {"samplesize", "tmpfilelocation"}

    cluster: Annotated[Names, Field(min_length=1)]
    """Hosts, each with its port unless that is 27017."""
    replicaset: str | None = None
    database: Name
    collection: Name
    authenticationdatabase: str = ""
    """The default is `database`."""
    authenticationenabled: bool = True
    sslenabled: bool = False
    """Require TLS, and check the server's certificate and name."""
    sslcafile: LocalPath | None = None
    """A PEM file of authorities to trust in place of the system's. It turns `sslenabled` on."""
    sparkoptions: MongoOptions = MongoOptions()

    @field_validator("cluster")
    @classmethod
    def _with_ports(cls, hosts: tuple[str, ...]) -> tuple[str, ...]:
        if not all(re.fullmatch(r"(\[[\da-fA-F:.]+\]|[\w.-]+)(:\d{1,5})?", host) for host in hosts):
            raise ValueError("expected hosts such as db1:27018,db2, and not a URL")
        return hosts

    @model_validator(mode="after")
    def _commands_are_readable(self) -> Self:
        listed = [item.query for item in (*self.pre_migrate_commands, *self.post_migrate_commands)]
        for text in (*listed, self.pre_migrate_command, self.post_migrate_command):
            try:
                _readable(text)
            except ValueError as error:
                raise ValueError(f"in a command, {error}") from None
        return self

    @property
    def location(self) -> str:
        hosts = (host if re.search(r":\d+$", host) else f"{host}:27017" for host in self.cluster)
        return f"{','.join(sorted(hosts)).lower()}/{self.database}.{self.collection}"

    @property
    def secret_host(self) -> str:
        return ",".join(self.cluster)

    def with_secrets(self) -> Self:
        return super().with_secrets() if self.authenticationenabled else self

    @contextmanager
    def opened(self) -> Iterator[Collection[Any]]:
        options, has_login = self.sparkoptions, self.authenticationenabled and self.login
        settings: JsonObject = {
            "username": self.login if has_login else None,
            "password": self.plain_password if has_login else None,
            "authSource": self.authenticationdatabase or self.database,
            "replicaSet": self.replicaset,
            "tls": self.sslenabled or bool(self.sslcafile),
            "tlsCAFile": self.sslcafile,
            "readPreference": options.preference,
            "readConcernLevel": options.level,
            "w": options.w,
            "journal": options.journal,
            "connectTimeoutMS": CONNECT_SECONDS * 1000,
            "serverSelectionTimeoutMS": CONNECT_SECONDS * 1000,
            "socketTimeoutMS": REPLY_SECONDS * 1000,
        }
        given = {name: value for name, value in settings.items() if value is not None}
        with MongoClient[Any](self.cluster, **given, **extended_json.DATES) as client:
            yield client[self.database][self.collection]

    def execute(self, command: str) -> None:
        if not isinstance(document := extended_json.parse(command), dict):
            raise GraphferryError('A command is a document, such as {drop: "old"}.')
        with self.opened() as collection:
            reply = collection.database.command(document)
        if reply.get("writeErrors") or reply.get("writeConcernError"):
            raise errors.BulkWriteError(reply)

    def is_retryable(self, error: Exception) -> bool:
        return isinstance(error, errors.ConnectionFailure) and "CERTIFICATE" not in str(error)

    def explain(self, error: Exception) -> str:
        told = getattr(error, "details", None)
        if not (told and isinstance(told, dict)):
            return re.split(r" \(configured timeouts|, Timeout: ", super().explain(error))[0]
        faults = told.get("writeErrors") or told.get("writeConcernErrors")
        fault = faults[0] if faults else told.get("writeConcernError", told)
        # From the first brace on, a message quotes a document.
        return str(re.sub(r"(?s)( dup key)?:? *\{.*", "", fault.get("errmsg", "It failed")))


def described(collection: Collection[Any]) -> Any:
    """The collection's `type` and `options`, or None if it does not exist."""
    return next(collection.database.list_collections(filter={"name": collection.name}), None)
