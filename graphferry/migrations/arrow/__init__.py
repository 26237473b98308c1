"""Converts values to and from Apache Arrow, in which rows travel."""
