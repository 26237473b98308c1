"""Scans a V2 graph with a V1 query."""

import base64
import gzip
import io
import zlib
from collections.abc import Iterator
from datetime import datetime

from graphql import GraphQLError, GraphQLSchema, build_schema

from graph_core.dialects.faros_v1.on_v2.filters import v2_arguments
from graph_core.dialects.faros_v1.on_v2.translation import Translator
from graph_core.dialects.faros_v1.query_tree import printed, user_query
from graph_core.dialects.interface import Graph, Page, Span, signature_of
from graph_core.dialects.user_query import parse_query
from graph_core.errors import ConfigError, GraphferryError
from graph_core.exact_json import JsonObject

MAX_SCHEMA_BYTES = 16 << 20


class AdaptedScan:
    """A `Scan` that sends the query's V2 translation, and converts each row to its V1 form."""

    def __init__(self, graph: Graph, query: str, packed_schema: str) -> None:
        self._query = user_query(parse_query(query), _unpacked(packed_schema))
        self.model = self._query.model
        model = graph.schema.model(self.model, ConfigError)
        selection, self._v1_row = Translator(graph.schema).row(model, self._query.nodes)
        root = model.name + v2_arguments(self._query.path[-2])
        self.v2_query = f"{{ {root} {{ {selection} }} }}"
        self._scan = graph.scan_query(self.v2_query)
        self.is_limited = self._scan.is_limited
        self.signature = signature_of(f"{self._scan.signature} {printed(self._query.path[:1])}")

    def nested(self, row: JsonObject) -> JsonObject:
        return self._query.nested(row)

    def pages(
        self, span: Span, since: datetime | None = None, *, stamps_only: bool = False
    ) -> Iterator[Page]:
        for page in self._scan.pages(span, since, stamps_only=stamps_only):
            try:
                rows = page.rows if stamps_only else [self._v1_row(row) for row in page.rows]
            except ValueError as error:
                raise GraphferryError(
                    f"A row of {self.model} cannot be converted to V1: {error}. "
                    "Leave the field out, or write the query for V2."
                ) from None
            yield page._replace(rows=rows)


def _unpacked(packed: str) -> GraphQLSchema:
    try:
        # Characters outside base64's alphabet, such as line breaks, are ignored.
        with gzip.open(io.BytesIO(base64.b64decode(packed))) as file:
            text = file.read(MAX_SCHEMA_BYTES + 1)
    except (ValueError, OSError, EOFError, zlib.error):
        raise ConfigError(
            "legacy_v1_schema is not gzip in base64. Make it with `gzip < v1_schema.gql | base64`, "
            "and put the variable that holds it in double quotes."
        ) from None
    if len(text) > MAX_SCHEMA_BYTES:
        raise ConfigError(f"legacy_v1_schema expands to over {MAX_SCHEMA_BYTES >> 20} MiB.")
    try:
        types = build_schema(text.decode(), assume_valid=True, no_location=True)
    except (GraphQLError, TypeError, ValueError, RecursionError) as error:
        reason = getattr(error, "message", str(error))
        raise ConfigError(f"legacy_v1_schema is not a GraphQL schema in UTF-8: {reason}") from None
    if types.query_type is None:
        raise ConfigError("legacy_v1_schema has no type Query.")
    return types
