"""The options of Elasticsearch's Spark connector."""

from typing import Annotated, ClassVar, Literal
from urllib.parse import parse_qsl

from pydantic import Field, field_validator

from graph_core import exact_json
from graph_core.exact_json import JsonObject
from graphferry.migrations.syntax.section import JsonText, Names, Options, Positive, any_case

Operation = Annotated[
    Literal["index", "create", "update", "upsert"], any_case("index", "create", "update", "upsert")
]
AS_KEYS = {
    "es.nodes": "clustername",
    "es.port": "port",
    "es.resource": "index",
    "es.net.http.auth.user": "login",
    "es.net.http.auth.pass": "password",
    "es.net.ssl": "sslenabled",
    "es.mapping.id": "mappingid",
    "es.write.operation": "savemode",
}
"""The options that override a key of the source or destination."""


class EsOptions(Options):
    """The options of Elasticsearch's Spark connector.

    es.nodes, es.port, es.resource, es.net.ssl, es.net.http.auth.user and .pass, es.mapping.id and
    es.write.operation are accepted too, and each overrides the matching key.
    """

    IGNORED = frozenset(
        {"es.nodes.wan.only", "es.nodes.discovery", "es.nodes.client.only", "es.nodes.data.only"}
        | {"es.http.timeout", "es.http.retries", "es.batch.size.bytes", "es.batch.write.refresh"}
        | {"es.batch.write.retry.count", "es.batch.write.retry.wait", "pushdown"}
        | {"es.input.max.docs.per.partition"}
    )
    REFUSED: ClassVar = {
        "es.net.ssl.cert.allow.self.signed": "certificates are checked. Give sslcafile",
        "es.net.ssl.truststore.location": "give sslcafile, a PEM file",
        "es.field.read.empty.as.null": "empty text stays empty. Use nullif() in sql",
        "es.index.read.missing.as.empty": "create the index in a command",
        "es.scroll.limit": "use LIMIT in sql",
        **dict.fromkeys(("es.mapping.include", "es.mapping.exclude"), "use mappings or sql"),
    }

    query: JsonText = Field("", alias="es.query")
    """The documents to read: ?q=…, or a query in JSON."""
    included: Names = Field((), alias="es.read.field.include")
    """The paths of the fields to read. They may contain *."""
    excluded: Names = Field((), alias="es.read.field.exclude")
    arrays: Names = Field((), alias="es.read.field.as.array.include")
    """Paths at which a single value is read as a list of one."""
    has_metadata: bool = Field(False, alias="es.read.metadata")
    """Add the column `_metadata`, with `_index`, `_id` and `_routing`."""
    has_dates: bool = Field(True, alias="es.mapping.date.rich")
    """Read date fields as dates or timestamps, and not as text."""
    page_size: Positive = Field(1_000, alias="es.scroll.size")
    keepalive: str = Field("10m", alias="es.scroll.keepalive")
    routing: str = Field("", alias="es.mapping.routing")
    """The column that picks a document's shard."""
    pipeline: str = Field("", alias="es.ingest.pipeline")
    writes_nulls: bool | None = Field(None, alias="es.spark.dataframe.write.null")
    """Whether to write nulls.

    If unset they are left out, and an update that would then keep an old value fails.
    """
    creates: bool = Field(True, alias="es.index.auto.create")
    bulk_size: Positive = Field(1_000, alias="es.batch.size.entries")

    @field_validator("query")
    @classmethod
    def _is_a_query(cls, text: str) -> str:
        if text != "1":  # A check's stand-in for a variable.
            clause(text)
        return text


def clause(query: str) -> JsonObject:
    """Converts `es.query` to a query clause. Raises ValueError."""
    if query.strip().startswith("?"):
        given = dict(parse_qsl(query.strip()[1:]))
        names = {"q": "query", "df": "default_field", "default_operator": "default_operator"}
        if "q" not in given or given.keys() - names.keys():
            raise ValueError("after ?, give q, and nothing else but df and default_operator")
        return {"query_string": {names[name]: value for name, value in given.items()}}
    found = exact_json.decode(query.strip() or '{"match_all": {}}')
    if not isinstance(found, dict) or len(found) != 1:
        raise ValueError('expected {"query": …} with no other key. Sort, pick and limit in sql')
    return found.get("query", found)  # type: ignore[no-any-return]
