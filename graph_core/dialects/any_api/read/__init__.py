"""Reads every list of a query to its end."""
