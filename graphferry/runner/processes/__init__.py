"""Runs connectors as child processes, and cleans up after them."""
