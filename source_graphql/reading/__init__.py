"""Reads the planned models page by page, whole or from a cursor."""
