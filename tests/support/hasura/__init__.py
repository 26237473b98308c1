"""A strict stand-in for Hasura 2, over a real PostgreSQL."""
