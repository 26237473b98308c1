"""Translates GraphQL queries and mutations into SQLite's SQL."""
