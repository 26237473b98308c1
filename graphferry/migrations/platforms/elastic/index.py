"""The settings of an Elasticsearch index, and the client that sends requests to its cluster."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from http.client import responses
from typing import Annotated, Any, ClassVar, Literal
from urllib.parse import quote

import opensearchpy
from opensearchpy import exceptions
from pydantic import Field, field_validator, model_validator
from urllib3 import Timeout

from graph_core import exact_json
from graph_core.config.base import Name
from graph_core.exact_json import JsonObject
from graphferry.migrations.platform_api import MissingError
from graphferry.migrations.platforms.elastic.curl import Curl, reason_of
from graphferry.migrations.platforms.elastic.options import AS_KEYS, EsOptions
from graphferry.migrations.platforms.shared.http import CONNECT_SECONDS, REPLY_SECONDS, HttpServer

log = logging.getLogger(__name__)


class _QuietConnection(opensearchpy.Urllib3HttpConnection):
    """Logs no requests: the driver's warnings repeat our errors, and its debug log quotes rows."""

    def log_request_success(self, *_: Any, **__: Any) -> None:
        pass

    log_request_fail = log_request_success

    def _raise_warnings(self, warning_headers: Any) -> None:
        for header in warning_headers:  # The driver would print each as a Python warning.
            log.debug("The server warns: %s", header)


class _ExactJson(opensearchpy.JSONSerializer):
    def loads(self, s: str) -> Any:
        return exact_json.decode(s)

    def dumps(self, data: Any) -> Any:
        return data if isinstance(data, bytes) else exact_json.encode(data)


class Node:
    """A connection to one node of the cluster.

    It builds requests itself, since the driver's methods do not know version 6's mapping types.
    """

    def __init__(self, config: "Elastic", url: str) -> None:
        self._transport = opensearchpy.OpenSearch(
            url,
            http_auth=config.credentials and b":".join(config.credentials).decode("latin-1"),
            ca_certs=config.sslcafile or None,
            connection_class=_QuietConnection,
            serializer=_ExactJson(),
            timeout=Timeout(connect=CONNECT_SECONDS, read=REPLY_SECONDS),
            max_retries=0,  # It would write a row twice, or skip a page.
        ).transport
        self.close, self.path = self._transport.close, "/" + quote(config.index, safe=",*")
        version = {"number": config.version}
        with suppress(exceptions.AuthorizationException):
            version = self.call("GET", "/")["version"]
        release = [int(number) for number in re.findall(r"\d+", version["number"])]
        is_elasticsearch = "distribution" not in version
        self.has_types = is_elasticsearch and release[:1] in ([5], [6])
        # Serverless gives its version as 8.11, whatever it runs.
        is_recent = not release or release >= [9, 2] or version.get("build_flavor") == "serverless"
        self.may_hide_vectors = is_elasticsearch and is_recent

    def call(self, method: str, path: str, body: Any = None, **parameters: str) -> Any:
        headers = {"content-type": "application/x-ndjson"} if isinstance(body, bytes) else None
        return self._transport.perform_request(method, path, parameters, body, headers=headers)

    def indices(self) -> JsonObject:
        """The `mappings`, `settings` and `type` of each index that the name stands for."""
        found: JsonObject = {}
        with suppress(exceptions.NotFoundError):
            found = self.call("GET", self.path)
        if not found:
            raise MissingError("There is no such index.")
        for index in found.values() if self.has_types else ():
            index["mappings"].pop("_default_", None)
            index["type"], index["mappings"] = next(iter(index["mappings"].items()), ("", {}))
        return found


class Elastic(HttpServer):
    """An index in Elasticsearch or OpenSearch, and how to connect to its cluster."""

    PORT = 9200
    IGNORED = HttpServer.IGNORED | {"node"}
    REFUSED: ClassVar = {"overwriteflag": "delete the index in a command, or give mappingid"}

    READING_KEYS = frozenset(
        f"esoptions.es.{name}"
        for name in ("query", "read.field.include", "read.field.exclude", "read.metadata")
    )
    WRITING_KEYS = frozenset(
        f"esoptions.es.{name}"
        for name in ("mapping.id", "mapping.routing", "write.operation", "ingest.pipeline")
    )

    index: Name
    """The index's name. A source may also give an alias or a pattern."""
    type: str = ""
    """The mapping type. Only version 6 has one."""
    version: str = ""
    """The server's version, in case the login is not allowed to ask for it."""
    esoptions: Annotated[EsOptions, Field(default_factory=EsOptions)]
    pre_migrate_commands: tuple[Curl, ...] = ()
    pre_migrate_command: Curl | None = None
    post_migrate_commands: tuple[Curl, ...] = ()
    post_migrate_command: Curl | None = None

    @model_validator(mode="before")
    @classmethod
    def _with_options(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        if isinstance(options := given.get("esoptions"), dict):
            keys = {AS_KEYS[name]: options[name] for name in options.keys() & AS_KEYS}
            rest = {name: value for name, value in options.items() if name not in AS_KEYS}
            given = given | keys | {"esoptions": rest}
        index, slash, kind = str(given.get("index")).partition("/")
        return given | {"index": index, "type": kind} if slash else given

    @field_validator("index")
    @classmethod
    def _is_one_name(cls, index: str) -> str:
        if "{" in index or index in (".", ".."):
            raise ValueError("the name cannot come from a column. Use one migration for each index")
        return index

    @property
    def location(self) -> str:
        return f"{self.address}/{self.index}"

    def commands(self, stage: Literal["pre", "post"]) -> list[Callable[[], None]]:
        listed, last = (getattr(self, f"{stage}_migrate_command{s}") for s in ("s", ""))
        return [partial(command.send, self) for command in (*listed, last) if command]

    @contextmanager
    def connected(self) -> Iterator[Node]:
        """Connects to the first of the hosts that answers."""
        for url in self.urls[:-1]:
            with suppress(exceptions.ConnectionError):
                node = Node(self, url)
                break
        else:
            node = Node(self, self.urls[-1])
        with closing(node):
            yield node

    def is_retryable(self, error: Exception) -> bool:
        is_lost = isinstance(error, exceptions.ConnectionError)
        is_busy = getattr(error, "status_code", None) in (429, 502, 503, 504)
        return is_busy or (is_lost and not isinstance(error, exceptions.SSLError))

    def explain(self, error: Exception) -> str:
        status = getattr(error, "status_code", None)
        if not (isinstance(error, exceptions.TransportError) and isinstance(status, int)):
            return super().explain(error)
        told = error.info.get("error") if isinstance(error.info, dict) else None
        return f"The reply is {status}: {reason_of(told) if told else responses.get(status)}"
