"""A strict stand-in for Hasura 2, over tables in memory or in a real PostgreSQL."""
