"""Reads a subset: chosen rows, with all the rows that they refer to."""
