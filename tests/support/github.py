"""GitHub's published GraphQL schema, from the npm package `@octokit/graphql-schema`."""

import json
from functools import cache

import graphql

from tests.support.installed import from_npm

PACKAGE = "@octokit/graphql-schema@16.0.0"


def schema_file(suffix="graphql"):
    """`graphql` is the schema's definition, and `json` the result of introspection."""
    return from_npm(PACKAGE) / f"@octokit/graphql-schema/schema.{suffix}"


@cache
def schema():
    reply = json.loads(schema_file("json").read_text())
    return graphql.build_client_schema(reply.get("data", reply), assume_valid=True)
