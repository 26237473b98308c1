"""An API's types, and the one place through which every request to it goes."""

from functools import cached_property
from threading import Semaphore
from typing import Any

import graphql
from graphql import GraphQLSchema

from graph_core import exact_json
from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject
from graph_core.http.client import Http, StatusError
from graph_core.http.graphql_client import RefusalError, read_data
from graph_core.http.request_size import PAGE_BYTES

_INTROSPECTION = graphql.get_introspection_query(descriptions=False)


class Api:
    """A GraphQL endpoint. `schema_text` is SDL or introspection JSON, in place of asking it."""

    def __init__(self, http: Http, schema_text: str | None = None, jobs: int = 4) -> None:
        self.http, self._schema_text, self._turns = http, schema_text, Semaphore(jobs)

    def query(
        self, text: str, variables: JsonObject | None = None, *, can_shrink: bool = False
    ) -> JsonObject:
        """Sends a query, and returns its data. Raises RefusalError if the reply has errors.

        With `can_shrink`, a page that is too large, costly or slow raises an OverloadError.
        """
        body = {"query": text, "variables": variables or {}}
        most_bytes = PAGE_BYTES if can_shrink else None
        with self._turns:
            data: JsonObject = self.http.request(
                "POST", "", body, read=read_data, can_shrink=can_shrink, most_bytes=most_bytes
            )
        return data

    @cached_property
    def types(self) -> GraphQLSchema:
        if self._schema_text is not None:
            return _parsed_schema(self._schema_text)
        try:
            reply: Any = self.query(_INTROSPECTION)
            return graphql.build_client_schema(reply, assume_valid=True)
        except (RefusalError, StatusError, TypeError) as error:
            raise ConfigError(
                f"{self.http.url} does not give its schema. {error} If introspection is off, set "
                "graphql_schema to its SDL or introspection JSON: --src.graphql_schema @FILE."
            ) from None


def _parsed_schema(text: str) -> GraphQLSchema:
    try:
        if not text.lstrip().startswith("{"):
            return graphql.build_schema(text, assume_valid=True, no_location=True)
        reply = exact_json.decode(text)
        return graphql.build_client_schema(reply.get("data") or reply, assume_valid=True)
    except (graphql.GraphQLError, TypeError, ValueError, KeyError) as error:
        reason = str(error).partition("\n")[0][:300].rstrip(".")
        raise ConfigError(
            f"graphql_schema is neither SDL nor introspection JSON: {reason}. To give a file, put "
            "@ before its name."
        ) from None
