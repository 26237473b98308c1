"""Reads and writes CSV files."""

from graphferry.migrations.formats.csv.format import FORMAT

__all__ = ["FORMAT"]
