"""A local graph's GraphQL schema, and the parsing of requests against it."""
