"""Copies into a local graph: its schema follows the source, and it is marked when it is whole."""
