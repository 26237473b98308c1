"""Builds the queries for a table, and reads them page by page."""
