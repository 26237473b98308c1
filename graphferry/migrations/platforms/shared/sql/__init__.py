"""Reads and writes tables: the code that all SQL databases share."""
