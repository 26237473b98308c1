"""Reads and writes file formats, for every platform that stores files."""
