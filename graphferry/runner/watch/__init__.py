"""Keeps a replica current, by repeating a copy whenever either graph has changed."""
